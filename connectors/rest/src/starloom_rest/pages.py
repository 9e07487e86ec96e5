"""The records of a table of a REST API, page after page, to an end that the answers bear out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from starloom import ReadRequest, SourceError
from starloom_rest import addresses, paths
from starloom_rest.client import Call, Client
from starloom_rest.cursor import spelt
from starloom_rest.loops import LoopWatch
from starloom_rest.page import Page, if_harmless
from starloom_rest.paging import Paging
from starloom_rest.paths import MISSING
from starloom_rest.signs import Sign
from starloom_rest.tally import BY_POSITION, Tally
from starloom_rest.transport import Refused

if TYPE_CHECKING:
    from starloom_rest.source import RestSource

_PAST_THE_END = (400, 404, 416, 422)
_EMPTY_PAGES_WITH_LINKS = 3
"""Some APIs link to a next page for ever, so a link alone leads through only so many."""


class Pages:
    def __init__(self, source: RestSource, client: Client, request: ReadRequest) -> None:
        self._source, self._client, self._request = source, client, request
        self._tally = Tally(request.key, _advice_on_total)
        self._without_cursor: Call | None = None

    def records(self) -> Iterator[Any]:
        source, cursor = self._source, self._request.cursor
        call = Call(self._client.address(self._request.table or ""), source.verb, source.body)
        if cursor and source.cursor_param and cursor.operator in (">", ">="):
            value = spelt(cursor.values[0], source.cursor_format, source.timezone)
            self._without_cursor, call = call, _setting(call, source.cursor_param, value)
        if not (paging := source.paging):
            yield from self._only(call).records
            return
        call = _setting(call, paging.size_param, paging.size)
        first = None
        for page in (self._counted if paging.is_counted else self._chained)(call, paging):
            first = first or page
            yield from page.records
        if first and self._tally.is_short and self._total_ignores_cursor(first):
            self._tally.forget_totals()
        self._tally.check()

    def _only(self, call: Call) -> Page:
        page = self._fetch(call)
        path, inner = page.within(self._source) or (None, page)
        found = _signs_of_more(inner)
        if found == [page.signs.total] and self._total_ignores_cursor(page):
            return page
        if found:
            records = f", and `records: {path}`" if path else ""
            raise SourceError(
                f"Only one page was read, but {found[0]} tells of more. Set `paging`{records}. "
                + if_harmless(*found),
                at=("paging",),
            )
        return page

    def _total_ignores_cursor(self, first: Page) -> bool:
        """Whether the first page has other rows without the cursor, but the same total."""
        if not (call := self._without_cursor):
            return False
        if paging := self._source.paging:
            call = _setting(call, paging.size_param, paging.size)
            call = _setting(call, paging.parameter, paging.first)
        try:
            whole = self._fetch(call)
        except Refused:
            return False
        return whole.signs.total == first.signs.total and whole.records != first.records

    def _counted(self, first: Call, paging: Paging) -> Iterator[Page]:
        """A short page is not taken for the last: the server may give fewer rows than asked for."""
        param, position = paging.parameter, int(paging.first or 0)
        advice = f"Does the API know the parameter '{param}'? See `param` and `next` in `paging`."
        watch, tally = LoopWatch(advice, paging.max_pages), self._tally
        previous, promise, fullest, was_short = None, None, 0, False
        while True:
            watch.before(position)
            call = _setting(first, param, position)
            is_all = not promise and tally.is_reached
            may_end = is_all or (was_short and not promise)
            try:
                page = self._fetch(call)
            except Refused as refusal:
                if may_end and refusal.status in (_PAST_THE_END if is_all else (404,)):
                    return
                if refusal.status == 404 and fullest and not promise:
                    refusal.message += " If that is how its pages end, set `next` in `paging`."
                raise
            if is_all and previous and was_short and page.records == previous.records:
                return  # Some APIs answer a number past the end with the last page.
            if page.signs.earlier and not previous and paging.start is None and position:
                raise SourceError(
                    f"{page.signs.earlier} says that page 1 is not the first. Set `start: 0` in "
                    "`paging`, or `start: 1` to leave out the page before.",
                    at=("paging",),
                )
            watch.after(page.records)
            self._count(page, call, is_by_position=True)
            yield page
            count, more = len(page.records), self._more(page, paging, watch.pages)
            if more is None and previous and not count:
                self._doubt_end(page, promise, may_end or page.answer.status == 204)
            if not (more.value if more else count or self._links_on(page, watch)):
                return
            if not count and paging.type == "offset":
                raise SourceError(
                    f"Page {watch.pages:,} is empty, but {more or page.signs.next} tells of more "
                    "rows. Run again, or page by `link` or `token`."
                )
            self._doubt_gap(page)
            previous, promise = page, more
            was_short, fullest = count < (fullest or paging.size or 0), max(fullest, count)
            position += count if paging.type == "offset" else 1

    def _more(self, page: Page, paging: Paging, number: int) -> Sign | None:
        """What a numbered page says on whether another follows."""
        said = page.signs
        if paging.next and (found := self._next(page, paging, number == 1)) is not MISSING:
            return Sign(paging.next, bool(found) and found != "0")
        if said.more and paging.type == "page" and said.more.name.lower() == "truncated":
            raise SourceError(
                f"Page {number:,} is truncated, so the next number would pass over rows. Ask for "
                "smaller pages, or page by `offset`.",
                at=("paging",),
            )
        if said.more:
            return said.more
        if said.pages and number < said.pages.value:
            return Sign(said.pages.name, True)
        return Sign(paging.next, False) if paging.next and page.records else None

    def _links_on(self, page: Page, watch: LoopWatch) -> bool:
        """Whether an empty page that has only a link to go by is worth going past."""
        is_numbered = self._source.paging and self._source.paging.type == "page"
        is_open = not self._tally.is_reached and watch.empty_pages < _EMPTY_PAGES_WITH_LINKS
        return bool(page.signs.next and is_numbered and is_open)

    def _chained(self, first: Call, paging: Paging) -> Iterator[Page]:
        watch = LoopWatch("Check `param` and `next` in `paging`.", paging.max_pages)
        call, promise, is_by_position = _setting(first, paging.param, paging.first), None, False
        while True:
            watch.before((call.url, call.body, call.headers))
            page = self._fetch(call)
            watch.after(page.records)
            self._count(page, call, is_by_position)
            yield page
            more = page.signs.more
            if (more and not more.value) or self._is_past_total(page):
                return
            following = self._next(page, paging, watch.pages == 1)
            if following is MISSING or following is None or following is False or following == "":
                self._refuse_dead_end(page, paging, watch.pages)
                if following is MISSING and watch.pages > 1 and not page.records:
                    self._doubt_end(page, promise, may_end=False)
                return
            if isinstance(following, dict | list | bool):
                raise SourceError(
                    f"'{paging.next}' in the answer is not a {paging.type}. Correct `next`.",
                    at=("paging", "next"),
                )
            if paging.type == "link":
                call = self._client.follow(call, page.answer, str(following))
                is_by_position = bool(BY_POSITION.search(call.url))
            else:
                is_link = not paging.next and following == page.answer.next_link
                token = _token_in(following, paging) if is_link else following
                call = _with_token(first, paging.param or "", token, page)
                is_by_position = bool(BY_POSITION.search(f"{paging.param}={token}"))
            self._doubt_gap(page)
            promise = more

    def _is_past_total(self, page: Page) -> bool:
        """A total of 0 on an empty page may be that page's own count."""
        total = page.signs.total
        return bool(total and not page.records and 0 < total.value == self._tally.rows)

    def _next(self, page: Page, paging: Paging, is_first: bool) -> Any:
        """A last page often lacks it. When the first does, the path may as well be misspelt."""
        found = page.find(paging.next) if paging.next else _in_a_header(page)
        if found is not MISSING or not is_first:
            return found
        lack = "The first page has no " + (f"'{paging.next}'" if paging.next else "next link")
        if signs := _signs_of_more(page):
            raise SourceError(
                f"{lack}, but {signs[0]} tells of more pages. Correct `next`.",
                at=("paging", "next"),
            )
        may_be_full = len(page.records) >= (paging.size or 1) and (paging.size or paging.next)
        if may_be_full and not (page.signs.more or self._tally.is_reached):
            self._request.warn(f"{lack}, so it was taken for the only one. Check `next`.")
        return MISSING

    def _refuse_dead_end(self, page: Page, paging: Paging, number: int) -> None:
        pages = page.signs.pages
        if sign := page.signs.more or (pages if pages and number < pages.value else None):
            raise SourceError(
                f"Page {number:,} has no next {paging.type}, but {sign} tells of more pages. Run "
                "again, or correct `next`.",
                at=("paging", "next"),
            )

    def _doubt_end(self, page: Page, promise: Sign | None, may_end: bool) -> None:
        """For a page without rows that does not say that it is the last."""
        if self._tally.is_reached:
            return
        if promise:
            raise SourceError(
                f"{page.answer} without rows, though {promise} on the page before told of more. "
                "Run again."
            )
        if not may_end:
            self._need_list(page, "and nothing says that the page before was the last")

    def _doubt_gap(self, page: Page) -> None:
        """For a page that leads on. Only a total would tell whether it has left rows out."""
        if not page.signs.total:
            self._need_list(page, "though it is not the last page")

    def _need_list(self, page: Page, why: str) -> None:
        null = Sign(self._source.records or "null", None)
        if not (page.has_list or null.name in self._source.ignore_fields):
            raise SourceError(
                f"{page.answer} without a list of records, {why}. Run again. {if_harmless(null)}"
            )

    def _count(self, page: Page, call: Call, is_by_position: bool) -> None:
        total, paging = page.signs.total, self._source.paging
        is_first = page.records and not self._tally.rows
        if paging and paging.total and is_first and not (total or paging.starts_midway):
            raise SourceError(
                f"The first page has no number at '{paging.total}'. Correct `total`.",
                at=("paging", "total"),
            )
        self._tally.add(page.records, total, lambda: self._fetch(call).records, is_by_position)

    def _fetch(self, call: Call) -> Page:
        return Page.of(self._client.fetch(call), self._source)


def _signs_of_more(first: Page) -> list[Sign]:
    """A link alone is outweighed by a flag or a total that says that this page has all rows."""
    said, count = first.signs, len(first.records)
    found = [
        said.more if said.more and said.more.value else None,
        said.total if said.total and said.total.value > count else None,
        said.pages if said.pages and said.pages.value > 1 else None,
    ]
    is_all = said.more or said.pages or (said.total and said.total.value == count)
    if any(found) or not is_all:
        found.append(said.next)
    return [sign for sign in found if sign]


def _advice_on_total(total: Sign) -> str:
    return (
        "Check `paging`. If the API gives only so many rows, ask for fewer at a time, as with "
        f"`params`. {if_harmless(total)}"
    )


def _in_a_header(page: Page) -> Any:
    """The link or token of an API that needs no `next`."""
    sign = page.signs.next
    is_header = sign and sign.name in page.answer.headers
    return page.answer.next_link or (sign.value if sign and is_header else MISSING)


def _with_token(first: Call, param: str, token: Any, page: Page) -> Call:
    """An API that gives its token in an X- header of the parameter's name wants it back there."""
    if param.lower().startswith("x-") and param in page.answer.headers:
        return replace(first, headers={param: str(token)})
    return _setting(first, param, token)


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
