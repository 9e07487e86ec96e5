"""An SQLAlchemy dialect for any ODBC driver. It reflects through ODBC's own catalog functions."""

from __future__ import annotations

from contextlib import closing
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from sqlalchemy.connectors.pyodbc import PyODBCConnector
from sqlalchemy.engine.default import DefaultDialect

_SETTINGS = {"host": "Server", "port": "Port", "database": "Database"}
_LOGIN = {"username": "UID", "password": "PWD"}
_UNSUPPORTED = ("IM001", "HYC00")


class OdbcDialect(PyODBCConnector, DefaultDialect):
    name = "odbc"
    supports_statement_cache = True
    supports_native_boolean = True

    def create_connect_args(self, url: sa.URL) -> Any:
        """Without a `driver`, the URL's host is the name of a data source."""
        settings = dict(url.query)
        written = str(settings.pop("odbc_connect", "")).rstrip(";")
        keys = _SETTINGS | _LOGIN
        if not any(key.lower() == "driver" for key in settings):
            keys["host"] = "DSN"
        settings |= {key: getattr(url, part) for part, key in keys.items() if getattr(url, part)}
        pairs = [f"{key}={_braced(str(value))}" for key, value in settings.items()]
        return [";".join(filter(None, [written, *pairs]))], {}

    def initialize(self, connection: sa.Connection) -> None:
        super().initialize(connection)
        code = self.loaded_dbapi.SQL_IDENTIFIER_QUOTE_CHAR
        quote = _raw(connection).getinfo(code).strip()
        self.identifier_preparer = self.preparer(self, quote, escape_quote=quote or '"')

    def get_isolation_level_values(self, dbapi_conn: Any) -> Any:
        return [
            "READ UNCOMMITTED",
            "READ COMMITTED",
            "REPEATABLE READ",
            "SERIALIZABLE",
            "AUTOCOMMIT",
        ]

    def set_isolation_level(self, dbapi_connection: Any, level: str) -> None:
        dbapi_connection.autocommit = level == "AUTOCOMMIT"
        if level != "AUTOCOMMIT":
            odbc = self.loaded_dbapi
            code = getattr(odbc, "SQL_TXN_" + level.replace(" ", "_"))
            dbapi_connection.set_attr(odbc.SQL_ATTR_TXN_ISOLATION, code)

    def get_schema_names(self, connection: sa.Connection, **_: Any) -> list[str]:
        return sorted(
            {row[1] for row in self._catalog_call(connection, "tables", schema="%") if row[1]}
        )

    def get_table_names(self, connection: sa.Connection, schema: Any = None, **_: Any) -> list[str]:
        rows = self._catalog_call(connection, "tables", schema=schema)
        own = [row for row in rows if schema in (None, row[1]) and "SYSTEM" not in row[3]]
        return sorted({row[2] for row in own})

    def get_table_comment(
        self, connection: sa.Connection, table_name: str, schema: Any = None, **_: Any
    ) -> Any:
        rows = self._table_metadata(connection, "tables", table_name, schema)
        return {"text": rows[0][4] if rows else None}

    def column_comments(self, connection: sa.Connection, table: str, schema: Any) -> dict[str, str]:
        return {
            row[3]: row[11] for row in self._table_metadata(connection, "columns", table, schema)
        }

    def get_pk_constraint(
        self, connection: sa.Connection, table_name: str, schema: Any = None, **_: Any
    ) -> Any:
        rows = self._table_metadata(connection, "primaryKeys", table_name, schema)
        return {"constrained_columns": [row[3] for row in sorted(rows, key=lambda row: row[4])]}

    def get_foreign_keys(
        self, connection: sa.Connection, table_name: str, schema: Any = None, **_: Any
    ) -> Any:
        def constraint(row: Any) -> tuple[str, str]:
            return row[11] or "", row[2]

        rows = self._catalog_call(
            connection, "foreignKeys", foreignTable=table_name, foreignSchema=schema
        )
        rows.sort(key=lambda row: (constraint(row), row[8]))
        return [
            {
                "constrained_columns": [row[7] for row in key],
                "referred_schema": None if key[0][1] == key[0][5] else key[0][1],
                "referred_table": key[0][2],
                "referred_columns": [row[3] for row in key],
            }
            for key in (list(group) for _, group in groupby(rows, constraint))
        ]

    def _table_metadata(
        self, connection: sa.Connection, what: str, table: str, schema: Any
    ) -> list[Any]:
        """Filter the result again, because ODBC treats `_` and `%` in a name as wildcards."""
        rows = self._catalog_call(connection, what, table=table, schema=schema)
        return [row for row in rows if row[2] == table and schema in (None, row[1])]

    def _catalog_call(
        self, connection: sa.Connection, what: str, **arguments: str | None
    ) -> list[Any]:
        given = {key: value for key, value in arguments.items() if value}
        try:
            with closing(_raw(connection).cursor()) as cursor:
                return list(getattr(cursor, what)(**given))
        except self.loaded_dbapi.Error as error:
            if error.args[0] in _UNSUPPORTED:
                return []
            raise sa.exc.DBAPIError(None, None, error) from None


def _raw(connection: sa.Connection) -> Any:
    return connection.connection.dbapi_connection


def _braced(value: str) -> str:
    is_plain = value == value.strip() and not set(value) & set(";{}=+%")
    return value if is_plain else "{" + value.replace("}", "}}") + "}"
