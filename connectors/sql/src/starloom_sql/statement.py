"""The statement that a request becomes."""

from __future__ import annotations

import sqlalchemy as sa

from starloom import ReadRequest
from starloom_sql.columns import Column
from starloom_sql.pushdown import conditions
from starloom_sql.rows import Rows, Select
from starloom_sql.systems.base import System


def select(system: System, rows: Rows, request: ReadRequest) -> tuple[Select, list[Column]]:
    wanted = rows.wanted(request.columns)
    # Without a type, SQLAlchemy leaves the driver's values alone.
    fetched = [
        sa.type_coerce(column.fetched(sql), sa.types.NullType()).label(f"c{position}")
        for position, (column, sql) in enumerate(wanted, 1)
    ]
    statement = sa.select(*fetched).where(*conditions(system, rows, request))
    # The first rows of a wider filter might all fail the real one.
    if request.limit and system.has_limit and not (request.filter or request.cursor):
        statement = statement.limit(request.limit)
    return statement, [column for column, _ in wanted]
