"""Recognises the errors that each database documents as transient, and how long to wait."""

from __future__ import annotations

import re

# Azure SQL fails over within a minute, which two waits of 20 and 40 seconds cover.
_SHORT_WAIT, _MEDIUM_WAIT, _FAILOVER_WAIT = 1, 5, 20

_SQL_SERVER = {
    **dict.fromkeys((601, 1204, 1205, 1222, 3961), _SHORT_WAIT),
    **dict.fromkeys((64, 233, 615, 926, 997, 4060, 4221, 10053, 10054, 10060), _MEDIUM_WAIT),
    **dict.fromkeys(
        (10928, 10929, 40143, 40197, 40501, 40540, 40613, 42108, 42109), _FAILOVER_WAIT
    ),
    **dict.fromkeys((49918, 49919, 49920), _FAILOVER_WAIT),
}
_MYSQL = {
    **dict.fromkeys((1205, 1213, 1412, 1927), _SHORT_WAIT),
    **dict.fromkeys((1040, 1053, 1158, 1159, 1160, 1161, 1203, 1226), _MEDIUM_WAIT),
}
_ORACLE = {
    **dict.fromkeys((54, 60, 1555, 8177), _SHORT_WAIT),
    **dict.fromkeys((18, 20, 1033, 1034, 1089, 1090, 3113, 3114, 3135, 12170), _MEDIUM_WAIT),
    **dict.fromkeys((12514, 12516, 12519, 12520, 12528, 12537, 12541), _MEDIUM_WAIT),
}
_SQL_STATES = {
    **dict.fromkeys(("40001", "40P01", "55P03", "72000", "57P01", "08S01", "08006"), _SHORT_WAIT),
    **dict.fromkeys(("53300", "57P02", "57P03"), _MEDIUM_WAIT),
}
_SQLITE_BUSY, _SQLITE_LOCKED, _SQLITE_PROTOCOL = 5, 6, 15

# Each ODBC diagnostic record ends with the database's own error number. The first record also names
# the call.
_NATIVE_NUMBER = re.compile(r"\((\d+)\)(?: \(SQL\w+\))?(?:; \[|$)")


def first_wait(error: BaseException) -> int | None:
    """Return the seconds to wait before the first retry, or None if a retry would not help."""
    cause = getattr(error, "orig", None) or error
    first = cause.args[0] if cause.args else None
    driver = type(cause).__module__.partition(".")[0].lower()
    if driver == "sqlite3":
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        return _SHORT_WAIT if code in (_SQLITE_BUSY, _SQLITE_LOCKED, _SQLITE_PROTOCOL) else None
    if driver in ("pymysql", "mysqldb", "mysql"):
        return _MYSQL.get(first) if isinstance(first, int) else None
    if driver in ("oracledb", "cx_oracle"):
        is_down = getattr(first, "isrecoverable", False) or str(first).startswith("DPY-6005")
        wait = _longest(_ORACLE, re.findall(r"ORA-(\d+)", str(first)))
        return _MEDIUM_WAIT if wait is None and is_down else wait
    if driver == "pymssql":
        return _longest(_SQL_SERVER, re.findall(r"^\(?(\d+)", str(first)))
    if driver == "pyodbc":
        text = str(cause.args[-1])
        numbers = _NATIVE_NUMBER.findall(text) if "SQL Server]" in text else []
        return _longest(_SQL_SERVER, numbers) or _SQL_STATES.get(str(first))
    return _SQL_STATES.get(getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", ""))


def _longest(waits: dict[int, int], numbers: list[str]) -> int | None:
    return max((waits[int(each)] for each in numbers if int(each) in waits), default=None)
