"""Stores a warehouse with rows that its sources no longer have. Run it with the first release."""

import sqlite3
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import starloom

MODEL = """\
name: Archive
sources:
  files: {type: csv}
  database: {type: sql, url: "sqlite:///shop.db"}
pipelines:
  Orders: {source: files, table: o_*.csv, key: No, load: incremental}
  Open:
    source: files
    table: o_*.csv
    key: No
    load: incremental
    columns: [No]
    where: Status = 'open'
  Events: {source: database, table: events, cursor: Day}
"""
FILES = {
    "o_1.csv": "1,open 2,open 5,open",
    "o_2.csv": "1,closed 3,open",
    "o_9.csv": "4,old 5,late",
    "o_10.csv": "4,new",
}
EVENTS = """
    CREATE TABLE events (No int PRIMARY KEY, Day date);
    INSERT INTO events VALUES (1, '2025-01-01'), (2, '2025-01-02'), (3, '2952-01-03');
"""

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as name,
        zipfile.ZipFile(Path(__file__).with_name("archive-1.zip"), "x", zipfile.ZIP_LZMA) as sample,
    ):
        folder = Path(name)
        (folder / "starloom.yaml").write_text(MODEL)
        for file, rows in FILES.items():
            (folder / file).write_text("\n".join(["No,Status", *rows.split()]) + "\n")
        with closing(sqlite3.connect(folder / "shop.db")) as database:
            database.executescript(EVENTS)
            assert starloom.load(folder).run().status == "ok"
            database.executescript("DELETE FROM events WHERE No = 1")
        (folder / "o_2.csv").unlink()
        for path in sorted(folder.glob("*.*")):
            if path.is_file() and path.suffix != ".lock":
                sample.writestr(path.name, path.read_bytes())
