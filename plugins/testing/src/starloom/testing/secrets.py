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
    """Replace each secret by a wrong one. A plugin tends to quote a secret when it is refused."""
    changed: Given = with_texts(
        options, lambda text: WRONG if os.path.expandvars(text) in secrets else text
    )
    return changed


@contextmanager
def collecting_errors(messages: list[str]) -> Iterator[None]:
    """Catch any error in the block, and add what a user would see of it to `messages`."""
    try:
        yield
    except StarloomError as error:
        messages.append(error.message)
    except Exception as error:
        messages.append("".join(traceback.format_exception(error)))


def assert_no_leak(secrets: list[str], places: Mapping[str, Iterable[object]]) -> None:
    """Fail if a secret is in one of the places. It may be a real one, so it is not quoted."""
    telling = [secret for secret in (*secrets, WRONG) if len(secret) >= _SHORTEST]
    spellings = [spelling for secret in telling for spelling in _encodings(secret)]
    for place, things in places.items():
        text = "\n".join(map(str, things))
        assert not any(spelling in text for spelling in spellings), (
            f"A secret shows in {place}. Call `get_secret_value()` only to send it to the "
            "service, and do not pass on a URL, a header or a reply that may quote it."
        )


def _encodings(secret: str) -> Iterator[str]:
    yield from (secret, quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1])
    # A secret's Base64 form, as in a Basic header, depends on how many bytes come before it.
    for start in range(3):
        rest = secret.encode()[start:]
        if len(rest) >= _SHORTEST:
            yield b64encode(rest[: len(rest) // 3 * 3]).decode()
