"""One response of a REST API: its records, and what it says about the other pages."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any

from starloom import SourceError
from starloom_rest import envelope, paths
from starloom_rest.envelope import Signal
from starloom_rest.paging import Paging
from starloom_rest.response import Response
from starloom_rest.signals import Signals

_MOST_LISTED = 8


@dataclass(frozen=True)
class PageFormat:
    """The options of the source that say how to read a response."""

    records: str | None
    ignore_fields: list[str]
    paging: Paging | None


@dataclass(frozen=True, repr=False)
class Page:
    response: Response
    body: Any
    records: list[Any]
    signals: Signals
    has_list: bool
    """False if the response has no content, or has null in place of the list."""

    @classmethod
    def parse(cls, response: Response, page_format: PageFormat) -> Page:
        if response.status == 202:
            raise SourceError(f"{response}: it does not have the rows yet. Run again later.")
        path, paging = page_format.records, page_format.paging
        body = None if response.status == 204 else response.json()
        signals = Signals.of(response, body, path, page_format.ignore_fields)
        if signals.error:
            raise _reported_error(response, signals.error)
        found = paths.find(body, path) if path and body is not None else body
        if found is paths.MISSING and path in page_format.ignore_fields and not _lists_in(body):
            found = None
        if isinstance(found, dict) and not paging:
            return cls(response, body, [found], replace(signals, total=None, pages=None), True)
        if found is not None and not isinstance(found, list):
            raise _no_records(response, body, path)
        if paging:
            signals = _apply_paging_options(signals, paging, response, body)
        return cls(response, body, found or [], signals, found is not None)

    def unwrap(self, page_format: PageFormat) -> tuple[str, Page] | None:
        """If the only row is really an envelope, return the path and the page of its rows."""
        for key in envelope.RECORDS_KEYS:
            path = f"{page_format.records}.{key}" if page_format.records else key
            rows = paths.find(self.body, path)
            if isinstance(rows, list):
                signals = Signals.of(self.response, self.body, path, page_format.ignore_fields)
                return path, replace(self, records=rows, signals=signals)
        return None

    def find(self, name: str) -> Any:
        return envelope.find(self.response, self.body, name)


def ignore_hint(*names: str) -> str:
    listed = ", ".join(json.dumps(name) for name in names)
    return f"Only if you are sure that no rows are missing, set `ignore_fields: [{listed}]`."


def _apply_paging_options(
    signals: Signals, paging: Paging, response: Response, body: Any
) -> Signals:
    if paging.total:
        total = envelope.whole_number(envelope.find(response, body, paging.total))
        signals = replace(signals, total=None if total is None else Signal(paging.total, total))
    if paging.starts_midway:
        signals = replace(signals, total=None, pages=None)
    if paging.goes_backwards:
        signals = replace(signals, more=None)
    return signals


def _reported_error(response: Response, error: Signal) -> SourceError:
    text = json.dumps(error.value, default=str, ensure_ascii=False)
    return SourceError(
        f"{response}, but with an error: {error} is {response.mask.excerpt(text.encode())}. "
        f"Correct what it names, or run again later. {ignore_hint(error.name)}"
    )


def _lists_in(body: Any) -> list[str]:
    return [f"'{path}'" for path, value in paths.outline(body) if isinstance(value, list)]


def _no_records(response: Response, body: Any, path: str | None) -> SourceError:
    lists = _lists_in(body)
    keys = [f"'{key}'" for key, _ in paths.outline(body)]
    where = f"'{path}'" if path else "its top"
    message = f"The answer of {response.place} has no list of records at {where}"
    if lists:
        message += f"; it has lists at {response.mask.hide(', '.join(lists[:_MOST_LISTED]))}"
    elif keys:
        message += f"; it has {response.mask.hide(', '.join(keys[:_MOST_LISTED]))}"
    message += ". Set `records` to the list's path."
    if path and not lists and paths.find(body, path) is paths.MISSING:
        message += (
            f' Only if the API leaves out a list that is empty, set `ignore_fields: ["{path}"]`.'
        )
    return SourceError(message, at=("records",))
