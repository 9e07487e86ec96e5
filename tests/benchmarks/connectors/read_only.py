"""Drains a connector, with no warehouse behind it: read_only.py OPTIONS TABLE ROWS"""

import json
import sys

from starloom import ReadRequest
from starloom.plugin.registry import Registry

options, table, rows = sys.argv[1:]
options = json.loads(options)
source = Registry().get("source", options.pop("type")).model_validate(options)
assert sum(map(len, source.read(ReadRequest(table)))) == int(rows)
