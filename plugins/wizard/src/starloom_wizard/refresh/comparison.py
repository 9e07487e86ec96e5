"""Compares one pipeline with the table that it reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from starloom import DataType, PipelineInfo, names
from starloom_wizard.drafting.keys import choose_key
from starloom_wizard.model_files import is_on, listed
from starloom_wizard.refresh.change import Change
from starloom_wizard.refresh.evidence import Evidence
from starloom_wizard.refresh.renames import renames
from starloom_wizard.table import Table
from starloom_wizard.words import is_id

_BOOKKEEPING = ("_source", "_file", "_sheet", "_row")
_NARROWS_ROWS = ("where", "cursor", "load", "replace_by", "date_filter")


def unescaped(text: str) -> str:
    return text.replace("$${", "${")


class Comparison:
    def __init__(
        self, info: PipelineInfo, written: dict[str, Any], table: Table, newest: list[str]
    ) -> None:
        """`newest` lists the columns of the table's newest file, or else those of the table."""
        self._name, self._written, self._table = info.name, written, table
        self._declared = {n: DataType.parse(t) for n, t in (written.get("types") or {}).items()}
        self._loaded = {column.name: column.type for column in info.loaded or ()}
        self._spellings: dict[str, str] = {
            names.fold(unescaped(other)): name
            for name, others in (written.get("aliases") or {}).items()
            for other in listed(others)
        }
        self._now = {self._own(name): name for name in table.columns}
        """Maps the model's name for each column to the source's name."""
        self._newest = list(map(self._own, newest))
        self.is_known = bool(written.get("columns") or self._loaded)
        """True if the model or an earlier run says which columns the pipeline had."""

    @property
    def before(self) -> list[str]:
        written = self._written
        columns = [unescaped(name) for name in listed(written.get("columns"))]
        named = [
            *(columns or self._loaded),
            *self._declared,
            *map(unescaped, listed(written.get("key"))),
        ]
        once = {names.fold(name): name for name in reversed(named)}
        return [n for n in dict.fromkeys(named) if n in once.values() and n not in _BOOKKEEPING]

    def changes(self, evidence: Evidence, ignored: Callable[[str], bool]) -> list[Change]:
        table = self._table
        # A tap describes some columns that it sends only when they are asked for.
        unsent = [c.name for c in table.profile.info.columns if c.name not in table.columns]
        unsent = list(map(self._own, unsent)) if table.is_sparse else []
        before = [name for name in self.before if not names.find(name, unsent)]
        gone = [name for name in before if not names.find(name, self._newest)]
        new = [name for name in self._newest if not names.find(name, before)]
        new = [name for name in new if self.is_known and not ignored(f"{self._name}.{name}")]
        if table.is_sparse and (table.is_sample or not len(table.rows)):
            gone = []
        renamed = self._renamed(gone, new, evidence)
        found = [Change("renamed_column", self._name, old, now=n) for old, n in renamed.items()]
        found += [Change("vanished_column", self._name, n) for n in gone if n not in renamed]
        found += [
            Change("new_column", self._name, name, now=str(self._type_now(name)))
            for name in new
            if name not in renamed.values()
        ]
        kept = {name: name for name in before if name not in gone}
        found += self._retyped(kept | renamed, evidence)
        return [*found, *self._key(renamed)]

    def _own(self, name: str) -> str:
        return self._spellings.get(names.fold(name), name)

    def _at_source(self, name: str) -> str:
        return self._now.get(names.find(name, self._now) or "", "")

    def _type_now(self, name: str) -> DataType:
        return self._table.types[self._at_source(name)]

    def _type_before(self, name: str) -> DataType | None:
        known = self._declared if names.find(name, self._declared) else self._loaded
        return known.get(names.find(name, known) or "")

    def _renamed(self, gone: list[str], new: list[str], evidence: Evidence) -> dict[str, str]:
        pairs = [
            (old, name)
            for old in gone
            for name in new
            if _is_compatible(self._type_now(name), self._type_before(old))
        ]
        return renames(self.before, self._newest, pairs, evidence.has_values_of)

    def _retyped(self, kept: dict[str, str], evidence: Evidence) -> Iterator[Change]:
        """A declared type that still holds the values is kept: the user may have chosen it."""
        stated = {column.name for column in self._table.profile.info.columns if column.type}
        for name, spelling in kept.items():
            was, theirs = self._type_before(name), self._at_source(spelling)
            if not was or not theirs:
                continue
            now = self._type_now(spelling)
            if not names.find(name, self._declared):
                has_changed = was.kind != "null" and not _is_within(now, was)
                has_changed |= theirs in stated and was.kind == "text" and now.kind != "text"
            else:
                is_wider = theirs in stated and was.is_number and now.kind == "decimal"
                has_changed = not _is_within(now, was) and (
                    is_wider or not evidence.fits(theirs, was)
                )
            if has_changed:
                is_stray = now.kind == "text" and theirs not in stated and not is_id(name)
                doubt = self._stray_value(theirs, was, evidence) if is_stray else None
                yield Change("retyped_column", self._name, name, str(was), str(now), doubt)

    def _stray_value(self, column: str, was: DataType, evidence: Evidence) -> str | None:
        """One `tbc` among prices is more likely a mistake than a new type."""
        why = evidence.misfit(column, was)
        return "A value does not fit." if why and self._written.get("sensitive") else why

    def _key(self, renamed: dict[str, str]) -> Iterator[Change]:
        """A key that is still unique is not reported, even if the source declares another."""
        written, table = self._written, self._table
        key = tuple(map(unescaped, listed(written.get("key"))))
        if not key or set(key) & set(_BOOKKEEPING) or not is_on(written, "unique_key", True):
            return
        theirs = [self._at_source(renamed.get(name, name)) for name in key]
        can_tell = not any(each in written for each in _NARROWS_ROWS)
        can_tell &= table.files == 1 or not (renamed or self._spellings)
        is_broken = "" in theirs or (can_tell and not table.is_unique(theirs))
        if is_broken or set(theirs) < set(table.profile.info.key):
            fresh = replace(table)
            choose_key(fresh, ())
            old_names = {new: old for old, new in renamed.items()}
            now = tuple(old_names.get(name, self._own(name)) for name in fresh.key)
            is_declared = bool(table.profile.info.key) and fresh.is_key_sure
            yield Change("changed_key", self._name, was=key, now=now if is_declared else None)


def _is_compatible(now: DataType, was: DataType | None) -> bool:
    if was is None or was.kind == now.kind:
        return True
    return (now.is_number and was.is_number) or (now.is_moment and was.is_moment)


def _is_within(now: DataType, was: DataType) -> bool:
    if now.kind == "null" or (was.kind == "text" and not was.length):
        return True
    if now.kind == was.kind == "decimal":
        return now.scale <= was.scale and now.whole_digits <= was.whole_digits
    if now.kind == "decimal" and was.kind == "integer":
        return not now.scale and now.whole_digits < was.whole_digits
    wider = {"integer": ("decimal", "float"), "decimal": ("float",), "date": ("timestamp",)}
    return now == was or was.kind in wider.get(now.kind, ())
