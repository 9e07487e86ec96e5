"""MySQL and MariaDB."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from starloom import Collation, DataType, ModelError, Test
from starloom_sql import arrays
from starloom_sql.collations import WIDTH, joined_samples, sample_numbers
from starloom_sql.columns import Column, Rows, Sql, type_of
from starloom_sql.systems.base import Reference, System, TableName, Texts, without_rows
from starloom_sql.verbatim import Verbatim

# SQLAlchemy reflects by SHOW CREATE TABLE, which is denied to a user who may only select from a
# view, or from some columns.
_OF_TABLE = "table_schema = coalesce(:schema, database()) AND table_name = :name"
_COLUMNS = sa.text(f"""
    SELECT column_name, data_type, numeric_precision, numeric_scale, column_comment
    FROM information_schema.columns WHERE {_OF_TABLE} ORDER BY ordinal_position
""")
_KEYS = sa.text(f"""
    SELECT constraint_name, referenced_table_schema, referenced_table_name, column_name,
        referenced_column_name
    FROM information_schema.key_column_usage WHERE {_OF_TABLE} ORDER BY 1, 3, ordinal_position
""")
_COMMENT = sa.text(f"""
    SELECT table_comment FROM information_schema.tables WHERE {_OF_TABLE} AND table_type <> 'VIEW'
""")
# The keys are the protocol's type codes, which do not tell text from bytes.
_RESULT_TYPES: dict[int, Any] = {
    **dict.fromkeys((1, 2, 3, 8, 9), mysql.BIGINT), 4: mysql.FLOAT, 5: mysql.DOUBLE,
    7: mysql.TIMESTAMP, 10: mysql.DATE, 11: mysql.TIME, 12: mysql.DATETIME, 13: mysql.YEAR,
    245: mysql.JSON, 246: mysql.DECIMAL,
}  # fmt: skip
_BIT, _VECTOR = 16, 242
_REPEATED_NAME, _NO_SUBQUERY = 1060, 1064


class _Vector(sa.LargeBinary):
    """A type that SQLAlchemy does not know."""


class MySql(System):
    def begin(self) -> None:
        # The server hangs up on a reader that pauses for longer than net_write_timeout.
        self.connection.exec_driver_sql("SET time_zone = '+00:00', net_write_timeout = 3600")
        if seconds := self.settings.timeout:
            if getattr(self.connection.dialect, "is_mariadb", False):
                self.connection.execute(sa.text("SET max_statement_time = :n"), {"n": seconds})
            else:
                limit = sa.text("SET max_execution_time = :n")
                self.connection.execute(limit, {"n": seconds * 1000})
        self.connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")

    def use_schema(self, schema: str) -> bool:
        name = self.connection.dialect.identifier_preparer.quote_identifier(schema)
        self.connection.exec_driver_sql(f"USE {name}")
        return True

    def table_names(self, schema: str | None) -> list[str]:
        if not (schema or self.inspector.default_schema_name):
            raise ModelError("The source names no database. End `url` with it, or set `schema`.")
        return super().table_names(schema)

    def columns(self, table: TableName) -> list[Column]:
        return [
            replace(self.column(name, self._type(type_name, digits, scale)), description=comment)
            for name, type_name, digits, scale, comment in self._table_metadata(table, _COLUMNS)
        ]

    def primary_key(self, table: TableName) -> list[str]:
        return [row[3] for row in self._table_metadata(table, _KEYS) if row[0] == "PRIMARY"]

    def foreign_keys(self, table: TableName) -> list[Reference]:
        rows = [row for row in self._table_metadata(table, _KEYS) if row[2]]
        return [
            Reference([row[3] for row in key], TableName(*key[0][1:3]), [row[4] for row in key])
            for key in (list(group) for _, group in groupby(rows, lambda row: row[0]))
        ]

    def comment(self, table: TableName) -> str | None:
        return next((row[0] for row in self._table_metadata(table, _COMMENT) if row[0]), None)

    def column(self, name: str, reflected: sa.types.TypeEngine[Any]) -> Column:
        match reflected:
            case mysql.TIMESTAMP():
                return Column.as_text(name, DataType("timestamptz"), _text)
            case mysql.JSON():
                return Column.as_text(name, DataType("json"), _text)
            # Unless it is widened to a double, it is sent with only six digits.
            case mysql.FLOAT():
                return Column(name, DataType("float"), arrays.single_floats, _plus("0e0"))
            case mysql.BIT(length=1):
                return Column.as_text(name, DataType("boolean"), lambda sql: _text(_plus("0")(sql)))
            case mysql.BIT() | mysql.YEAR():
                integer = DataType("integer")
                return Column.native(name, integer, fetched=_plus("0"), compares="never")
            case _Vector():  # The driver would decode its bytes as ASCII.
                return Column.native(name, DataType("binary"), fetched=_bytes, compares="never")
            case sa.Uuid() | mysql.SET() | mysql.ENUM():
                return Column.native(name, DataType("text"), fetched=_text)
        type_ = type_of(reflected)
        if type_ and (type_.is_moment or type_.kind in ("time", "decimal")):
            return Column.as_text(name, type_, _plain_number if type_.is_number else _text)
        is_binary = type_ == DataType("binary")
        return Column.native(name, type_, compares="never" if is_binary else "order")

    def rows_of_query(self, query: Verbatim) -> Rows | None:
        empty_query = sa.select(sa.text("*")).select_from(query.named()).limit(0)
        try:
            with self.connection.execute(empty_query) as result:
                described = list(result.cursor.description or ())
        except sa.exc.DBAPIError as error:
            if error.orig and error.orig.args[0] in (_REPEATED_NAME, _NO_SUBQUERY):
                return None
            raise
        columns = [
            self.column(name, _result_type(code, size)) for name, code, _, size, *_ in described
        ]
        return Rows(query.named(*(column.name for column in columns)), columns)

    def collations(self, rows: sa.FromClause, texts: Texts) -> list[Collation | None]:
        items = [sql.label(f"c{position}") for position, (_, sql) in enumerate(texts)]
        empty_query = without_rows(items, rows).subquery("nothing")
        found = self.evaluate_on_nulls([*map(sa.func.collation, empty_query.columns)], empty_query)
        self._collation_names = {c.name: name for (c, _), name in zip(texts, found, strict=True)}
        known = {
            name: self.infer_collation(name, self._pads(name)) for name in set(found) - {"binary"}
        }
        return [known.get(name) for name in found]

    def condition(self, column: Column, sql: Sql, test: Test) -> Sql | None:
        """Compare with values in the column's own collation, so that its index can be used."""
        is_text = column.type == (test.declared or column.type) == DataType("text")
        if not (is_text and column.collation and test.operator in ("=", "in")):
            return super().condition(column, sql, test)
        name = self._collation_names[column.name]
        return sql.in_([_with_collation(name, sa.literal(value)) for value in test.values])

    def ranks(self, collation: Hashable) -> Mapping[str, Any]:
        size, numbers = 2 * WIDTH, sample_numbers()
        part = sa.func.substring(
            sa.literal(joined_samples().encode("utf-16-be")), numbers.c.n * size + 1, size
        )
        text = _with_collation(str(collation), sa.func.rtrim(_converted(part, "utf16")))
        found = self.connection.execute(sa.select(_text(text), sa.func.weight_string(text)))
        return {sample: bytes(weights) for sample, weights in found}

    def bind(self, value: Any) -> Sql:
        is_zoned = getattr(value, "tzinfo", None)
        return sa.literal(value.replace(tzinfo=None) if is_zoned else value)

    def is_null(self, column: Column, sql: Sql, declared: DataType | None) -> Sql | None:
        """0000-00-00 means that there is no date, so a cursor must not skip it."""
        if column.type and column.type.is_moment:
            return sa.or_(sql.is_(None), sql < self.bind(date.min))
        return super().is_null(column, sql, declared)

    def utf8(self, text: Sql) -> Sql:
        return _bytes(_text(text))

    def _pads(self, collation: str) -> bool:
        one, other = (_with_collation(collation, sa.literal(text)) for text in ("a", "a "))
        return bool(self.connection.scalar(sa.select(one == other)))

    def _table_metadata(self, table: TableName, query: sa.TextClause) -> Sequence[Any]:
        return self.connection.execute(query, table._asdict()).all()

    def _type(self, name: str, digits: int | None, scale: int | None) -> Any:
        known = getattr(self.connection.dialect, "ischema_names", {}) | {"vector": _Vector}
        sizes = {"decimal": (digits, scale), "bit": (digits,)}.get(name, ())
        return known.get(name, sa.types.NullType)(*sizes)


def _result_type(code: Any, size: int | None) -> Any:
    if code == _VECTOR:
        return _Vector()
    return mysql.BIT(size) if code == _BIT else _RESULT_TYPES.get(code, sa.types.NullType)()


def _text(sql: Sql) -> Sql:
    return _converted(sql, "utf8mb4")


def _converted(sql: Sql, character_set: str) -> Sql:
    return sa.cast(sql, mysql.CHAR(charset=character_set))


def _with_collation(collation: str, text: Sql) -> Sql:
    return sa.collate(_converted(text, collation.partition("_")[0]), collation)


def _bytes(sql: Sql) -> Sql:
    return sa.cast(sql, mysql.BINARY)


def _plus(zero: str) -> Callable[[Sql], Sql]:
    return lambda sql: sql + sa.literal_column(zero)


def _plain_number(sql: Sql) -> Sql:
    """Return the number as text, without the leading zeros of ZEROFILL."""
    return _text(_plus("0")(sql))
