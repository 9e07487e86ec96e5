"""Reads a workbook into memory: with_pandas.py ENGINE FILE ROWS"""

import sys

import pandas

engine, path, rows = sys.argv[1:]
assert len(pandas.read_excel(path, engine=engine)) == int(rows)
