"""The records of a table of a REST API, page after page."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from starloom import ReadRequest, SourceError
from starloom_rest import addresses, paths
from starloom_rest.client import Call, Client
from starloom_rest.cursor import spelt
from starloom_rest.loops import LoopWatch
from starloom_rest.paging import Paging
from starloom_rest.paths import MISSING
from starloom_rest.transport import Answer, Refused

if TYPE_CHECKING:
    from starloom_rest.source import RestSource

_SAYS_MORE = re.compile(
    r"(^|\.)(next.?(page)?.?(token|cursor|link|url|href)?|has.?(more|next.?page))$", re.IGNORECASE
)
_MOST_LISTED = 8


@dataclass(frozen=True, repr=False)
class Page:
    answer: Answer
    body: Any
    records: list[Any]

    @property
    def sign_of_more(self) -> str | None:
        """Where the answer seems to say that there is a further page."""
        if self.answer.next_link:
            return "its Link header"
        found = (
            f"'{path}'"
            for path, value in paths.outline(self.body)
            if value and not isinstance(value, dict) and _SAYS_MORE.search(path)
        )
        return next(found, None)


class Pages:
    def __init__(self, source: RestSource, client: Client, request: ReadRequest) -> None:
        self._source, self._client, self._request = source, client, request

    def records(self) -> Iterator[Any]:
        source, cursor = self._source, self._request.cursor
        call = Call(self._client.address(self._request.table or ""), source.verb, source.body)
        if cursor and source.cursor_param and cursor.operator in (">", ">="):
            value = spelt(cursor.values[0], source.cursor_format, source.timezone)
            call = _setting(call, source.cursor_param, value)
        if paging := source.paging:
            call = _setting(call, paging.size_param, paging.size)
            for page in (self._counted if paging.is_counted else self._chained)(call, paging):
                yield from page.records
            return
        page = self._fetch(call)
        if sign := page.sign_of_more:
            self._request.warn(f"Only one page was read, but {sign} tells of more. Set `paging`.")
        yield from page.records

    def _counted(self, call: Call, paging: Paging) -> Iterator[Page]:
        """A short page is not taken for the last: the server may give fewer rows than asked for."""
        param, position = paging.param or paging.type, int(paging.first or 0)
        advice = f"Does the API know the parameter '{param}'? See `param` and `next` in `paging`."
        watch, fullest, was_short = LoopWatch(advice, paging.max_pages), 0, False
        while True:
            watch.before(position)
            try:
                page = self._fetch(_setting(call, param, position))
            except Refused as refusal:
                if refusal.status == 404 and was_short and not paging.next:
                    return
                if refusal.status == 404 and fullest:
                    refusal.message += " If that is how its pages end, set `next` in `paging`."
                raise
            watch.after(page.records)
            yield page
            count = len(page.records)
            if not (self._next(page, paging, watch.pages == 1) if paging.next else count):
                return
            if not count and paging.type == "offset":
                raise SourceError(f"Page {watch.pages:,} is empty, but `next` tells of more rows.")
            was_short, fullest = count < (fullest or paging.size or 0), max(fullest, count)
            position += count if paging.type == "offset" else 1

    def _chained(self, first: Call, paging: Paging) -> Iterator[Page]:
        watch = LoopWatch("Check `param` and `next` in `paging`.", paging.max_pages)
        call = _setting(first, paging.param, paging.first)
        while True:
            watch.before((call.url, call.body))
            page = self._fetch(call)
            watch.after(page.records)
            yield page
            following = self._next(page, paging, watch.pages == 1)
            if following is None or following is False or following == "":
                return
            if isinstance(following, dict | list | bool):
                raise SourceError(
                    f"'{paging.next}' in the answer is not a {paging.type}. Correct `next`.",
                    at=("paging", "next"),
                )
            if paging.type == "link":
                call = self._client.follow(call, page.answer, str(following))
            else:
                token = following if paging.next else _token_in(following, paging)
                call = _setting(first, paging.param, token)

    def _next(self, page: Page, paging: Paging, is_first: bool) -> Any:
        """A last page often lacks it. When the first does, the path may as well be misspelt."""
        found = paths.find(page.body, paging.next) if paging.next else page.answer.next_link
        if found is not (MISSING if paging.next else None):
            return found
        lack = "The first page has no " + (f"'{paging.next}'" if paging.next else "next link")
        if is_first and (sign := page.sign_of_more):
            raise SourceError(
                f"{lack}, but {sign} tells of more pages. Correct `next`.", at=("paging", "next")
            )
        may_be_full = len(page.records) >= (paging.size or 1) and (paging.size or paging.next)
        if is_first and may_be_full:
            self._request.warn(f"{lack}, so it was taken for the only one. Check `next`.")
        return None

    def _fetch(self, call: Call) -> Page:
        answer, path = self._client.fetch(call), self._source.records
        if answer.status == 204:
            return Page(answer, None, [])
        body = answer.json()
        found = paths.find(body, path) if path else body
        if found is None or isinstance(found, list):
            return Page(answer, body, found or [])
        if isinstance(found, dict) and not self._source.paging:
            return Page(answer, body if path else None, [found])
        lists = [f"'{path}'" for path, value in paths.outline(body) if isinstance(value, list)]
        keys = [f"'{path}'" for path, _ in paths.outline(body)]
        has = (
            f"lists at {', '.join(lists[:_MOST_LISTED])}"
            if lists
            else ", ".join(keys[:_MOST_LISTED])
        )
        raise SourceError(
            f"The answer of {answer.place} has no list of records at "
            + (f"'{path}'" if path else "its top")
            + (f"; it has {answer.mask.hide(has)}" if has else "")
            + ". Set `records` to the list's path.",
            at=("records",),
        )


def _setting(call: Call, name: str | None, value: Any) -> Call:
    """A parameter goes into the body if that has a place for it, and else into the query."""
    if name is None or value is None:
        return call
    body = paths.replaced(call.body, name, value if isinstance(value, int) else str(value))
    if body is not MISSING:
        return replace(call, body=body)
    return replace(call, url=addresses.with_query(call.url, [(name, str(value))]))


def _token_in(link: str, paging: Paging) -> str:
    query = dict(addresses.query_of("?" + link.partition("?")[2]))
    if paging.param not in query:
        raise SourceError(
            f"The Link header has no parameter '{paging.param}'. Set `next`, or page by `link`.",
            at=("paging", "param"),
        )
    return query[paging.param]
