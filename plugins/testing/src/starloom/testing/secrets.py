"""Looks for a plugin's secrets where they must not be."""

from __future__ import annotations

import os
import traceback
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

from pydantic import BaseModel, SecretStr

from starloom import StarloomError, walk
from starloom.testing.models import Given, with_texts

WRONG = "a-wrong-secret-5d1e"
_SHORTEST = 6


def secrets_of(options: BaseModel) -> list[str]:
    return [each.get_secret_value() for _, each in walk(options) if isinstance(each, SecretStr)]


def with_wrong_secrets(options: Given, secrets: list[str]) -> Given:
    """Being refused is what makes most plugins quote a credential."""
    changed: Given = with_texts(
        options, lambda text: WRONG if os.path.expandvars(text) in secrets else text
    )
    return changed


@contextmanager
def noting_errors(messages: list[str]) -> Iterator[None]:
    """Keeps what a user would be shown of an error in the block."""
    try:
        yield
    except StarloomError as error:
        messages.append(error.message)
    except Exception as error:
        messages.append("".join(traceback.format_exception(error)))


def refuse_leaks(secrets: list[str], places: Mapping[str, Iterable[object]]) -> None:
    """The failure names the place, but does not quote it: the secret may be a real one."""
    telling = [secret for secret in (*secrets, WRONG) if len(secret) >= _SHORTEST]
    spellings = [spelling for secret in telling for spelling in _spellings(secret)]
    for place, things in places.items():
        text = "\n".join(map(str, things))
        assert not any(spelling in text for spelling in spellings), (
            f"A secret shows in {place}. Call `get_secret_value()` only to send it to the "
            "service, and do not pass on a URL, a header or a reply that may quote it."
        )


def _spellings(secret: str) -> Iterator[str]:
    yield from (secret, quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1])
    # In Base64, as in a Basic header, its spelling depends on how many bytes come before it.
    for start in range(3):
        rest = secret.encode()[start:]
        if len(rest) >= _SHORTEST:
            yield b64encode(rest[: len(rest) // 3 * 3]).decode()
