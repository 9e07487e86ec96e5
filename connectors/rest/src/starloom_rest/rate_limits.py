"""Whether an answer is a rate limit, and how long it asks to wait."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import format_datetime
from typing import TYPE_CHECKING

from starloom import Pace

if TYPE_CHECKING:
    from starloom_rest.transport import Answer

_HEADER = re.compile(r"(?:x-)?rate-?limit-(remaining|reset)", re.IGNORECASE)
_IN_WORDS = re.compile(rb"exceeded.{0,30}rate.?limit|rate.?limit.{0,30}exceeded", re.IGNORECASE)
_GRAPHQL_CODES = ("THROTTLED", "RATE_LIMITED")
_LONGEST_REFUSAL = 10_000
_FIRST_TIMESTAMP = 10**9
"""A smaller number is a count of seconds to wait, and no Unix time."""
_AFTER_FORBIDDEN = 60
"""GitHub asks for a minute where it names no time."""


def is_limited(answer: Answer) -> bool:
    if answer.status == 403:
        is_spent = _quota(answer.headers).get("remaining") == "0"
        says_so = _IN_WORDS.search(answer.content[:_LONGEST_REFUSAL])
        return bool(is_spent or says_so or "Retry-After" in answer.headers)
    return answer.status == 429 or (answer.status == 200 and _is_throttled_query(answer.content))


def asked_wait(answer: Answer) -> float | None:
    """For an answer that is a rate limit. None if it does not say."""
    wait = Pace.asked_wait(answer.headers)
    if wait is None:
        wait = until_reset(answer.headers, remaining="0")
    return _AFTER_FORBIDDEN if wait is None and answer.status == 403 else wait


def until_reset(headers: Mapping[str, str], remaining: str | None = None) -> float | None:
    """The seconds until a quota that is used up is renewed. `remaining` is assumed if not given."""
    quota = _quota(headers)
    if quota.get("remaining", remaining) != "0":
        return None
    reset = quota.get("reset", "")
    with suppress(ValueError, OverflowError, OSError):
        if not reset.replace(".", "", 1).isdecimal():
            moment = datetime.fromisoformat(reset)
        elif (number := float(reset)) < _FIRST_TIMESTAMP:
            return number
        else:
            is_in_ms = number >= _FIRST_TIMESTAMP * 1000
            moment = datetime.fromtimestamp(number / 1000 if is_in_ms else number, UTC)
        reset = format_datetime(moment)
    return Pace.asked_wait({"Retry-After": reset, "Date": headers.get("Date", "")})


def _quota(headers: Mapping[str, str]) -> dict[str, str]:
    """`remaining` and `reset`, from headers of their own or from the one named RateLimit."""
    if spent := re.search(r"\b(?:r|remaining)=0\W+(?:t|reset)=(\d+)", headers.get("RateLimit", "")):
        return {"remaining": "0", "reset": spent[1]}
    matches = ((_HEADER.fullmatch(name), value) for name, value in headers.items())
    return {match[1].lower(): value.strip() for match, value in matches if match}


def _is_throttled_query(content: bytes) -> bool:
    """A GraphQL service refuses with status 200, and a code in `errors`."""
    if len(content) > _LONGEST_REFUSAL or b'"errors"' not in content:
        return False
    with suppress(ValueError, RecursionError):
        match json.loads(content):
            case {"errors": [{"extensions": {"code": code}} | {"type": code}, *_]} as body:
                return code in _GRAPHQL_CODES and not body.keys() - {"errors", "data", "extensions"}
    return False
