# SAFE
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    for page in range(60):
        Path(folder, f"page-{page}.txt").write_text("text")
