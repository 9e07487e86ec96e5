"""Parses the Singer messages in a tap's output."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from starloom import SourceError
from starloom.batches import parse_json

Message = dict[str, Any]
_CONTENTS = {"RECORD": "record", "SCHEMA": "schema", "STATE": "value"}


def messages(lines: Iterable[bytes], warn: Callable[[str], None]) -> Iterator[Message]:
    """Yield the messages. Errors never quote a line, because it may hold a secret."""
    ignored = 0
    for number, line in enumerate(lines, 1):
        may_be_message = line.lstrip().startswith(b'{"') or b'"type"' in line or b'"record"' in line
        message = _message(line, number) if may_be_message else None
        if message:
            yield message
        elif line.strip():
            ignored += 1
    if ignored:
        warn(f"The tap wrote lines that are not Singer messages ({ignored:,}); they were ignored.")


def _message(line: bytes, number: int) -> Message | None:
    fault = f"Line {number:,} of the tap's output is not a valid Singer message"
    try:
        message = parse_json(line)
    except ValueError as error:
        raise SourceError(f"{fault}: {error}.") from None
    if not isinstance(message, dict) or not message.keys() & {"type", "record"}:
        return None
    kind = message["type"] = str(message.get("type", "")).upper()
    if not kind:
        raise SourceError(f"{fault}: it has no `type`.")
    if kind in _CONTENTS and not isinstance(message.get(_CONTENTS[kind]), dict):
        raise SourceError(f"{fault}: a {kind} needs an object as its `{_CONTENTS[kind]}`.")
    version = message.get("version")
    has_version = kind == "ACTIVATE_VERSION" or (kind == "RECORD" and version is not None)
    if has_version and not isinstance(version, int):
        if not str(version).isdecimal():
            raise SourceError(f"{fault}: its `version` must be a whole number.")
        message["version"] = int(str(version))
    if kind in ("RECORD", "SCHEMA") and not isinstance(message.get("stream"), str):
        raise SourceError(f"{fault}: a {kind} needs a `stream`.")
    # A state must be plain JSON, because it is stored and given back to the tap.
    if kind == "STATE":
        message["value"] = json.loads(line)["value"]
    return message
