# SAFE
import shutil
from pathlib import Path

Path("report").mkdir()
for part in range(30):
    Path(f"report/{part}.xml").write_text("<p/>")
shutil.make_archive("report", "zip", "report")
shutil.move("report", "packed")
shutil.rmtree("packed")
