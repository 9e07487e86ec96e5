"""The default behaviour for any database that SQLAlchemy reaches."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa

from starloom import Collation, DataType, ReadRequest, SourceError, Test, names
from starloom_sql import arrays, collations, transient, verbatim
from starloom_sql.arrays import Values
from starloom_sql.bounds import DAY, bounds_of, compared, within
from starloom_sql.columns import Column, Rows, Select, Sql, number, type_of
from starloom_sql.settings import Settings

Texts = Sequence[tuple[Column, Sql]]

CONNECT_SECONDS = 30

_CONNECT_TIMEOUTS = {
    "psycopg": "connect_timeout", "psycopg2": "connect_timeout", "pymysql": "connect_timeout",
    "mysqldb": "connect_timeout", "pyodbc": "timeout", "pysqlite": "timeout",
    "pymssql": "login_timeout",
}  # fmt: skip
_UNREAD_TYPE = re.compile(r"ODBC SQL type \S+ is not yet supported\.\s+column-index=(\d+)")
_INFERRED_COLLATIONS: dict[Hashable, Collation | None] = {}

warnings.filterwarnings("ignore", "Did not recognize type|Could not instantiate", sa.exc.SAWarning)


class TableName(NamedTuple):
    schema: str | None
    name: str


class Reference(NamedTuple):
    """A foreign key. The related table has no schema if the database does not report one."""

    columns: Sequence[str]
    table: TableName
    related_columns: Sequence[str]


class System:
    """An open connection, with the behaviour that is specific to its database system."""

    has_limit: ClassVar[bool] = True

    def __init__(self, settings: Settings, connection: sa.Connection) -> None:
        self.settings, self.connection = settings, connection

    @classmethod
    def engine(cls, settings: Settings, url: sa.URL, **options: Any) -> sa.Engine:
        timeout = _CONNECT_TIMEOUTS.get(url.get_driver_name())
        waits = {timeout: settings.timeout or CONNECT_SECONDS} if timeout else {}
        waits = {key: value for key, value in waits.items() if key not in url.query}
        if level := settings.isolation_level:
            options.setdefault("isolation_level", level.upper().replace("_", " "))
        engine = sa.create_engine(
            url,
            poolclass=sa.NullPool,
            connect_args=waits | settings.connect_args,
            enable_from_linting=False,
            **options,
        )
        sa.event.listen(engine, "before_cursor_execute", verbatim.unshield, retval=True)
        return engine

    @cached_property
    def inspector(self) -> sa.Inspector:
        return sa.inspect(self.connection)

    @property
    def driver_connection(self) -> Any:
        return self.connection.connection.dbapi_connection

    def begin(self) -> None:
        """Limit the time of queries, and forbid writing, as far as the database can."""
        if self.settings.timeout and self.connection.dialect.driver == "pyodbc":
            try:
                self.driver_connection.timeout = self.settings.timeout
            except self.connection.dialect.loaded_dbapi.Error:
                raise SourceError("This ODBC driver takes no `timeout`. Remove it.") from None

    def use_schema(self, schema: str) -> bool:
        """Make the user's SQL find its tables in the schema. Return False if that is impossible."""
        return schema == self.inspector.default_schema_name

    def table_names(self, schema: str | None) -> list[str]:
        inspector = self.inspector
        found = set(inspector.get_table_names(schema))
        for views in (inspector.get_view_names, inspector.get_materialized_view_names):
            with suppress(NotImplementedError):
                found.update(views(schema))
        return list(found)

    def columns(self, table: TableName) -> list[Column]:
        return [
            replace(self.column(each["name"], each["type"]), description=each.get("comment"))
            for each in self.inspector.get_columns(table.name, table.schema)
        ]

    def primary_key(self, table: TableName) -> list[str]:
        key = _reflected(self.inspector.get_pk_constraint, table)
        return list(key.get("constrained_columns", []))

    def foreign_keys(self, table: TableName) -> list[Reference]:
        return [
            Reference(
                key["constrained_columns"],
                TableName(key["referred_schema"], key["referred_table"]),
                key["referred_columns"],
            )
            for key in _reflected(self.inspector.get_foreign_keys, table)
        ]

    def comment(self, table: TableName) -> str | None:
        return _reflected(self.inspector.get_table_comment, table).get("text") or None

    def column(self, name: str, reflected: sa.types.TypeEngine[Any]) -> Column:
        column = self.generic_column(name, type_of(reflected))
        is_padded = isinstance(reflected, sa.CHAR | sa.NCHAR)
        return replace(column, collation=collations.PADDED) if is_padded else column

    @staticmethod
    def generic_column(name: str, type_: DataType | None) -> Column:
        """Push down little, because an unknown system's collation and time zone are unknown."""
        if type_ and (type_.is_number or type_.is_moment):
            return Column.native(name, type_, tolerance=DAY)
        return Column.native(name, type_, compares="never")

    def rows_of_table(self, table: TableName) -> Rows:
        columns = self.columns(table)
        return Rows(self.table(table, [column.name for column in columns]), columns)

    def table(self, table: TableName, columns: Sequence[str]) -> sa.TableClause:
        def quoted(name: str) -> str:
            folds = self.connection.dialect.requires_name_normalize
            return name if folds else sa.quoted_name(name, True)

        return sa.table(
            quoted(table.name),
            *(sa.column(quoted(name)) for name in columns),
            schema=table.schema and quoted(table.schema),
        )

    def rows_of_query(self, query: verbatim.Verbatim) -> Rows | None:
        """Describe the query. Return None if it must run as written, with nothing pushed down."""
        return None

    def collations(self, rows: sa.FromClause, texts: Texts) -> list[Collation | None]:
        """Return the collation of each column. By default, only case and padding are tested."""
        asked = [(column, sql) for column, sql in texts if column.type]
        found = self._plain_collations(rows, asked) if asked else []
        by_name = {column.name: each for (column, _), each in zip(asked, found, strict=True)}
        return [by_name.get(column.name) for column, _ in texts]

    def collations_of_query(self, query: verbatim.Verbatim) -> Iterable[Collation | None]:
        """Return the collations of a query that runs as written, by position, if they are known."""
        return []

    def declared_texts(self, query: verbatim.Verbatim) -> set[int]:
        """Return the positions of the query's text columns, where the values would not show it."""
        return set()

    def collated(self, column: Column, collation: Collation) -> Column:
        return replace(column, collation=collation)

    def ranks(self, collation: Hashable) -> Mapping[str, Any]:
        """Return a sort key for each sample, under one of this system's collations."""
        raise NotImplementedError

    def infer_collation(self, collation: Hashable, pads: bool) -> Collation | None:
        key = self.settings.url, collation, pads
        if key not in _INFERRED_COLLATIONS:
            _INFERRED_COLLATIONS[key] = collations.infer_collation(self.ranks(collation), pads)
        return _INFERRED_COLLATIONS[key]

    def convert_unknown(self, values: Values) -> Any:
        return arrays.by_value(values)

    def parameter(self, value: Any) -> Sql:
        """Bind a value in the user's SQL."""
        return sa.literal(value)

    def bind(self, value: Any) -> Sql:
        """Bind a value that a column is compared with."""
        return self.parameter(value)

    def is_null(self, column: Column, sql: Sql, declared: DataType | None) -> Sql | None:
        """Return None if blank text may load as NULL, as it does under any type but text."""
        own = column.type
        if own is None or (own.kind == "text" and (declared or own).kind != "text"):
            return None
        return sql.is_(None)

    def condition(self, column: Column, sql: Sql, test: Test) -> Sql | None:
        """Return a condition that every row that passes `test` meets, or None if there is none."""
        if column.type is None or column.compares == "never":
            return None
        if column.type.kind == (test.declared or column.type).kind == "text":
            if column.collation == collations.GUID:
                test = replace(test, values=tuple(map(str.lower, test.values)))
            return self._text_condition(column, column.fetched(sql), test)
        bounds = [bounds_of(text, column, test.declared) for text in test.values]
        return within(sql, test.operator, bounds, self.bind)

    def utf8(self, text: Sql) -> Sql | None:
        """Return the text as bytes, which compare by code point whatever the collation."""
        return None

    def evaluate_on_nulls(self, items: Sequence[Sql], rows: sa.FromClause) -> Sequence[Any]:
        """Evaluate `items` for a row of NULLs, without reading any real row."""
        one_row = sa.select(sa.text("1")).subquery("one").outerjoin(rows, sa.false())
        return self.connection.execute(sa.select(*items).select_from(one_row)).one()

    def execute(self, statement: sa.Executable) -> sa.CursorResult[Any]:
        options = {"stream_results": True, "max_row_buffer": self.settings.batch_rows}
        return self.connection.execute(statement, execution_options=options)

    def fetch(
        self, statement: Select, columns: list[Column], request: ReadRequest
    ) -> Iterator[Sequence[Values]]:
        """Yield each batch as a list of columns."""
        with self.execute(statement) as result:
            yield from self.transposed(result, columns, request)

    def transposed(
        self, result: sa.CursorResult[Any], columns: list[Column], request: ReadRequest
    ) -> Iterator[Sequence[Values]]:
        if self.connection.dialect.driver == "pyodbc" and result.cursor and not request.limit:
            _check_time_precision(result.cursor.description, columns, request)
        size = min(self.settings.batch_rows, request.limit or self.settings.batch_rows)
        try:
            for rows in result.partitions(size):
                yield list(zip(*rows, strict=True))
        except sa.exc.DBAPIError as error:
            unread = _UNREAD_TYPE.search(str(error.orig))
            if not unread:
                raise
            raise SourceError(
                f"The driver cannot read the type of the column '{columns[int(unread[1])].name}'. "
                "Cast it to text in `sql`, or leave it out."
            ) from None

    def _plain_collations(self, rows: sa.FromClause, texts: Texts) -> list[Collation | None]:
        def is_equal(sql: Sql, other: str) -> Sql:
            """The literal `a` takes the column's collation."""
            a = sa.func.coalesce(sa.func.max(sql), sa.literal_column("'a'"))
            return sa.case((a == sa.literal_column(other, sa.Text), number(1)), else_=number(0))

        tests = [is_equal(sql, other) for _, sql in texts for other in ("'A'", "'a '")]
        try:
            found = self.connection.execute(without_rows(tests, rows)).one()
        except sa.exc.DBAPIError as error:  # Some text types do not support max().
            if error.connection_invalidated or transient.first_wait(error):
                raise
            self.connection.rollback()
            if len(texts) == 1:
                return [None]
            return [self._plain_collations(rows, [each])[0] for each in texts]
        return [
            _plain_collation(column, bool(ignores_case), bool(pads))
            for (column, _), ignores_case, pads in zip(texts, found[::2], found[1::2], strict=True)
        ]

    def _text_condition(self, column: Column, text: Sql, test: Test) -> Sql | None:
        """Push down a comparison of text.

        Identical texts are equal under any collation, so `=` and `in` are safe. Values outside
        ASCII are compared as bytes where possible, because a letter that the column's character set
        lacks is an error.
        """
        exact = self.utf8(text) if column.compares == "order" else None
        if test.operator in ("=", "in") and (exact is None or "".join(test.values).isascii()):
            # A fixed-width column may be compared without its padding.
            values = dict.fromkeys(v for value in test.values for v in (value, value.rstrip(" ")))
            return text.in_([self.bind(value) for value in values])
        # Texts that differ under a collation also differ in their bytes, so `<>` is safe. Their
        # order may differ, so `<` and `>` are not.
        if exact is None or (column.collation and test.operator not in ("<>", "not in")):
            return None
        return compared(exact, test.operator, [self.bind(v.encode()) for v in test.values])


def without_rows(items: Sequence[Sql], rows: sa.FromClause) -> Select:
    return sa.select(*items).select_from(rows).where(sa.text("0 = 1"))


def _plain_collation(column: Column, ignores_case: bool, pads: bool) -> Collation | None:
    if ignores_case:
        return Collation(True, pads or bool(column.collation), known=collations.ASCII)
    return collations.PADDED if pads else None


def _reflected(ask: Callable[[str, str | None], Any], table: TableName) -> Any:
    with suppress(NotImplementedError):
        return ask(table.name, table.schema)
    return {}


def _check_time_precision(description: Any, columns: list[Column], request: ReadRequest) -> None:
    """pyodbc drops digits past the microsecond. Allow that only if a time type is declared."""
    for column, (_, python_class, _, _, _, scale, _) in zip(columns, description, strict=True):
        is_fine = python_class in (datetime, time) and (scale or 0) > 6
        is_wanted = request.columns is None or names.find(column.name, request.columns)
        declared = request.types.get(names.find(column.name, request.types) or "")
        if is_fine and is_wanted and (declared is None or declared.kind == "text"):
            raise SourceError(
                f"The column '{column.name}' has {scale} digits after the second, and the driver "
                "gives six. Declare its time type in `types` to drop the rest, or cast it to text "
                "in `sql` to keep them."
            )
