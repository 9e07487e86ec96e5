"""Lets a warehouse tell the run log which SQL it sends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("sql", default=None)


def note_sql(sql: str) -> None:
    """Add a statement to the run log, with secrets hidden. A warehouse calls this before each
    one."""
    if listener := _listener.get():
        listener(sql)


@contextmanager
def logging_sql(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
