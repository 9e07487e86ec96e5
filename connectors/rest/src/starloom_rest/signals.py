"""Interprets the fields around a page's records: an error, a total, or a sign of more pages.

The patterns match names as `envelope.normalize` writes them, in lower-case letters only.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from starloom_rest import envelope, paths
from starloom_rest.addresses import query_of
from starloom_rest.envelope import Field, Signal
from starloom_rest.response import Response

_ROWS = "(count|results?|records?|items?|rows?|entries|elements|hits|size)"
_TOTAL = re.compile(
    rf"total({_ROWS}(count)?)?|(record|item|result)s?total(count)?|numfound|nbhits|odatacount"
)
_FILTERED = re.compile(rf"{_ROWS}filtered|filtered{_ROWS}|totalfiltered")
"""If a response has such a count, its total includes rows that the request filtered out."""
_COUNT = re.compile(r"((record|item|result|row)s?)?count")
_PAGES = re.compile(r"(total|nb|num|numberof)?pages|(total)?pagecount|lastpage")
_MORE = re.compile(
    rf"(has)?more{_ROWS}?(incollection)?|has(next|more)(pages?)?|nextpage|istruncated"
)
_LAST = re.compile(r"(is)?last(page)?|endofstream")
_ONLY_FOR_MORE = (("done", False), ("truncated", True), ("exceededtransferlimit", True))
"""These values mean that more rows follow, but their opposites do not mean the end."""
_NEXT = re.compile(
    r"(odata)?next(page|records)?(token|cursor|link|ur[li]|href|offset|key|start|marker)?"
    r"|continuation(token)?|cursor|lastevaluatedkey"
)
_FIRST = re.compile(r"(is)?first(page)?")
_EARLIER = re.compile(r"hasprev(ious)?(page)?")
_ECHOED = ("count", "cursor", "offset", "status")
"""These fields mean nothing if they only repeat a parameter of the request."""
_HEADER_PREFIX = re.compile(r"^(x-)?((wp|ms|amz|api|paging|pagination)-)?", re.IGNORECASE)
_RANGE = re.compile(r"(?!bytes)[^/]*/(\d+)")


@dataclass(frozen=True)
class Signals:
    error: Signal | None = None
    more: Signal | None = None
    """A flag, whose value is True if more rows follow and False if this is the last page."""
    next: Signal | None = None
    """The link or the token of the next page."""
    total: Signal | None = None
    """The number of rows on all pages."""
    pages: Signal | None = None
    """The number of pages. It is used only if there is no total."""
    earlier: Signal | None = None
    """A flag that says that this is not the first page."""

    @classmethod
    def of(
        cls, response: Response, body: Any, path: str | None, ignored: Collection[str]
    ) -> Signals:
        records = paths.find(body, path) if path else body
        unwanted = {name.lower() for name in ignored}
        params = {(envelope.normalize(name), value) for name, value in query_of(response.url)}
        fields = []
        for word, signal in (*_header_fields(response), *envelope.fields(body, path, records)):
            is_echo = word in _ECHOED and (word, str(signal.value)) in params
            is_code_beside_records = word == "code" and records and records is not body
            if not (signal.name.lower() in unwanted or is_echo or is_code_beside_records):
                fields.append((word, signal))
        errors = (signal for word, signal in fields if envelope.is_error(word, signal.value))
        links = (signal for word, signal in fields if _is_link(word, signal.value))
        earlier = (signal for word, signal in fields if _is_not_first(word, signal.value))
        total = _total(fields, records)
        return cls(
            error=next(errors, None),
            more=next(_more_flags(fields), None),
            next=next(links, None),
            total=total,
            pages=None if total else _number(fields, _PAGES),
            earlier=next(earlier, None),
        )


def _header_fields(response: Response) -> Iterator[Field]:
    if response.next_link:
        yield "next", Signal("Link", response.next_link)
    if content_range := _RANGE.fullmatch(response.headers.get("Content-Range", "")):
        yield "total", Signal("Content-Range", content_range[1])
    for name, value in response.headers.items():
        word = envelope.normalize(_HEADER_PREFIX.sub("", name))
        if any(pattern.fullmatch(word) for pattern in (_TOTAL, _PAGES, _MORE, _NEXT)):
            yield word, Signal(name, envelope.parse_literal(value))


def _total(fields: list[Field], records: Any) -> Signal | None:
    if total := _number(fields, _FILTERED) or _number(fields, _TOTAL):
        return total
    # A plain `count` may be the page's own row count or size, so it needs more evidence.
    count, named = _number(fields, _COUNT), dict(fields)
    if not count or not isinstance(records, list) or "start" in named:
        return None
    is_last = "next" in named and named["next"].value is None
    return count if count.value != len(records) or (is_last and records) else None


def _number(fields: list[Field], pattern: re.Pattern[str]) -> Signal | None:
    for word, signal in fields:
        if pattern.fullmatch(word):
            number = envelope.whole_number(signal.value)
            if number is not None:
                return Signal(signal.name, number)
    return None


def _more_flags(fields: list[Field]) -> Iterator[Signal]:
    for word, signal in fields:
        flag = signal.value
        if isinstance(flag, str):
            flag = envelope.parse_literal(flag)
        is_flag = isinstance(flag, bool) or (word.startswith("has") and flag in (0, 1))
        if not is_flag:
            continue
        if _MORE.fullmatch(word):
            yield Signal(signal.name, bool(flag))
        elif _LAST.fullmatch(word):
            yield Signal(signal.name, not flag)
        elif (word, flag) in _ONLY_FOR_MORE:
            yield Signal(signal.name, True)


def _is_not_first(word: str, value: Any) -> bool:
    if value is True:
        return bool(_EARLIER.fullmatch(word))
    return value is False and bool(_FIRST.fullmatch(word))


def _is_link(word: str, value: Any) -> bool:
    if word == "offset":  # Airtable calls its token `offset`.
        return isinstance(value, str) and value[:1].isalpha()
    if isinstance(value, dict):
        value = word != "cursor" and any(value.values())
    return bool(_NEXT.fullmatch(word) and value and value not in ("0", -1))
