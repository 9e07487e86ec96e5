"""Drains a connector, with no warehouse behind it: read_only.py OPTIONS TABLE ROWS"""

import json
import sys
from datetime import UTC, datetime

from starloom import ReadRequest
from starloom.plugin.registry import Registry

options, table, rows = sys.argv[1:]
options = json.loads(options)
source = Registry().get("source", options.pop("type")).model_validate(options)
[part] = source.parts(table, datetime.now(UTC)) or [None]
assert sum(map(len, source.read(ReadRequest(table, part=part)))) == int(rows)
