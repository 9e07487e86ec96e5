"""Any other database, of which only what its ODBC driver reports is known."""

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
        """Inline integers: a parameter gets its column's type, which may be too small for it."""
        return sa.literal(value, literal_execute=type(value) is int)

    def columns(self, table: TableName) -> list[Column]:
        """Decimal sizes are ignored, because drivers report them unreliably."""
        dialect = cast(OdbcDialect, self.connection.dialect)
        comments = dialect.column_comments(self.connection, table.name, table.schema)
        empty_query = (
            sa.select(sa.text("*")).select_from(self.table(table, [])).where(sa.text("0 = 1"))
        )
        with self.connection.execute(empty_query) as result:
            return [
                replace(
                    self.generic_column(name, type_of_class(kind)), description=comments.get(name)
                )
                for name, kind, *_ in result.cursor.description or ()
            ]
