"""PostgreSQL, through any of its drivers."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, cast

import sqlalchemy as sa

from starloom import Collation, DataType, ReadRequest
from starloom_sql.arrays import Values
from starloom_sql.collations import GUID, PADDED, samples
from starloom_sql.columns import ANY_DECIMAL, Column, Rows, Select, Sql, decimal
from starloom_sql.settings import Settings
from starloom_sql.systems import adbc
from starloom_sql.systems.base import System, TableName, Texts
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
_AS_TEXT = {
    "boolean": "boolean", "real": "float", "date": "date", "time without time zone": "time",
    "timestamp without time zone": "timestamp", "json": "json", "jsonb": "json",
}  # fmt: skip
_BOUND_AS: dict[type, Any] = {
    str: sa.Text, int: sa.BigInteger, Decimal: sa.Numeric, float: sa.DOUBLE_PRECISION,
    bool: sa.Boolean, date: sa.Date, datetime: sa.TIMESTAMP,
}  # fmt: skip
_COLLATABLE, _DEFAULT = ("text", "character varying", "character"), '"default"'
_UTC, _UTF8 = sa.text("'UTC'"), sa.text("'UTF8'")


class _Zoned(sa.types.UserDefinedType[datetime]):
    """A timestamptz. The ODBC dialect would write SQLAlchemy's own type without the zone."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "timestamptz"


class Postgres(System):
    @classmethod
    def engine(cls, settings: Settings, url: sa.URL, **options: Any) -> sa.Engine:
        if (settings.isolation_level or "").upper() == "AUTOCOMMIT":
            options["isolation_level"] = "READ COMMITTED"  # Streaming needs a transaction.
        if url.get_driver_name() == "pyodbc":  # By default, this driver fetches all rows at once.
            streaming = {"UseDeclareFetch": "1", "Fetch": str(settings.batch_rows)}
            url = url.set(query=streaming | dict(url.query))
        elif url.get_driver_name() == "psycopg":
            options["client_encoding"] = "utf8"
        return super().engine(settings, url, **options)

    def begin(self) -> None:
        self._session_settings: dict[str, str] = {}
        self._set(transaction_read_only="on", DateStyle="ISO", extra_float_digits="3")
        if self.settings.timeout:
            self._set(statement_timeout=f"{self.settings.timeout}s")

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
        empty_query = sa.select(sa.text("*")).select_from(query.named()).where(sa.false())
        names = list(self.connection.execute(empty_query).keys())
        rows = query.by_position(len(names))
        # COALESCE gives the base type of a domain.
        types = [_text(sa.func.pg_typeof(sa.func.coalesce(c, sa.null()))) for c in rows.columns]
        return Rows(rows, [*map(_column, names, self.evaluate_on_nulls(types, rows))])

    def collations(self, rows: sa.FromClause, texts: Texts) -> list[Collation | None]:
        items = [_type_and_collation(sql) for _, sql in texts]
        return [self._collation(*each.split("\n")) for each in self.evaluate_on_nulls(items, rows)]

    def _collation(self, type_name: str, name: str) -> Collation | None:
        """A database's default collation never treats two different texts as equal."""
        pads = type_name == "character"
        if _is_citext(type_name) or (type_name in _COLLATABLE and name not in ("", _DEFAULT)):
            return self.infer_collation((type_name, name), pads)
        return PADDED if pads else None

    def collated(self, column: Column, collation: Collation) -> Column:
        """A `citext` is fetched as plain text, which compares differently."""
        compares = "never" if column.fetched is _text else column.compares
        return replace(column, collation=collation, compares=compares)

    def ranks(self, collation: Hashable) -> Mapping[str, Any]:
        type_name, name = cast(tuple[str, str], collation)
        encoding = self.connection.exec_driver_sql("SHOW server_encoding").scalar()
        sent = "\n".join(each for each in samples() if _can_hold(str(encoding), each))
        listed = sa.func.string_to_array(self.bind(sent), sa.func.chr(sa.text("10")))
        text = sa.func.unnest(listed).column_valued("sample")
        # The server has quoted both names.
        type_name = type_name if _is_citext(type_name) else "text"
        typed = f"CAST(sample AS {type_name}) COLLATE {name or _DEFAULT}"
        rank = sa.func.dense_rank().over(order_by=sa.literal_column(typed))
        return dict(self.connection.execute(sa.select(text, rank)).all())

    def parameter(self, value: Any) -> Sql:
        """Bind without a type, so that PostgreSQL infers one as it would for a literal."""
        return sa.bindparam(None, value, type_=sa.types.NullType())

    def bind(self, value: Any) -> Sql:
        """Bind as text and cast, because every driver passes text on unchanged."""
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
            return adbc.fetch(fast, statement, self._session_settings, self.settings.batch_rows)
        return super().fetch(statement, columns, request)

    def _set(self, **values: str) -> None:
        """Apply settings, and remember them for the connection that a bulk read opens."""
        self._session_settings |= values
        for name, value in values.items():
            self.connection.execute(sa.select(sa.func.set_config(name, value, sa.text("true"))))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _named(table: TableName) -> dict[str, str]:
    return {"table": ".".join(_quoted(part) for part in table if part)}


def _type_and_collation(sql: Sql) -> Sql:
    """Return the type's name and the collation's, on two lines. A cast keeps the collation."""
    type_name = _text(sa.func.pg_typeof(sa.func.coalesce(sql, sa.null())))
    name = sa.func.coalesce(sa.func.pg_collation_for(_text(sql)), sa.text("''"))
    return sa.func.concat(type_name, sa.func.chr(sa.text("10")), name)


def _is_citext(type_name: str) -> bool:
    return type_name.rpartition(".")[2] == "citext"


def _can_hold(encoding: str, text: str) -> bool:
    try:
        return bool(text.encode(encoding.replace("WIN", "cp")))
    except (UnicodeError, LookupError):
        return text.isascii()


def _column(name: str, type_name: str) -> Column:
    sizes = [int(size) for size in re.findall(r"-?\d+", type_name.partition("(")[2])]
    plain = re.sub(r"\(.*\)", "", type_name)
    if plain in _NATIVE:
        return Column.native(name, DataType.parse(_NATIVE[plain]))
    if plain in _AS_TEXT:
        return Column.as_text(name, DataType.parse(_AS_TEXT[plain]), _text)
    if plain.endswith("[]"):
        return Column.as_text(name, DataType("json"), lambda sql: _text(sa.func.to_json(sql)))
    match plain:
        case "numeric":
            return Column.as_text(name, decimal(*sizes) if sizes else ANY_DECIMAL, _text)
        case "money":
            return Column.as_text(name, ANY_DECIMAL, _amount, compares="never")
        case "timestamp with time zone":
            return Column.as_text(name, DataType("timestamptz"), _in_utc)
        case "character" | "bpchar":
            return Column.native(name, DataType("text"), compares="equality")
        case "uuid":
            return Column.native(name, DataType("text"), fetched=_text, collation=GUID)
        case "bytea":
            return Column.native(name, DataType("binary"), compares="never")
    return Column.native(name, DataType("text"), fetched=_text)


def _text(sql: Sql) -> Sql:
    return sa.cast(sql, sa.Text)


def _amount(sql: Sql) -> Sql:
    return _text(sa.cast(sql, sa.Numeric))


def _in_utc(sql: Sql) -> Sql:
    return _text(sa.func.timezone(_UTC, sql))
