"""Holds what differs between database systems, in one module for each."""

import sqlalchemy as sa

from starloom_sql.systems.base import System


def system_for(url: sa.URL) -> type[System]:
    match url.get_backend_name():
        case "sqlite":
            from starloom_sql.systems.sqlite import Sqlite

            return Sqlite
        case "postgresql":
            from starloom_sql.systems.postgres import Postgres

            return Postgres
        case "mysql" | "mariadb":
            from starloom_sql.systems.mysql import MySql

            return MySql
        case "mssql":
            from starloom_sql.systems.sqlserver import SqlServer

            return SqlServer
        case "oracle":
            from starloom_sql.systems.oracle import Oracle

            return Oracle
        case "odbc":
            from starloom_sql.systems.any_odbc import AnyOdbc

            return AnyOdbc
    return System
