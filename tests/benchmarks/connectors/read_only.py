"""Drains a connector, with no warehouse behind it: read_only.py OPTIONS TABLE ROWS"""

import gc
import json
import sys
from datetime import UTC, datetime

from starloom import ReadRequest
from starloom.__main__ import _OBJECTS_BETWEEN_COLLECTIONS
from starloom.plugin.registry import Registry

gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
options, table, rows = sys.argv[1:]
options = json.loads(options)
source = Registry().get("source", options.pop("type")).model_validate(options)
[part] = source.parts(table, datetime.now(UTC)) or [None]
assert sum(map(len, source.read(ReadRequest(table, part=part)))) == int(rows)
