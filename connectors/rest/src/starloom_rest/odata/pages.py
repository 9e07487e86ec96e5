"""Reads the entities of a set page by page, and checks them against the service's count."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urljoin

from starloom import ReadRequest, SourceError
from starloom_rest import addresses
from starloom_rest.client import Call, Client
from starloom_rest.completeness import BY_POSITION, RowCounter
from starloom_rest.envelope import Signal, whole_number
from starloom_rest.loops import LoopDetector
from starloom_rest.response import RequestRefused, Response

_COUNTING = {4: ("$count", "true", "false"), 2: ("$inlinecount", "allpages", "none")}
"""For each version, the option that asks for a count, and how it is turned on and off."""
_UNSUPPORTED = (400, 414, 501)


@dataclass(frozen=True, repr=False)
class _Page:
    entities: list[Any]
    count: Signal | None = None
    link: str | None = None


class EntityPages:
    def __init__(self, client: Client, request: ReadRequest, version: int) -> None:
        self._client, self._request, self._version = client, request, version

    def entities(self, whole: Call, options: dict[str, str]) -> Iterator[Any]:
        """`options` narrow the read, and are left out if the service refuses them."""
        option, on, off = _COUNTING[self._version]
        own = dict(addresses.query_of(whole.url))
        is_slice = bool(own.keys() & {"$top", "$skip"})
        asks = not (is_slice or option in own or self._request.limit)
        call, response = self._first(whole, options, {option: on} if asks else {})
        advice = (
            "Run again. Only if the service counts rows that it does not give, set "
            f"`params: {{{option}: {off}}}`."
        )
        counter = RowCounter(self._request.key, lambda _: advice)
        loops = LoopDetector("That is a fault of the service.")
        loops.before(call.url)
        while True:
            page = self._page(response)
            loops.after(page.entities)
            count = None if is_slice else page.count
            refetch = partial(self._refetch, call)
            counter.add(page.entities, count, refetch, bool(BY_POSITION.search(call.url)))
            yield from page.entities
            if not page.link:
                break
            call = self._client.follow(call, response, page.link)
            loops.before(call.url)
            response = self._client.fetch(call)
        if response.status == 204 and loops.pages > 1 and not counter.is_reached:
            raise SourceError(f"{response}, though the page before led there. Run again.")
        counter.check()

    def _first(
        self, whole: Call, options: dict[str, str], counting: dict[str, str]
    ) -> tuple[Call, Response]:
        """Fetch the first page, dropping the count and then the options if the service refuses.

        Some services cannot count, or cannot filter by some properties, and their metadata does not
        always say so.
        """
        attempts = [options | counting, options, counting, {}]
        calls = {addresses.with_query(whole.url, attempt.items()): attempt for attempt in attempts}
        status = None
        for url, attempt in calls.items():
            call = replace(whole, url=url)
            try:
                response = self._client.fetch(call)
            except RequestRefused as refusal:
                if not attempt or refusal.status not in _UNSUPPORTED:
                    raise
                status = refusal.status
                continue
            if not options.keys() <= attempt.keys():
                self._request.warn(
                    f"The service refused {' and '.join(options)} with status {status}, so the "
                    "whole table was read."
                )
            break
        return call, response

    def _refetch(self, call: Call) -> list[Any]:
        return self._page(self._client.fetch(call)).entities

    def _page(self, response: Response) -> _Page:
        if response.status == 204:
            return _Page([])
        body = response.json()
        if isinstance(body, dict) and body.get("error"):
            said = response.mask.excerpt(str(body["error"]).encode())
            raise SourceError(
                f"{response.place} broke off its list of entities with an error: {said}"
            )
        match self._version, body:
            case 4, {"value": list(entities)}:
                link = _member(body, "@odata.nextLink", "@nextLink")
                count = _member(body, "@odata.count", "@count")
            case 2, {"d": {"results": list(entities)} as body}:
                link, count = _member(body, "__next"), _member(body, "__count")
            case 2, {"d": list(entities)}:
                link = count = None
            case _:
                raise SourceError(f"{response.place} did not answer with a list of entities.")
        number = whole_number(count.value) if count else None
        return _Page(
            entities,
            Signal(count.name, number) if count and number is not None else None,
            _against_context(str(link.value), body, response) if link else None,
        )


def _member(body: dict[str, Any], *names: str) -> Signal | None:
    return next((Signal(name, body[name]) for name in names if body.get(name)), None)


def _against_context(link: str, body: dict[str, Any], response: Response) -> str:
    """Resolve a relative link against the context URL, which may itself be relative."""
    context = _member(body, "@odata.context", "@context")
    with suppress(ValueError):
        if context and isinstance(context.value, str) and link[0] != "?":
            return urljoin(urljoin(response.url, context.value), link)
    return link
