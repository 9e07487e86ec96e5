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
    """An engine's complaint may quote any value, so none is shown for a pipeline with sensitive
    ones."""
    try:
        yield
    except DataError as error:
        if is_sensitive and not error.at:
            kind = error.message.partition(":")[0]
            error.message = (
                re.sub(r"""(?s)['"(].*""", MASK, kind) + f": {MASK} (it may hold a sensitive value)"
            )
        raise
