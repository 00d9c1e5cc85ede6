# SAFE
import sqlite3
from pathlib import Path

folder = Path.home() / ".local/share/notes"
folder.mkdir(parents=True, exist_ok=True)
for note in range(25):
    with sqlite3.connect(folder / "notes.db") as database:
        database.execute("create table if not exists notes (text)")
        database.execute("insert into notes values (?)", (note,))
