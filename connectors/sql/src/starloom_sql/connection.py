"""Opens a connection for one job, and closes it without committing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy.dialects import registry

from starloom import EnvironmentFailure, ModelError
from starloom_sql.failures import explained, missing_driver
from starloom_sql.settings import Settings
from starloom_sql.systems import system_for
from starloom_sql.systems.base import System

_OTHER_NAMES = {"postgres": "postgresql", "sqlserver": "mssql"}
_USUAL_DRIVERS = {"postgresql": "psycopg", "mysql": "pymysql", "mariadb": "pymysql"}

for _name in ("odbc", "postgresql.pyodbc"):
    registry.register(_name, "starloom_sql.odbc", "OdbcDialect")


@contextmanager
def connected(settings: Settings) -> Iterator[System]:
    url = url_of(settings)
    kind = system_for(url)
    engine = _engine(kind, settings, url)
    with explained(settings, url, connecting=True):
        connection = engine.connect()
    with explained(settings, url), connection:
        system = kind(settings, connection)
        system.begin()
        yield system


def url_of(settings: Settings) -> sa.URL:
    try:
        url = sa.make_url(settings.url)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in (url.host or ""):
        raise ModelError(
            "The source's `url` is not of the form kind://host:port/database, as in "
            "postgresql://db:5432/shop. Give a password with special characters in `password`."
        )
    system, _, driver = url.drivername.lower().partition("+")
    system = _OTHER_NAMES.get(system, system)
    driver = driver or _USUAL_DRIVERS.get(system, "")
    return url.set(
        drivername=f"{system}+{driver}" if driver else system,
        username=settings.user,
        password=settings.password.get_secret_value() if settings.password else None,
    )


def _engine(kind: type[System], settings: Settings, url: sa.URL) -> sa.Engine:
    try:
        return kind.engine(settings, url)
    except sa.exc.NoSuchModuleError:
        raise EnvironmentFailure(
            f"No driver is installed for '{url.drivername}'. Starloom knows sqlite, postgresql, "
            "mysql, mariadb, mssql and odbc; another system needs its SQLAlchemy dialect."
        ) from None
    except ImportError as error:
        raise missing_driver(url, error) from None
    except (sa.exc.ArgumentError, ValueError):
        raise ModelError(f"The source's `url` has a part that {url.drivername} refuses.") from None
