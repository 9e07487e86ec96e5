"""Discovers a tap's streams, and selects one."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterable
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Any

from starloom import ColumnInfo, ModelError, SourceError, TableInfo
from starloom_singer.messages import messages
from starloom_singer.schema import NUMBER, fields
from starloom_singer.tap import LONGEST_LINE, Tap, TapFailed

_UNKNOWN_FLAG = 2


@dataclass(frozen=True)
class Stream:
    entry: dict[str, Any]

    @property
    def id(self) -> str:
        return str(self.entry.get("tap_stream_id") or self.entry.get("stream"))

    @property
    def names(self) -> set[str]:
        """What its messages may call it."""
        return {self.id, self.entry.get("stream") or self.id}

    @property
    def schema(self) -> dict[str, Any]:
        """Without the properties that the tap cannot send."""
        schema, notes = self.entry.get("schema") or {}, self._notes()
        supported = {
            name: each
            for name, each in schema.get("properties", {}).items()
            if notes.get(("properties", name), {}).get("inclusion") != "unsupported"
        }
        return {**schema, "properties": supported}

    def describe(self) -> TableInfo:
        notes = self._notes()[()]
        key = notes.get("table-key-properties") or notes.get("view-key-properties")
        key = key or self.entry.get("key_properties") or ()
        columns = (
            ColumnInfo(each.name, None if each.type == NUMBER else each.type, each.description)
            for each in fields(self.schema)
        )
        return TableInfo(
            self.id,
            tuple(columns),
            (key,) if isinstance(key, str) else tuple(key),
            description=self.schema.get("description"),
        )

    def marked(self, selected: bool) -> dict[str, Any]:
        """Its entry in a catalog, marked in each of the ways that taps look for."""
        entry, notes = deepcopy(self.entry), self._notes()
        entry["schema"] = (entry.get("schema") or {}) | {"selected": selected}
        own = notes[()]
        own["selected"] = selected
        if selected:
            for name in self.schema["properties"]:
                notes.setdefault(("properties", name), {})["selected"] = True
            valid = own.get("valid-replication-keys") or []
            key = own.get("replication-key") or entry.get("replication_key")
            if key := key or (valid[0] if isinstance(valid, list) and len(valid) == 1 else None):
                own["replication-key"] = key
            method = own.get("forced-replication-method") or entry.get("replication_method")
            own.setdefault("replication-method", method or ("INCREMENTAL" if key else "FULL_TABLE"))
        entry["metadata"] = [{"breadcrumb": path, "metadata": notes[path]} for path in notes]
        return entry

    def _notes(self) -> dict[tuple[str, ...], dict[str, Any]]:
        given = self.entry.get("metadata") or []
        return {(): {}} | {tuple(each["breadcrumb"]): dict(each["metadata"]) for each in given}


@dataclass(frozen=True)
class Catalog:
    streams: list[Stream]
    can_select: bool = True

    def stream(self, name: str) -> Stream:
        found = [each for each in self.streams if each.id == name] or [
            each for each in self.streams if name.lower() in map(str.lower, each.names)
        ]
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

    def selecting(self, stream: Stream) -> dict[str, Any]:
        return {"streams": [each.marked(each is stream) for each in self.streams]}


def discover(tap: Tap) -> Catalog:
    """A tap without discovery refuses the flag, or ignores it. Its SCHEMA messages then serve."""
    try:
        with closing(tap.lines("--discover", files={})) as lines:
            output = bytearray()
            for line in lines:
                if _is_schema_message(line):
                    return _announced(chain([line], lines))
                output += line
                if len(output) > LONGEST_LINE:
                    raise SourceError(f"{tap} wrote a catalog of more than 256 MB, the limit.")
    except TapFailed as failure:
        if failure.status != _UNKNOWN_FLAG:
            raise
        with closing(tap.lines(files={})) as lines:
            return _announced(lines)
    match _document(output.decode(errors="replace")):
        case {"streams": list(entries)} if all(map(_is_entry, entries)):
            return Catalog([Stream(entry) for entry in entries])
    raise SourceError(f"{tap} wrote no valid catalog for --discover. Is `command` a Singer tap?")


def _document(output: str) -> Any:
    """The JSON that starts at the start of a line, between whatever else the tap printed."""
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


def _announced(lines: Iterable[bytes]) -> Catalog:
    found = messages(lines, warn=lambda message: None)
    entries = {each["stream"]: each for each in found if each["type"] == "SCHEMA"}
    return Catalog([Stream(entry) for entry in entries.values()], can_select=False)
