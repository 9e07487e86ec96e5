"""Finds the erased rows among a pipeline's rejected rows, in the warehouse and in the run log."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable
from typing import Any

from sqlglot import exp

from starloom import names
from starloom.datatypes import INTEGER, TEXT
from starloom.plugin.relation import Column
from starloom.redactor import MASK
from starloom.run.context import RunContext
from starloom.run.load.conditions import both, either
from starloom.run.load.rejects import TABLE
from starloom.run.unload.subject import Subject
from starloom.run.unload.versions import encode_columns, has_value, is_in, is_true
from starloom.runlog.redaction import Reject, ValueFinder
from starloom.sql import trees
from starloom.sql.trees import Node, template

_NUMBER = "starloom number"
_IDENTITY = ("source", "file", "sheet", "row", "data")
_PLACE = {"_source": "source", "_file": "file", "_sheet": "sheet", "_row": "row"}


class RejectEraser:
    def __init__(self, ctx: RunContext, subject: Subject, logged: Iterable[Reject]) -> None:
        self._store, self._subject = ctx.store, subject
        self._is_own = template(":a = :b", a=trees.column("pipeline"), b=subject.name)
        self._stored: list[Reject] = []
        if ctx.store.kind_of(TABLE):
            query = trees.select([exp.Star()], TABLE.copy(), self._is_own.copy())
            self._stored = ctx.store.session.fetch(query).read_all().to_pylist()
        others = {*ctx.model.pipelines} - {subject.name}  # The log may have a former name.
        self._all = [*self._stored, *(r for r in logged if r.get("pipeline") not in others)]
        self._records = [_record(each) for each in self._all]
        self._typed = self._hold_typed() if self._all else None
        self._erased: set[int] = set()
        self._identities: set[tuple[object, ...]] = set()

    def keys(self) -> exp.Query | None:
        """Return a query for the keys of the rejected rows that meet the condition.

        A rejected update may be the only version of a row that meets it.
        """
        key = self._subject.rows.key
        if not (self._typed and key) or self._subject.is_by_place:
            return None
        return trees.select(key, self._typed.copy(), both(self._meets_condition(), has_value(key)))

    def find(self, keys: exp.Table | None) -> list[str]:
        """Flag the rejected rows that meet the condition or have one of `keys`.

        Return the text values in them.
        """
        if not self._typed:
            return []
        tests, key = [self._meets_condition()], self._subject.rows.key
        if keys and not self._subject.is_by_place:
            tests.append(
                is_in(encode_columns(key), trees.select([encode_columns(key)], keys.copy()))
            )
        query = trees.select([_NUMBER], self._typed.copy(), either(tests))
        self._erased = {number for (number,) in self._store.session.rows(query)}
        records = (self._records[number] or {} for number in self._erased)
        return [each for record in records for each in record.values() if isinstance(each, str)]

    def find_by_values(self, values: ValueFinder, keys: Collection[tuple[str, ...]]) -> int:
        """Flag the rejected rows whose columns cannot be read, if they contain an erased value.

        Return how many unreadable rows stay in the warehouse. A key may be as short as `2`, and so
        it must match whole cells.
        """
        subject = self._subject
        if subject.is_by_place:
            return 0
        unread = 0
        for number, record in enumerate(self._records):
            is_masked = record and any(record.get(name) == MASK for name in subject.tested)
            has_key = record and subject.rows.key and all(map(record.get, subject.rows.key))
            if number in self._erased or (record is not None and (has_key or not is_masked)):
                continue
            text = self._all[number]["data"] or ""
            cells = {each.strip(' "') for each in re.split(r"[,;|\t]", text)}
            if values.occur_in(text) or any(map(cells.issuperset, keys)):
                self._erased.add(number)
            elif number < len(self._stored) and text != MASK:
                unread += 1
        return unread

    def is_erased(self, reject: Reject) -> bool:
        return _identity(reject) in self._identities

    def erase(self) -> int:
        """Delete the flagged rows from the warehouse, and return how many there were."""
        self._identities = {_identity(self._all[number]) for number in self._erased}
        gone = [self._stored[n] for n in sorted(self._erased) if n < len(self._stored)]
        if not gone:
            return 0
        columns = [Column(name, INTEGER if name == "row" else TEXT) for name in _IDENTITY]
        table = self._ingest(columns, [[each[name] for each in gone] for name in _IDENTITY])
        listed = trees.select([encode_columns(_IDENTITY)], table)
        return self._store.delete(
            TABLE, both(self._is_own, is_in(encode_columns(_IDENTITY), listed))
        )

    def _meets_condition(self) -> Node:
        subject = self._subject
        if not subject.condition:
            files = [trees.literal(each) for each in subject.files]
            return is_true(exp.In(this=trees.column("_file"), expressions=files))
        is_readable = has_value(subject.tested) if subject.tested else exp.true()
        return both(is_readable, is_true(subject.condition))

    def _hold_typed(self) -> exp.Table:
        """Store the columns of the condition and the key in a temporary table, with their types.

        A value that does not fit its type becomes NULL.
        """
        subject = self._subject
        needed = {*subject.tested, *subject.rows.key}
        if subject.files:
            needed.add("_file")
        wanted = sorted(needed)
        texts = [
            [
                _text(each, record, name)
                for each, record in zip(self._all, self._records, strict=True)
            ]
            for name in wanted
        ]
        columns = [Column(_NUMBER, INTEGER), *(Column(name, TEXT) for name in wanted)]
        table = self._ingest(columns, [list(range(len(self._all))), *texts])
        items = [
            trees.named(exp.TryCast(this=each.ref(), to=trees.sql_type(each.type)), each.name)
            for each in map(subject.rows.column, wanted)
        ]
        return self._store.hold(trees.select([_NUMBER, *items], table))[0]

    def _ingest(self, columns: list[Column], values: list[list[Any]]) -> exp.Table:
        import pyarrow as pa

        schema = pa.schema([(each.name, each.type.arrow()) for each in columns])
        table = self._store.temporary()
        self._store.ingest(table, columns, iter([pa.record_batch(values, schema=schema)]))
        return table


def _identity(reject: Reject) -> tuple[object, ...]:
    return reject.get("pipeline"), *map(reject.get, _IDENTITY)


def _record(reject: Reject) -> dict[str, Any] | None:
    """Return the row's values by column, or None if its line could not be split into columns."""
    try:
        record = json.loads(reject["data"] or "")
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def _text(reject: Reject, record: dict[str, Any] | None, column: str) -> str | None:
    if column in _PLACE:
        value = reject.get(_PLACE[column])
    else:
        value = (record or {}).get(names.find(column, record or {}) or "")
    return None if value is None else str(value)
