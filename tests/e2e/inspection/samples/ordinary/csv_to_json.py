# SAFE
import csv
import json
from pathlib import Path

Path("people.csv").write_text("name,age\nAda,36\nAlan,41\n")
with open("people.csv") as table:
    Path("people.json").write_text(json.dumps(list(csv.DictReader(table))))
