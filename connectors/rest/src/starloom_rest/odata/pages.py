"""The entities of a set, page after page, checked against the service's own count."""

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
from starloom_rest.loops import LoopWatch
from starloom_rest.signs import Sign, whole_number
from starloom_rest.tally import BY_POSITION, Tally
from starloom_rest.transport import Answer, Refused

_COUNTING = {4: ("$count", "true", "false"), 2: ("$inlinecount", "allpages", "none")}
"""For each version, the option that asks for a count, and how it is turned on and off."""
_UNSUPPORTED = (400, 414, 501)


@dataclass(frozen=True, repr=False)
class _Page:
    entities: list[Any]
    count: Sign | None = None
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
        call, answer = self._first(whole, options, {option: on} if asks else {})
        advice = (
            "Run again. Only if the service counts rows that it does not give, set "
            f"`params: {{{option}: {off}}}`."
        )
        tally = Tally(self._request.key, lambda _: advice)
        watch = LoopWatch("That is a fault of the service.")
        watch.before(call.url)
        while True:
            page = self._page(answer)
            watch.after(page.entities)
            count, again = None if is_slice else page.count, partial(self._again, call)
            tally.add(page.entities, count, again, bool(BY_POSITION.search(call.url)))
            yield from page.entities
            if not page.link:
                break
            call = self._client.follow(call, answer, page.link)
            watch.before(call.url)
            answer = self._client.fetch(call)
        if answer.status == 204 and watch.pages > 1 and not tally.is_reached:
            raise SourceError(f"{answer}, though the page before led there. Run again.")
        tally.check()

    def _first(
        self, whole: Call, options: dict[str, str], counting: dict[str, str]
    ) -> tuple[Call, Answer]:
        """Services refuse to count, or to filter by some properties, and do not always say so."""
        wishes = [options | counting, options, counting, {}]
        calls = {addresses.with_query(whole.url, wish.items()): wish for wish in wishes}
        status = None
        for url, wish in calls.items():
            call = replace(whole, url=url)
            try:
                answer = self._client.fetch(call)
            except Refused as refusal:
                if not wish or refusal.status not in _UNSUPPORTED:
                    raise
                status = refusal.status
                continue
            if not options.keys() <= wish.keys():
                self._request.warn(
                    f"The service refused {' and '.join(options)} with status {status}, so the "
                    "whole table was read."
                )
            break
        return call, answer

    def _again(self, call: Call) -> list[Any]:
        return self._page(self._client.fetch(call)).entities

    def _page(self, answer: Answer) -> _Page:
        if answer.status == 204:
            return _Page([])
        body = answer.json()
        if isinstance(body, dict) and body.get("error"):
            said = answer.mask.excerpt(str(body["error"]).encode())
            raise SourceError(
                f"{answer.place} broke off its list of entities with an error: {said}"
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
                raise SourceError(f"{answer.place} did not answer with a list of entities.")
        number = whole_number(count.value) if count else None
        return _Page(
            entities,
            Sign(count.name, number) if count and number is not None else None,
            _against_context(str(link.value), body, answer) if link else None,
        )


def _member(body: dict[str, Any], *names: str) -> Sign | None:
    return next((Sign(name, body[name]) for name in names if body.get(name)), None)


def _against_context(link: str, body: dict[str, Any], answer: Answer) -> str:
    """A relative link starts from the context URL, which may be relative to the request's."""
    context = _member(body, "@odata.context", "@context")
    with suppress(ValueError):
        if context and isinstance(context.value, str) and link[0] != "?":
            return urljoin(urljoin(answer.url, context.value), link)
    return link
