"""Reads PostgreSQL straight into Arrow, several times as fast as row by row.

The driver streams only by COPY, which takes no parameters. So each value is bound to a setting of
the transaction, and the query reads it from there.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGCompiler, PGDialect

from starloom_sql.columns import Select
from starloom_sql.failures import DriverError

_BATCH_BYTES = {"adbc.postgresql.batch_size_hint_bytes": str(8 * 2**20)}


class _SettingsCompiler(PGCompiler):
    def __init__(self, statement: Select) -> None:
        self.settings: dict[str, str] = {}
        super().__init__(PGDialect(paramstyle="named"), statement)  # type: ignore[no-untyped-call]

    def visit_bindparam(self, bindparam: sa.BindParameter[str], *_: Any, **__: Any) -> str:
        name = f"starloom.value{len(self.settings)}"
        self.settings[name] = str(bindparam.value)
        return f"current_setting('{name}')"


def connect_like(psycopg_connection: Any) -> Any:
    """Open an ADBC connection. Return None if the driver is absent, or cannot log in."""
    try:
        from adbc_driver_postgresql import dbapi  # type: ignore[import-untyped]
    except ImportError:
        return None
    from psycopg.conninfo import make_conninfo

    info = psycopg_connection.info
    with suppress(dbapi.Error):
        return dbapi.connect(make_conninfo(info.dsn, password=info.password or None))
    return None


def fetch(
    connection: Any, statement: Select, settings: dict[str, str], batch_rows: int
) -> Iterator[Sequence[pa.Array]]:
    from adbc_driver_manager import Error

    compiled = _SettingsCompiler(statement)
    try:
        with connection, connection.cursor(adbc_stmt_kwargs=_BATCH_BYTES) as cursor:
            for setting in (settings | compiled.settings).items():
                cursor.execute("SELECT set_config($1, $2, true)", setting)
                cursor.fetch_arrow_table()
            cursor.execute(compiled.string)
            batches = cursor.fetch_record_batch()
            # Only the driver's own reader reports the SQLSTATE of an error in mid-stream.
            for batch in getattr(getattr(cursor, "_results", None), "reader", batches):
                for start in range(0, len(batch), batch_rows):
                    yield batch.slice(start, batch_rows).columns
    except (Error, OSError, pa.ArrowException) as error:
        raise DriverError(str(error), getattr(error, "sqlstate", None)) from None
