"""Discovers a tap's streams, and selects one of them."""

from __future__ import annotations

import difflib
import json
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import Any

from starloom import ModelError, SourceError
from starloom_singer.messages import messages
from starloom_singer.schema import FieldPath
from starloom_singer.stream import Stream
from starloom_singer.tap import LONGEST_LINE, Tap, TapFailed

_UNKNOWN_FLAG = 2


@dataclass(frozen=True)
class Catalog:
    streams: list[Stream]
    can_select: bool = True

    def stream(self, name: str) -> Stream:
        found = [each for each in self.streams if each.id == name]
        if not found:
            found = [each for each in self.streams if name.lower() in map(str.lower, each.names)]
        if len(found) == 1:
            return found[0]
        known = [each.id for each in found or self.streams]
        nearest = [] if found else difflib.get_close_matches(name, known, n=1)
        listed = ", ".join(f"'{each}'" for each in nearest or known[:12])
        hint = f"Did you mean {listed}?" if nearest else f"Choose from {listed}."
        raise ModelError(
            f"The tap has {'more than one' if found else 'no'} stream '{name}'. "
            + (hint if known else "It has none; check `config`."),
            at=("table",),
        )

    def selecting(self, stream: Stream, left_out: Collection[FieldPath]) -> dict[str, Any]:
        return {"streams": [each.marked(each is stream, left_out) for each in self.streams]}


def discover(tap: Tap) -> Catalog:
    """Run `--discover`. If the tap refuses or ignores that flag, use its SCHEMA messages."""
    try:
        with closing(tap.lines("--discover", files={})) as lines:
            output = bytearray()
            for line in lines:
                if _is_schema_message(line):
                    return _from_schema_messages(chain([line], lines))
                output += line
                if len(output) > LONGEST_LINE:
                    raise SourceError(f"{tap} wrote a catalog of more than 256 MB, the limit.")
    except TapFailed as failure:
        if failure.status != _UNKNOWN_FLAG:
            raise
        with closing(tap.lines(files={})) as lines:
            return _from_schema_messages(lines)
    match _document(output.decode(errors="replace")):
        case {"streams": list(entries)} if all(map(_is_entry, entries)):
            return Catalog([Stream(entry) for entry in entries])
    raise SourceError(f"{tap} wrote no valid catalog for --discover. Is `command` a Singer tap?")


def _document(output: str) -> Any:
    """Parse the first JSON object that begins a line, and ignore what else the tap printed."""
    try:
        return json.JSONDecoder().raw_decode(output, ("\n" + output).index("\n{"))[0]
    except (ValueError, RecursionError):
        return None


def _is_entry(entry: Any) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("schema") or {}, dict):
        return False
    return all(
        isinstance(note, dict) and note.keys() >= {"breadcrumb", "metadata"}
        for note in entry.get("metadata") or []
    )


def _is_schema_message(line: bytes) -> bool:
    message = _document(line.decode(errors="replace")) if line.startswith(b"{") else None
    return isinstance(message, dict) and str(message.get("type")).upper() == "SCHEMA"


def _from_schema_messages(lines: Iterable[bytes]) -> Catalog:
    found = messages(lines, warn=lambda message: None)
    entries = {each["stream"]: each for each in found if each["type"] == "SCHEMA"}
    return Catalog([Stream(entry) for entry in entries.values()], can_select=False)
