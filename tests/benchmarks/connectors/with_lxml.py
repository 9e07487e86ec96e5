"""Reads each record into a dict, and keeps only a checksum: with_lxml.py FILE"""

import sys
from decimal import Decimal
from pathlib import Path

from lxml import etree

ids, rows, amount, notes = set(), 0, Decimal(0), 0
for _, element in etree.iterparse(sys.argv[1], tag="sale"):
    sale = {child.tag: child.text for child in element}
    element.clear()
    ids.add(sale["id"])
    rows += 1
    amount += Decimal(sale["amount"])
    notes += "note" in sale
Path("checksum.txt").write_text(f"{len(ids)} {rows} {amount} {notes}")
