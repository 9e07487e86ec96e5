"""Recognises a response that reports a rate limit, and finds how long it asks to wait."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import format_datetime

from starloom import Pace
from starloom_rest.response import Response

_HEADER = re.compile(r"(?:x-)?rate-?limit-(remaining|reset)", re.IGNORECASE)
_LIMIT_MESSAGE = re.compile(
    rb"exceeded.{0,30}rate.?limit|rate.?limit.{0,30}exceeded", re.IGNORECASE
)
_GRAPHQL_CODES = ("THROTTLED", "RATE_LIMITED")
_LONGEST_REFUSAL = 10_000
_FIRST_TIMESTAMP = 10**9
"""A smaller number is a count of seconds to wait, not a Unix time."""
_AFTER_FORBIDDEN = 60
"""GitHub asks clients to wait a minute if its response names no time."""


def is_limited(response: Response) -> bool:
    if response.status == 403:
        is_spent = _quota(response.headers).get("remaining") == "0"
        says_so = _LIMIT_MESSAGE.search(response.content[:_LONGEST_REFUSAL])
        return bool(is_spent or says_so or "Retry-After" in response.headers)
    return response.status == 429 or (
        response.status == 200 and _is_throttled_query(response.content)
    )


def asked_wait(response: Response) -> float | None:
    """Return the seconds that a rate-limited response asks to wait, or None if it does not say."""
    wait = Pace.asked_wait(response.headers)
    if wait is None:
        wait = until_reset(response.headers, remaining="0")
    return _AFTER_FORBIDDEN if wait is None and response.status == 403 else wait


def until_reset(headers: Mapping[str, str], remaining: str | None = None) -> float | None:
    """Return the seconds until a used-up quota is renewed.

    `remaining` is the value to assume if the headers do not give one.
    """
    quota = _quota(headers)
    if quota.get("remaining", remaining) != "0":
        return None
    reset = quota.get("reset", "")
    with suppress(ValueError, OverflowError, OSError):
        if not reset.replace(".", "", 1).isdecimal():
            moment = datetime.fromisoformat(reset)
        elif float(reset) < _FIRST_TIMESTAMP:
            return float(reset)
        else:
            number = float(reset)
            is_in_ms = number >= _FIRST_TIMESTAMP * 1000
            moment = datetime.fromtimestamp(number / 1000 if is_in_ms else number, UTC)
        reset = format_datetime(moment)
    return Pace.asked_wait({"Retry-After": reset, "Date": headers.get("Date", "")})


def _quota(headers: Mapping[str, str]) -> dict[str, str]:
    """Read `remaining` and `reset` from separate headers, or from the combined RateLimit header."""
    if spent := re.search(r"\b(?:r|remaining)=0\W+(?:t|reset)=(\d+)", headers.get("RateLimit", "")):
        return {"remaining": "0", "reset": spent[1]}
    matches = ((_HEADER.fullmatch(name), value) for name, value in headers.items())
    return {match[1].lower(): value.strip() for match, value in matches if match}


def _is_throttled_query(content: bytes) -> bool:
    """A GraphQL service reports a rate limit with status 200 and a code in `errors`."""
    if len(content) > _LONGEST_REFUSAL or b'"errors"' not in content:
        return False
    with suppress(ValueError, RecursionError):
        match json.loads(content):
            case {"errors": [{"extensions": {"code": code}} | {"type": code}, *_]} as body:
                return code in _GRAPHQL_CODES and not body.keys() - {"errors", "data", "extensions"}
    return False
