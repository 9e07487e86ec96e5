"""Converts drivers' exceptions to errors that say what to do and hold no password."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from starloom import (
    EnvironmentFailure,
    ModelError,
    Redactor,
    SourceError,
    SourceOffline,
    StarloomError,
)
from starloom_sql.settings import Settings
from starloom_sql.transient import first_wait

_EXTRAS = {"psycopg": "postgres", "pymysql": "mysql", "pyodbc": "odbc"}

# A failed connection has no code in libpq, and one code for every cause in ODBC.
_OFFLINE = re.compile(
    "connection refused|timeout expired|timed out|could not translate host|failed to resolve"
    "|unreachable|no route to host|is the server running|can't connect to|tcp provider"
    "|starting up|shutting down|in recovery|too many (clients|connections)",
    re.IGNORECASE,
)
_LOST = re.compile(
    "server closed the connection|terminating connection|lost connection to|has gone away"
    "|communication link failure|connection reset|could not receive data",
    re.IGNORECASE,
)
_TOO_SLOW = re.compile(
    "statement timeout|max_statement_time|maximum statement execution|query timeout", re.IGNORECASE
)
_LOGIN = re.compile("passw|log[io]n|authenticat|denied|credential|role ", re.IGNORECASE)
_NO_ODBC_DRIVER = re.compile("can't open lib|data source name not found", re.IGNORECASE)
_SECRET_KEY = re.compile("pwd|passw|secret|token", re.IGNORECASE)
_ODBC_PASSWORD = re.compile(r"(?:pwd|password)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;]*))", re.I)


class DriverError(Exception):
    """An error from a driver that is used directly, without SQLAlchemy."""

    def __init__(self, message: str, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


@contextmanager
def explained(settings: Settings, url: sa.URL, connecting: bool = False) -> Iterator[None]:
    try:
        yield
    except (sa.exc.SQLAlchemyError, DriverError) as error:
        raise _failure(error, _reason(error, settings, url), url, connecting) from None
    except (TypeError, ValueError, OSError) as error:
        if not connecting:
            raise
        raise ModelError(
            "The driver refuses a setting in `url` or `connect_args`: "
            f"{_reason(error, settings, url)}"
        ) from None


def missing_driver(url: sa.URL, error: ImportError) -> EnvironmentFailure:
    if not isinstance(error, ModuleNotFoundError) and "odbc" in str(error).lower():
        return EnvironmentFailure(
            f"The system's ODBC library is missing ({error}). Install unixODBC, as with "
            "`apt-get install unixodbc` or `brew install unixodbc`, and the database's ODBC driver."
        )
    extra = _EXTRAS.get(error.name or "")
    package = f"starloom-sql[{extra}]" if extra else "it"
    if not extra and url.get_backend_name() in ("postgresql", "mysql", "mariadb"):
        package += f", or start `url` with {url.get_backend_name()}:// for the usual driver"
    return EnvironmentFailure(
        f"The driver for {url.drivername} is missing ({error}). Install {package}."
    )


def _failure(error: Exception, reason: str, url: sa.URL, connecting: bool) -> StarloomError:
    place = "the database" + (f" on {url.host}" if url.host else "")
    if isinstance(error, sa.exc.ArgumentError):
        return ModelError(f"The source has a setting that {place} refuses: {reason}")
    if _TOO_SLOW.search(reason):
        return SourceError(f"The query took longer than `timeout` or the server allows: {reason}")
    if connecting and _NO_ODBC_DRIVER.search(reason):
        return EnvironmentFailure(
            f"The ODBC driver or data source is not installed: {reason} `odbcinst -q -d` lists the "
            "drivers; name one in the URL, as in ?driver=ODBC+Driver+18+for+SQL+Server."
        )
    is_lost = getattr(error, "connection_invalidated", False) or _LOST.search(reason)
    wait = first_wait(error)
    if is_lost or (connecting and _OFFLINE.search(reason)):
        return SourceOffline(f"Cannot reach {place}: {reason}", wait=wait or 0)
    if wait:
        return SourceOffline(f"For now, {place} cannot answer: {reason}", wait=wait)
    if connecting:
        options = "`url`, `user` and `password`" if _LOGIN.search(reason) else "`url`"
        return SourceError(f"Cannot open {place}: {reason} Check {options}.")
    return SourceError(f"The database answered: {reason}")


def _reason(error: Exception, settings: Settings, url: sa.URL) -> str:
    """Return the driver's message, without the statement and the values that SQLAlchemy adds."""
    cause = getattr(error, "orig", None) or error
    has_code = len(cause.args) == 2 and isinstance(cause.args[1], str)
    text = cause.args[1] if has_code else str(cause.args[0] if cause.args else cause)
    text = re.split(r"\nLINE \d+:|\s*Query was:", text)[0]
    redactor = Redactor()
    for secret in _secrets(settings, url):
        redactor.add(secret, as_word=True)
    text = " ".join(redactor.hide(text).split())
    return text if text.endswith((".", "?")) else f"{text}."


def _secrets(settings: Settings, url: sa.URL) -> set[str]:
    pairs = [*url.query.items(), *settings.connect_args.items()]
    found = [url.password, *(value for key, value in pairs if _SECRET_KEY.search(key))]
    found += map("".join, _ODBC_PASSWORD.findall(str(url.query.get("odbc_connect", ""))))
    return {str(secret) for secret in found if secret}
