"""PostgreSQL, through any of its drivers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from starloom import DataType, ReadRequest
from starloom_sql.arrays import Values
from starloom_sql.columns import ANY_DECIMAL, Column, Sql, decimal
from starloom_sql.source import SqlSource
from starloom_sql.statement import Rows, Select
from starloom_sql.systems import adbc
from starloom_sql.systems.base import System, TableName
from starloom_sql.verbatim import Verbatim

_TABLES = sa.text("""
    SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND coalesce(
        nspname = CAST(:schema AS text),
        pg_table_is_visible(pg_class.oid) AND nspname <> 'pg_catalog'
    )
""")
_COLUMNS = sa.text("""
    WITH RECURSIVE typed AS (
        SELECT attrelid, attnum, attname, atttypid AS type, atttypmod AS size FROM pg_attribute
        WHERE attrelid = CAST(CAST(:table AS text) AS regclass) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attrelid, attnum, attname, typbasetype, typtypmod
        FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd'
    )
    SELECT attname, format_type(type, size), col_description(attrelid, attnum)
    FROM typed JOIN pg_type ON oid = type WHERE typtype <> 'd' ORDER BY attnum
""")
_COMMENT = sa.text("SELECT obj_description(CAST(CAST(:table AS text) AS regclass), 'pg_class')")
_NATIVE = {
    "smallint": "integer", "integer": "integer", "bigint": "integer", "double precision": "float",
    "text": "text", "character varying": "text",
}  # fmt: skip
_SPELT = {
    "boolean": "boolean", "real": "float", "date": "date", "time without time zone": "time",
    "timestamp without time zone": "timestamp", "json": "json", "jsonb": "json",
}  # fmt: skip
_BOUND_AS: dict[type, Any] = {
    str: sa.Text, int: sa.BigInteger, Decimal: sa.Numeric, float: sa.DOUBLE_PRECISION,
    bool: sa.Boolean, date: sa.Date, datetime: sa.TIMESTAMP,
}  # fmt: skip
_UTC, _UTF8 = sa.text("'UTC'"), sa.text("'UTF8'")


class _Zoned(sa.types.UserDefinedType[datetime]):
    """The ODBC dialect would spell SQLAlchemy's own type without the zone."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "timestamptz"


class Postgres(System):
    @classmethod
    def engine(cls, source: SqlSource, url: sa.URL, **options: Any) -> sa.Engine:
        if (source.isolation_level or "").upper() == "AUTOCOMMIT":
            options["isolation_level"] = "READ COMMITTED"  # Streaming needs a transaction.
        if url.get_driver_name() == "pyodbc":  # Or else the driver fetches all rows at once.
            streaming = {"UseDeclareFetch": "1", "Fetch": str(source.batch_rows)}
            url = url.set(query=streaming | dict(url.query))
        elif url.get_driver_name() == "psycopg":
            options["client_encoding"] = "utf8"
        return super().engine(source, url, **options)

    def begin(self) -> None:
        self._settings: dict[str, str] = {}
        self._set(transaction_read_only="on", DateStyle="ISO", extra_float_digits="3")
        if self.source.timeout:
            self._set(statement_timeout=f"{self.source.timeout}s")

    def use_schema(self, schema: str) -> bool:
        others = self.connection.exec_driver_sql("SHOW search_path").scalar()
        self._set(search_path=", ".join(filter(None, [_quoted(schema), others])))
        return True

    def table_names(self, schema: str | None) -> list[str]:
        return list(self.connection.scalars(_TABLES, {"schema": schema}))

    def columns(self, table: TableName) -> list[Column]:
        return [
            replace(_column(name, type_name), description=comment)
            for name, type_name, comment in self.connection.execute(_COLUMNS, _named(table))
        ]

    def comment(self, table: TableName) -> str | None:
        return self.connection.execute(_COMMENT, _named(table)).scalar()

    def rows_of_query(self, query: Verbatim) -> Rows | None:
        nothing = sa.select(sa.text("*")).select_from(query.named()).where(sa.false())
        names = list(self.connection.execute(nothing).keys())
        rows = _by_position(query, len(names))
        # COALESCE gives the type beneath a domain.
        types = [_text(sa.func.pg_typeof(sa.func.coalesce(c, sa.null()))) for c in rows.columns]
        one_row = sa.select(sa.text("1")).subquery("one").outerjoin(rows, sa.false())
        found = self.connection.execute(sa.select(*types).select_from(one_row)).one()
        return Rows(rows, [*map(_column, names, found)])

    def parameter(self, value: Any) -> Sql:
        """Without a type, text takes that of what it meets, as a literal would."""
        return sa.bindparam(None, value, type_=sa.types.NullType())

    def bind(self, value: Any) -> Sql:
        """As text, which every driver passes on unchanged."""
        if isinstance(value, bytes):
            return sa.func.decode(self.bind(value.hex()), sa.text("'hex'"))
        type_ = _Zoned if getattr(value, "tzinfo", None) else _BOUND_AS[type(value)]
        return sa.cast(self.parameter(str(value)), type_)

    def utf8(self, text: Sql) -> Sql:
        return sa.func.convert_to(text, _UTF8)

    def fetch(
        self, statement: Select, columns: list[Column], request: ReadRequest
    ) -> Iterator[Sequence[Values]]:
        is_bulk = not request.limit and not (request.query and request.query.values)
        is_psycopg = self.connection.dialect.driver == "psycopg"
        if is_bulk and is_psycopg and (fast := adbc.connect_like(self.driver_connection)):
            self.connection.rollback()
            return adbc.fetch(fast, statement, self._settings, self.source.batch_rows)
        return super().fetch(statement, columns, request)

    def _set(self, **settings: str) -> None:
        """They are kept for the connection that a bulk read opens."""
        self._settings |= settings
        for name, value in settings.items():
            self.connection.execute(sa.select(sa.func.set_config(name, value, sa.text("true"))))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _named(table: TableName) -> dict[str, str]:
    return {"table": ".".join(_quoted(part) for part in table if part)}


def _by_position(query: Verbatim, width: int) -> sa.Subquery:
    """The query with its columns renamed, as their own names may repeat."""
    places = [f"c{position}" for position in range(1, width + 1)]
    fragments = list(query.fragments)
    fragments[0] = "SELECT * FROM (" + fragments[0]
    fragments[-1] += f"\n) AS written ({', '.join(places)})"
    return Verbatim(fragments, query.values).named(*places)


def _column(name: str, type_name: str) -> Column:
    sizes = [int(size) for size in re.findall(r"-?\d+", type_name.partition("(")[2])]
    plain = re.sub(r"\(.*\)", "", type_name)
    if plain in _NATIVE:
        return Column.native(name, DataType.parse(_NATIVE[plain]))
    if plain in _SPELT:
        return Column.spelt(name, DataType.parse(_SPELT[plain]), _text)
    if plain.endswith("[]"):
        return Column.spelt(name, DataType("json"), lambda sql: _text(sa.func.to_json(sql)))
    match plain:
        case "numeric":
            return Column.spelt(name, decimal(*sizes) if sizes else ANY_DECIMAL, _text)
        case "money":
            return Column.spelt(name, ANY_DECIMAL, _amount, compares="never")
        case "timestamp with time zone":
            return Column.spelt(name, DataType("timestamptz"), _in_utc)
        case "character" | "bpchar":
            return Column.native(name, DataType("text"), compares="equality")
        case "bytea":
            return Column.native(name, DataType("binary"), compares="never")
    return Column.native(name, DataType("text"), fetched=_text)


def _text(sql: Sql) -> Sql:
    return sa.cast(sql, sa.Text)


def _amount(sql: Sql) -> Sql:
    return _text(sa.cast(sql, sa.Numeric))


def _in_utc(sql: Sql) -> Sql:
    return _text(sa.func.timezone(_UTC, sql))
