"""Reads the pages of a REST table, and accepts an end only if the responses agree with it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from starloom import ReadRequest, SourceError
from starloom_rest import addresses, paths
from starloom_rest.client import Call, Client
from starloom_rest.completeness import BY_POSITION, RowCounter
from starloom_rest.envelope import Signal
from starloom_rest.loops import LoopDetector
from starloom_rest.page import Page, PageFormat, ignore_hint
from starloom_rest.paging import Paging
from starloom_rest.paths import MISSING
from starloom_rest.response import RequestRefused

_PAST_THE_END = (400, 404, 416, 422)
_EMPTY_PAGES_WITH_LINKS = 3
"""Some APIs always link to a next page, so links are followed through only so many empty ones."""


def read_records(
    client: Client,
    page_format: PageFormat,
    request: ReadRequest,
    call: Call,
    cursor: tuple[str, str] | None,
) -> Iterator[Any]:
    """Yield a table's records. `cursor` is the name and the value of the cursor's parameter."""
    endpoint = _Endpoint(client, page_format, call, cursor)
    paging = page_format.paging
    if paging is None:
        yield from _only_page(endpoint).records
    elif paging.is_numbered:
        yield from _NumberedPaginator(endpoint, paging, request).records()
    else:
        yield from _LinkedPaginator(endpoint, paging, request).records()


class _Endpoint:
    """Fetches and parses the pages of one table."""

    def __init__(
        self, client: Client, page_format: PageFormat, call: Call, cursor: tuple[str, str] | None
    ) -> None:
        self.client, self.format = client, page_format
        self.call = _with_param(call, *cursor) if cursor else call
        self._call_without_cursor = call if cursor else None

    def fetch(self, call: Call) -> Page:
        return Page.parse(self.client.fetch(call), self.format)

    def total_ignores_cursor(self, first: Page) -> bool:
        """Return True if, without the cursor, the first page has other rows but the same total."""
        call, paging = self._call_without_cursor, self.format.paging
        if call is None:
            return False
        if paging:
            call = _with_param(call, paging.size_param, paging.size)
            call = _with_param(call, paging.parameter, paging.first)
        try:
            whole = self.fetch(call)
        except RequestRefused:
            return False
        return whole.signals.total == first.signals.total and whole.records != first.records


def _only_page(endpoint: _Endpoint) -> Page:
    """Fetch a table that has no `paging`, and fail if the response shows that it needs some."""
    page = endpoint.fetch(endpoint.call)
    path, inner = page.unwrap(endpoint.format) or (None, page)
    found = _signals_of_more(inner)
    if found == [page.signals.total] and endpoint.total_ignores_cursor(page):
        return page
    if found:
        records = f", and `records: {path}`" if path else ""
        raise SourceError(
            f"Only one page was read, but {found[0]} shows that there are more. "
            f"Set `paging`{records}. {ignore_hint(*(signal.name for signal in found))}",
            at=("paging",),
        )
    return page


class _Paginator(ABC):
    """The checks that all types of paging share.

    In the subclasses, `promised` is the signal by which the previous page said that more follow.
    """

    def __init__(self, endpoint: _Endpoint, paging: Paging, request: ReadRequest) -> None:
        self._endpoint, self._paging, self._request = endpoint, paging, request
        self._counter = RowCounter(request.key, _advice_on_total)

    def records(self) -> Iterator[Any]:
        call = _with_param(self._endpoint.call, self._paging.size_param, self._paging.size)
        first = None
        for page in self._pages(call):
            first = first or page
            yield from page.records
        if first and self._counter.is_short and self._endpoint.total_ignores_cursor(first):
            self._counter.forget_totals()
        self._counter.check()

    @abstractmethod
    def _pages(self, first: Call) -> Iterator[Page]: ...

    def _count(self, page: Page, call: Call, is_by_position: bool) -> None:
        total, paging = page.signals.total, self._paging
        is_first = page.records and not self._counter.rows
        if paging.total and is_first and not total and not paging.starts_midway:
            raise SourceError(
                f"The first page has no number at '{paging.total}'. Correct `total`.",
                at=("paging", "total"),
            )
        self._counter.add(
            page.records, total, lambda: self._endpoint.fetch(call).records, is_by_position
        )

    def _find_next(self, page: Page, is_first: bool) -> Any:
        """Return the value at `next`, or MISSING.

        A last page often lacks it. If the first page lacks it, `next` may be misspelt instead.
        """
        paging = self._paging
        found = page.find(paging.next) if paging.next else _next_in_headers(page)
        if found is not MISSING or not is_first:
            return found
        problem = "The first page has no " + (f"'{paging.next}'" if paging.next else "next link")
        if signals := _signals_of_more(page):
            raise SourceError(
                f"{problem}, but {signals[0]} shows that there are more pages. Correct `next`.",
                at=("paging", "next"),
            )
        may_be_full = len(page.records) >= (paging.size or 1) and (paging.size or paging.next)
        if may_be_full and not (page.signals.more or self._counter.is_reached):
            self._request.warn(f"{problem}, so it was taken for the only one. Check `next`.")
        return MISSING

    def _check_empty_page(self, page: Page, promised: Signal | None, may_end: bool) -> None:
        """Check a page that has no rows, and does not say that it is the last."""
        if self._counter.is_reached:
            return
        if promised:
            raise SourceError(
                f"{page.response} without rows, though {promised} on the page before showed that "
                "there are more. Run again."
            )
        if not may_end:
            self._require_list(page, "and nothing says that the page before was the last")

    def _check_middle_page(self, page: Page) -> None:
        """Check a page that is not the last. Without a total, its lost rows would go unnoticed."""
        if not page.signals.total:
            self._require_list(page, "though it is not the last page")

    def _require_list(self, page: Page, why: str) -> None:
        page_format = self._endpoint.format
        name = page_format.records or "null"
        if not page.has_list and name not in page_format.ignore_fields:
            raise SourceError(
                f"{page.response} without a list of records, {why}. Run again. {ignore_hint(name)}"
            )


class _NumberedPaginator(_Paginator):
    """Pages by `page` or `offset`.

    A short page is not taken for the last, because the server may cap the size of a page.
    """

    def _pages(self, first: Call) -> Iterator[Page]:
        paging = self._paging
        param, position = paging.parameter, int(paging.first or 0)
        advice = f"Does the API know the parameter '{param}'? See `param` and `next` in `paging`."
        loops = LoopDetector(advice, paging.max_pages)
        previous: Page | None = None
        promised: Signal | None = None
        largest, was_short = 0, False
        while True:
            loops.before(position)
            call = _with_param(first, param, position)
            has_all_rows = not promised and self._counter.is_reached
            may_end = has_all_rows or (was_short and not promised)
            try:
                page = self._endpoint.fetch(call)
            except RequestRefused as refusal:
                if may_end and refusal.status in (_PAST_THE_END if has_all_rows else (404,)):
                    return
                if refusal.status == 404 and largest and not promised:
                    refusal.message += " If that is how its pages end, set `next` in `paging`."
                raise
            if has_all_rows and previous and was_short and page.records == previous.records:
                return  # Some APIs answer a number past the end with the last page.
            if previous is None:
                self._check_start(page, position)
            loops.after(page.records)
            self._count(page, call, is_by_position=True)
            yield page

            count = len(page.records)
            more = self._more(page, loops.pages)
            if more is None and previous and not count:
                self._check_empty_page(page, promised, may_end or page.response.status == 204)
            if not self._continues(page, more, loops):
                return
            self._check_middle_page(page)
            previous, promised = page, more
            was_short = count < (largest or paging.size or 0)
            largest = max(largest, count)
            position += count if paging.type == "offset" else 1

    def _check_start(self, first: Page, position: int) -> None:
        if first.signals.earlier and self._paging.start is None and position:
            raise SourceError(
                f"{first.signals.earlier} says that page 1 is not the first. Set `start: 0` in "
                "`paging`, or `start: 1` to leave out the page before.",
                at=("paging",),
            )

    def _more(self, page: Page, number: int) -> Signal | None:
        """Return what the page says about whether another follows, if it says anything."""
        paging, signals = self._paging, page.signals
        if paging.next:
            found = self._find_next(page, is_first=number == 1)
            if found is not MISSING:
                return Signal(paging.next, bool(found) and found != "0")
        if signals.more and paging.type == "page" and signals.more.name.lower() == "truncated":
            raise SourceError(
                f"Page {number:,} is truncated, so the next page would skip rows. Ask for "
                "smaller pages, or page by `offset`.",
                at=("paging",),
            )
        if signals.more:
            return signals.more
        if signals.pages and number < signals.pages.value:
            return Signal(signals.pages.name, True)
        return Signal(paging.next, False) if paging.next and page.records else None

    def _continues(self, page: Page, more: Signal | None, loops: LoopDetector) -> bool:
        """Return True if the next page must be fetched."""
        if more and not more.value:
            return False
        if page.records:
            return True
        if self._paging.type == "page":
            may_skip = not self._counter.is_reached and loops.empty_pages < _EMPTY_PAGES_WITH_LINKS
            return bool(more or (page.signals.next and may_skip))
        if more:  # An empty page does not advance the offset.
            raise SourceError(
                f"Page {loops.pages:,} is empty, but {more} shows that there are more rows. "
                "Run again, or page by `link` or `token`."
            )
        return False


class _LinkedPaginator(_Paginator):
    """Pages by `link` or `token`: each page names the next."""

    def _pages(self, first: Call) -> Iterator[Page]:
        paging = self._paging
        loops = LoopDetector("Check `param` and `next` in `paging`.", paging.max_pages)
        call = _with_param(first, paging.param, paging.first)
        promised: Signal | None = None
        is_by_position = False
        while True:
            loops.before((call.url, call.body, call.headers))
            page = self._endpoint.fetch(call)
            loops.after(page.records)
            self._count(page, call, is_by_position)
            yield page

            more = page.signals.more
            if (more and not more.value) or self._is_past_total(page):
                return
            following = self._find_next(page, is_first=loops.pages == 1)
            if following is MISSING or following is None or following is False or following == "":
                self._check_last_page(page, loops.pages)
                if following is MISSING and loops.pages > 1 and not page.records:
                    self._check_empty_page(page, promised, may_end=False)
                return
            call, is_by_position = self._next_call(first, call, page, following)
            self._check_middle_page(page)
            promised = more

    def _next_call(self, first: Call, call: Call, page: Page, following: Any) -> tuple[Call, bool]:
        """Return the call for the next page, and whether it names that page by its position."""
        paging = self._paging
        if isinstance(following, dict | list | bool):
            raise SourceError(
                f"'{paging.next}' in the answer is not a {paging.type}. Correct `next`.",
                at=("paging", "next"),
            )
        if paging.type == "link":
            call = self._endpoint.client.follow(call, page.response, str(following))
            return call, bool(BY_POSITION.search(call.url))
        is_link = not paging.next and following == page.response.next_link
        token = _token_in(following, paging) if is_link else following
        call = _with_token(first, paging.param or "", token, page)
        return call, bool(BY_POSITION.search(f"{paging.param}={token}"))

    def _is_past_total(self, page: Page) -> bool:
        """A total of 0 does not count here, because it may be the empty page's own row count."""
        total = page.signals.total
        return bool(total and not page.records and 0 < total.value == self._counter.rows)

    def _check_last_page(self, page: Page, number: int) -> None:
        signal, pages = page.signals.more, page.signals.pages
        if not signal and pages and number < pages.value:
            signal = pages
        if signal:
            raise SourceError(
                f"Page {number:,} has no next {self._paging.type}, but {signal} shows that there "
                "are more pages. Run again, or correct `next`.",
                at=("paging", "next"),
            )


def _signals_of_more(first: Page) -> list[Signal]:
    """Return the signals by which a first page shows that it is not the only one."""
    signals, count = first.signals, len(first.records)
    found = []
    if signals.more and signals.more.value:
        found.append(signals.more)
    if signals.total and signals.total.value > count:
        found.append(signals.total)
    if signals.pages and signals.pages.value > 1:
        found.append(signals.pages)
    # A link alone does not count if a flag or a total says that this page has all the rows.
    says_complete = (
        signals.more or signals.pages or (signals.total and signals.total.value == count)
    )
    if signals.next and (found or not says_complete):
        found.append(signals.next)
    return found


def _advice_on_total(total: Signal) -> str:
    return (
        "Check `paging`. If the API gives only so many rows, ask for fewer at a time, as with "
        f"`params`. {ignore_hint(total.name)}"
    )


def _next_in_headers(page: Page) -> Any:
    """Return the next link or token from the headers, or MISSING."""
    if page.response.next_link:
        return page.response.next_link
    signal = page.signals.next
    return signal.value if signal and signal.name in page.response.headers else MISSING


def _with_token(first: Call, param: str, token: Any, page: Page) -> Call:
    """An API that sends its token in an X- header named like `param` expects it back there."""
    if param.lower().startswith("x-") and param in page.response.headers:
        return replace(first, headers={param: str(token)})
    return _with_param(first, param, token)


def _with_param(call: Call, name: str | None, value: Any) -> Call:
    """Set a parameter in the body if the body has that path, and otherwise in the query."""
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
