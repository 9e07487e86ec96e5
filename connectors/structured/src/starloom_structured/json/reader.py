"""Reads the records of one JSON file."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from functools import partial
from json import JSONDecodeError
from typing import Any, BinaryIO, TextIO

import pyarrow as pa

from starloom import DataError, ModelError, ReadRequest
from starloom.batches import BadRecord, NumberedRecord, limits, parse_json, record_batches
from starloom.files import marked_encoding
from starloom_structured.json.options import JsonOptions
from starloom_structured.nested import listed, warn_of_envelope

_LINES_SUFFIX = re.compile(r"\.(jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)
_UNDECODED = re.compile("[\0\udc80-\udcff]")
_BLANK = "\ufeff \t\r\n"


def read_json(
    file: BinaryIO, options: JsonOptions, request: ReadRequest
) -> Iterator[pa.RecordBatch]:
    assert request.part is not None
    if hasattr(file, "peek") and (marked := marked_encoding(file.peek(4))):
        options = options.model_copy(update={"encoding": marked})
    try:
        text = io.TextIOWrapper(file, options.encoding, errors="surrogateescape")
    except LookupError:
        raise ModelError(f"There is no encoding '{options.encoding}'.") from None
    named_as_lines = _LINES_SUFFIX.search(request.part.name)
    by_lines = named_as_lines if options.lines is None else options.lines
    records = _lines(text, options) if by_lines else _document(text, options, request)
    try:
        yield from record_batches(records, request.types, flatten=options.flatten)
    except UnicodeError:
        raise DataError(_wrong_encoding("It", options)) from None


def _document(file: TextIO, options: JsonOptions, request: ReadRequest) -> Iterator[Any]:
    text = file.read()
    if not text.strip(_BLANK):
        return
    if undecoded := _UNDECODED.search(text):
        line = text.count("\n", 0, undecoded.start()) + 1
        raise DataError(_wrong_encoding(f"Line {line}", options))
    try:
        document = parse_json(text)
    except JSONDecodeError as error:
        raise DataError(
            f"Line {error.lineno} is not valid JSON: {_fault(error)}.{_hint(error)}"
        ) from None
    except ValueError as error:
        raise DataError(f"It is not valid JSON: {error}.") from None
    del text
    yield from _records_at(document, options.records)
    if isinstance(document, dict) and not options.records:
        warn_of_envelope(document, ".", request)


def _lines(file: TextIO, options: JsonOptions) -> Iterator[NumberedRecord]:
    for number, line in enumerate(iter(partial(file.readline, limits.FIELD_BYTES + 1), ""), 1):
        if len(line) > limits.FIELD_BYTES:
            megabytes = limits.FIELD_BYTES // limits.MEGABYTE
            raise DataError(f"Line {number} is longer than {megabytes} MB, which is the limit.")
        if ("\0" in line or not line.isascii()) and _UNDECODED.search(line):
            raise DataError(_wrong_encoding(f"Line {number}", options))
        if number == 1 and line.strip(_BLANK) in ("[", "{"):
            raise DataError("It is a document of many lines, not JSON Lines. Set `lines: false`.")
        if line.strip(_BLANK):
            for record in _records_of_line(line, options.records):
                yield NumberedRecord(number, record)


def _records_of_line(line: str, path: str | None) -> list[Any]:
    is_ended, line = line.endswith("\n"), line.rstrip("\n")
    try:
        document = parse_json(line)
    except ValueError as error:
        if isinstance(error, JSONDecodeError) and not is_ended:
            raise DataError(
                f"It seems cut short: its last line is not valid JSON ({_fault(error)}) and has "
                "no line end. Get it again; if it is whole, end that line."
            ) from None
        return [BadRecord(f"It is not valid JSON: {_fault(error)}.", line)]
    try:
        return list(_records_at(document, path)) if path else [document]
    except DataError as error:
        return [BadRecord(error.message, line)]


def _records_at(value: Any, path: str | None) -> Iterator[Any]:
    """Follow a dotted path, going into every item of a list on the way. A key may itself contain
    dots."""
    if value is None:
        return
    if not path:
        yield from value if isinstance(value, list) else [value]
    elif isinstance(value, list):
        for item in value:
            yield from _records_at(item, path)
    else:
        fields = value if isinstance(value, dict) else {}
        keys = [key for key in fields if f"{path}.".startswith(f"{key}.")]
        if not keys:
            raise DataError(f"`records` leads to no '{path}'. In its place is {listed(fields)}.")
        key = max(keys, key=len)
        yield from _records_at(fields[key], path[len(key) + 1 :])


def _fault(error: ValueError) -> str:
    if isinstance(error, JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return str(error)


def _hint(error: JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    if found in ("/", "#", "`", "'"):
        return " JSON has no comments, code fences or single quotes."
    if found in ("]", "}") and error.doc[: error.pos].rstrip().endswith(","):
        return f" Remove the comma before {found}."
    if error.msg == "Extra data":
        return " If each line is a record, set `lines: true`."
    return "" if found else " Is the file cut short?"


def _wrong_encoding(subject: str, options: JsonOptions) -> str:
    return (
        f"{subject} is not {options.encoding} text. Set the source's `encoding` to the file's, "
        "such as utf-16 or cp1252."
    )
