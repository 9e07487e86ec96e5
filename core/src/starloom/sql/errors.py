"""Turns DuckDB's errors into Starloom's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from starloom.errors import DataError, EnvironmentFailure, ModelError


def duckdb_message(error: Exception) -> str:
    """DuckDB's explanation on one line, without its copy of the SQL and its list of overloads."""
    message = re.split(r"\n\s*LINE \d|Candidate functions:", str(error))[0]
    message = re.sub(r"^[\w ]+ Error: ", "", " ".join(message.split()))
    return re.sub(r'Candidate bindings: ("[^"]*").*', r"Did you mean \1?", message)


@contextmanager
def duckdb_errors() -> Iterator[None]:
    """Raises each DuckDB error in the block as the `StarloomError` of the right category."""
    import duckdb

    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.InternalException:
        raise  # This is a bug in DuckDB, and a report of it needs the traceback.
    except (
        duckdb.IOException,
        duckdb.OutOfMemoryException,
        duckdb.FatalException,
        duckdb.TransactionException,
    ) as error:
        raise EnvironmentFailure(f"DuckDB cannot go on: {duckdb_message(error)}") from None
    except duckdb.Error as error:
        message = duckdb_message(error)
        invalid_sql = (
            duckdb.ParserException,
            duckdb.BinderException,
            duckdb.CatalogException,
            duckdb.NotImplementedException,
        )
        if "read-only mode" in message:
            raise ModelError("A query can only read the warehouse.") from None
        if isinstance(error, invalid_sql):
            raise ModelError(f"The SQL is not valid: {message}") from None
        raise DataError(f"The SQL failed on the data: {message}") from None
    except RuntimeError as error:
        if "interrupted" in str(error).lower():
            raise KeyboardInterrupt from None
        raise
