"""Reads a workbook into memory, and writes a checksum: with_pandas.py ENGINE FILE"""

import sys
from pathlib import Path

import pandas

engine, path = sys.argv[1:]
sales = pandas.read_excel(path, engine=engine)
Path("checksum.txt").write_text(
    f"{sales.id.nunique()} {len(sales)} {sales.amount.sum():.2f} {sales.note.count()}"
)
