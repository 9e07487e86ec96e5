"""A system of which nothing is known but what its ODBC driver tells."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

import sqlalchemy as sa

from starloom_sql.columns import Column, Sql, type_of_class
from starloom_sql.odbc import OdbcDialect
from starloom_sql.systems.base import System, TableName


class AnyOdbc(System):
    has_limit = False

    def bind(self, value: Any) -> Sql:
        """A driver gives a parameter its column's type, for which an integer may be too large."""
        return sa.literal(value, literal_execute=type(value) is int)

    def columns(self, table: TableName) -> list[Column]:
        """The sizes that drivers report for decimals are not to be trusted."""
        dialect = cast(OdbcDialect, self.connection.dialect)
        comments = dialect.column_comments(self.connection, table.name, table.schema)
        nothing = sa.select(sa.text("*")).select_from(self.table(table, [])).where(sa.text("0 = 1"))
        with self.connection.execute(nothing) as result:
            return [
                replace(self.unfamiliar(name, type_of_class(kind)), description=comments.get(name))
                for name, kind, *_ in result.cursor.description or ()
            ]
