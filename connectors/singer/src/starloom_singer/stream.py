"""One entry of a tap's catalog."""

from __future__ import annotations

from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from starloom import ColumnInfo, TableInfo
from starloom_singer.schema import NUMBER, FieldPath, fields, paths, without

Metadata = dict[str, Any]


@dataclass(frozen=True)
class Stream:
    entry: dict[str, Any]

    @property
    def id(self) -> str:
        return str(self.entry.get("tap_stream_id") or self.entry.get("stream"))

    @cached_property
    def names(self) -> set[str]:
        """The names by which the tap's messages may refer to this stream."""
        return {self.id, self.entry.get("stream") or self.id}

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The schema, without the properties that the tap cannot send."""
        return without(self.entry.get("schema") or {}, self.unsupported)

    @property
    def unsupported(self) -> set[FieldPath]:
        every = paths(self.entry.get("schema"))
        return {path for path in every if self.metadata_of(path).get("inclusion") == "unsupported"}

    @property
    def key(self) -> tuple[str, ...]:
        own = self.metadata_of(())
        key = own.get("table-key-properties") or own.get("view-key-properties")
        key = key or self.entry.get("key_properties") or ()
        return (key,) if isinstance(key, str) else tuple(key)

    @property
    def replication_key(self) -> str | None:
        own = self.metadata_of(())
        valid = own.get("valid-replication-keys")
        only = valid[0] if isinstance(valid, list) and len(valid) == 1 else None
        key: str | None = own.get("replication-key") or self.entry.get("replication_key") or only
        return key

    @property
    def replication_method(self) -> str:
        own = self.metadata_of(())
        method = own.get("replication-method") or own.get("forced-replication-method")
        method = method or self.entry.get("replication_method")
        return str(method or ("INCREMENTAL" if self.replication_key else "FULL_TABLE"))

    def metadata_of(self, path: FieldPath) -> Metadata:
        """Return the metadata of a property, or of the stream itself if the path is empty."""
        return self._metadata.get(_breadcrumb(path), {})

    def describe(self) -> TableInfo:
        columns = (
            ColumnInfo(each.name, None if each.type == NUMBER else each.type, each.description)
            for each in fields(self.schema)
        )
        return TableInfo(
            self.id, tuple(columns), self.key, description=self.schema.get("description")
        )

    def marked(self, selected: bool, left_out: Collection[FieldPath]) -> dict[str, Any]:
        """Return the catalog entry, marked as selected or not in every way that taps look for."""
        entry, metadata = deepcopy(self.entry), deepcopy(self._metadata)
        entry["schema"] = (entry.get("schema") or {}) | {"selected": selected}
        own = metadata.setdefault((), {})
        own["selected"] = selected
        if selected:
            for path in paths(self.schema):
                if len(path) == 1 or _breadcrumb(path) in metadata:
                    metadata.setdefault(_breadcrumb(path), {})["selected"] = path not in left_out
            if self.replication_key:
                own["replication-key"] = self.replication_key
            own["replication-method"] = self.replication_method
        entry["metadata"] = [{"breadcrumb": path, "metadata": metadata[path]} for path in metadata]
        return entry

    @cached_property
    def _metadata(self) -> dict[tuple[str, ...], Metadata]:
        given = self.entry.get("metadata") or []
        return {(): {}} | {tuple(each["breadcrumb"]): dict(each["metadata"]) for each in given}


def _breadcrumb(path: FieldPath) -> tuple[str, ...]:
    return tuple(step for name in path for step in ("properties", name))
