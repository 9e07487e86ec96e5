"""SQLite, in which a column's declared type is only a hint: any column may hold any value."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import sqlalchemy as sa

from starloom import Collation, DataType, ModelError, SourceOffline, Test
from starloom.batches import text_cells
from starloom_sql import arrays
from starloom_sql.arrays import Values
from starloom_sql.bounds import (
    DAY,
    MICROSECOND,
    Bounds,
    compared,
    float_bounds,
    moment_bounds,
    version_bounds,
    within,
)
from starloom_sql.collations import ASCII_CASE, PADDED
from starloom_sql.columns import Column, Sql, type_of
from starloom_sql.settings import Settings
from starloom_sql.systems.base import System, Texts, without_rows
from starloom_sql.transient import first_wait
from starloom_sql.verbatim import Verbatim

_DATE, _BINARY = DataType("date"), DataType("binary")
_ISO_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*"
_FLOAT_DIGITS = 15
_EMPTY = "starloom_empty"
_SAMPLES = ("a", "A", "b", "B", "a ")
_BY_DISTINCT_SAMPLES = {3: ASCII_CASE, 4: PADDED}


class Sqlite(System):
    @classmethod
    def engine(cls, settings: Settings, url: sa.URL, **options: Any) -> sa.Engine:
        if url.host or url.database in (None, "", ":memory:"):
            raise ModelError(
                "An SQLite `url` has three slashes and then a file: sqlite:///shop.db, or "
                "sqlite:////data/shop.db for a path from the root."
            )
        name = str(url.database)
        name = unquote(name.removeprefix("file:")) if "uri" in url.query else name
        path = (settings.folder / Path(name).expanduser()).resolve()
        if not path.is_file():
            raise SourceOffline(f"There is no file {path}.", retry=False)
        url = sa.URL.create(
            url.drivername, database=path.as_uri(), query={**url.query, "mode": "ro", "uri": "true"}
        )
        return super().engine(settings, url, paramstyle="named", **options)

    def column(self, name: str, reflected: sa.types.TypeEngine[Any]) -> Column:
        type_ = type_of(reflected)
        if type_ is None:
            return Column(name, None, arrays.untyped)
        if type_.is_moment or type_.kind == "time":
            return Column(name, type_, _moments)
        if type_.kind == "decimal":
            return Column(name, type_, partial(_decimals, type_))
        return Column(name, type_, _booleans if type_.kind == "boolean" else arrays.typed(type_))

    def collations(self, rows: sa.FromClause, texts: Texts) -> list[Collation | None]:
        return [self._collation(rows, sql) for _, sql in texts]

    def collations_of_query(self, query: Verbatim) -> list[Collation | None]:
        try:
            empty_query = sa.select(sa.text("*")).select_from(query.named()).limit(0)
            rows = query.by_position(len(self.connection.execute(empty_query).keys()))
        except sa.exc.DBAPIError as error:  # Some statements, such as PRAGMA, cannot be subqueries.
            if first_wait(error):
                raise
            return []
        return [self._collation(rows, sql) for sql in rows.columns]

    def declared_texts(self, query: Verbatim) -> set[int]:
        """Read the types from an empty temporary table, which is not part of the file."""
        fragments = list(query.fragments)
        fragments[0] = f"CREATE TEMP TABLE {_EMPTY} AS SELECT * FROM ({fragments[0]}"
        fragments[-1] += "\n) LIMIT 0"
        try:
            self.connection.execute(Verbatim(fragments, query.values))
        except sa.exc.DBAPIError as error:  # Some statements, such as PRAGMA, cannot be subqueries.
            if first_wait(error):
                raise
            return set()
        columns = self.connection.exec_driver_sql(f"PRAGMA temp.table_info({_EMPTY})").all()
        self.connection.exec_driver_sql(f"DROP TABLE temp.{_EMPTY}")
        return {column.cid for column in columns if column.type == "TEXT"}

    def convert_unknown(self, values: Values) -> pa.Array:
        return arrays.untyped(values)

    def parameter(self, value: Any) -> Sql:
        if isinstance(value, Decimal):
            value = float(value) if Decimal(repr(float(value))) == value else format(value, "f")
        return sa.literal(str(value) if isinstance(value, date | time) else value)

    def is_null(self, column: Column, sql: Sql, declared: DataType | None) -> Sql:
        """Blank text may be loaded as NULL."""
        if column.type == (declared or _BINARY) == _BINARY:
            return sa.func.typeof(sql) != "blob"
        return sa.or_(sql.is_(None), sql.bool_op("NOT GLOB")("*[0-9A-Za-z]*"))

    def condition(self, column: Column, sql: Sql, test: Test) -> Sql | None:
        own, target = column.type, test.declared or column.type
        if target is None:
            return None
        if target.is_moment:
            return self._time_condition(sql, test)
        if own and own.is_number and target.is_number:
            return self._number_condition(sql, test)
        if own == target == _BINARY:
            near = within(sql, test.operator, [*map(version_bounds, test.values)], self.bind)
            return None if near is None else sa.or_(near, sa.func.typeof(sql) != "blob")
        if own and own.kind == target.kind == "text" and self._is_utf8:
            text = sql if column.collation else sql.collate("binary")
            exact = compared(text, test.operator, [*map(self.bind, test.values)])
            return sa.or_(exact, sa.func.typeof(sql) == "blob")
        return None

    def _collation(self, rows: sa.FromClause, sql: Sql) -> Collation | None:
        """Count the distinct samples in a UNION, which uses the collation of its first column."""
        samples = [sa.select(sa.literal(text)) for text in _SAMPLES]
        distinct = sa.union(without_rows([sql], rows), *samples).subquery()
        try:
            count = self.connection.scalar(sa.select(sa.func.count()).select_from(distinct))
        except sa.exc.DBAPIError as error:
            if "no such collation" not in str(error.orig):  # An application may define its own.
                raise
            return None
        return _BY_DISTINCT_SAMPLES.get(count or 0)

    def _time_condition(self, sql: Sql, test: Test) -> Sql | None:
        """Compare by whole days, and only text that starts with an ISO date.

        The format and the zone of the rest of the text are unknown.
        """
        days = [moment_bounds(text, _DATE, _DATE, 2 * DAY + MICROSECOND) for text in test.values]
        near = within(sql, test.operator, days, self.bind)
        if near is None:
            return None
        return sa.or_(near, sa.func.typeof(sql) == "blob", sql.bool_op("NOT GLOB")(_ISO_DATE))

    def _number_condition(self, sql: Sql, test: Test) -> Sql | None:
        """Compare numbers, but let all rows through if the column holds any text.

        One text value makes the whole column load as text, which sorts differently. The test `>=
        ''` finds text, because in SQLite any text is greater than any number.
        """
        near = within(sql, test.operator, [*map(_number_bounds, test.values)], self.bind)
        if near is None:
            return None
        other = sql.table.alias("other").columns[sql.name]
        return sa.or_(near, sa.exists().where(other.collate("binary") >= ""))

    @cached_property
    def _is_utf8(self) -> bool:
        return bool(self.connection.exec_driver_sql("PRAGMA encoding").scalar() == "UTF-8")


def _number_bounds(text: str) -> Bounds | None:
    if re.fullmatch(r"-?[0-9]{1,15}", text):
        return int(text), int(text)
    return float_bounds(text)


def _moments(values: Values) -> pa.Array:
    if arrays.classes_of(values) == {str}:
        return text_cells(pa.array(values, pa.string()))
    return arrays.untyped(values)


def _booleans(values: Values) -> pa.Array:
    if set(values) <= {0, 1, None}:
        return pa.array(values, pa.int8()).cast(pa.bool_())
    return arrays.untyped(values)


def _decimals(type_: DataType, values: Values) -> pa.Array:
    """SQLite stores decimals as floats. Each is read as the shortest decimal that gives it."""
    if type_.precision and arrays.classes_of(values) <= {int, float}:
        with suppress(pa.ArrowInvalid):
            return pa.array(values, pa.float64()).cast(pa.string()).cast(type_.arrow())
    return arrays.untyped([_shortest(v) if isinstance(v, float) else v for v in values])


def _shortest(value: float) -> Decimal | float:
    number = Decimal(repr(value))
    return number if len(number.as_tuple().digits) <= _FLOAT_DIGITS else value
