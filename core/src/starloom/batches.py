"""What connectors make their batches with. Importing this imports Arrow, so do it on first use."""

from starloom.reading import limits
from starloom.reading.cells import ErrorCell, JsonCell, batch_of, cells, text_cells
from starloom.reading.header import TOP_ROWS, Header, find_header
from starloom.reading.layout import lay_out
from starloom.reading.records import BadRecord, NumberedRecord, parse_json, record_batches

__all__ = [
    "TOP_ROWS",
    "BadRecord",
    "ErrorCell",
    "Header",
    "JsonCell",
    "NumberedRecord",
    "batch_of",
    "cells",
    "find_header",
    "lay_out",
    "limits",
    "parse_json",
    "record_batches",
    "text_cells",
]
