"""Gives whatever goes wrong in a run a category, a place and a message that is safe to show."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from starloom.errors import DataError, EnvironmentFailure, StarloomError, located
from starloom.redactor import MASK


@contextmanager
def categorised(*path: str | int) -> Iterator[None]:
    """Place any error from the block below `path`, and turn it into a StarloomError."""
    with located(*path):
        try:
            yield
        except StarloomError:
            raise
        except MemoryError:
            raise EnvironmentFailure("The machine ran out of memory.") from None
        except Exception as error:
            trace = "".join(traceback.format_exception(error)).rstrip()
            raise StarloomError(f"This is a fault in Starloom or in a plugin.\n{trace}") from error


@contextmanager
def masked(is_sensitive: bool) -> Iterator[None]:
    """If `is_sensitive`, hide the details of an engine's error, which may quote any value."""
    try:
        yield
    except DataError as error:
        if is_sensitive and not error.at:
            kind = re.sub(r"""(?s)['"(].*""", MASK, error.message.partition(":")[0])
            error.message = f"{kind}: {MASK} (it may hold a sensitive value)"
        raise
