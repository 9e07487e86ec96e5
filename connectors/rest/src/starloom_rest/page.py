"""One answer of a REST API: its records, and what it says of the others."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from starloom import SourceError
from starloom_rest import paths, signs
from starloom_rest.signs import Sign, Signs
from starloom_rest.transport import Answer

if TYPE_CHECKING:
    from starloom_rest.source import RestSource

_MOST_LISTED = 8


@dataclass(frozen=True, repr=False)
class Page:
    answer: Answer
    body: Any
    records: list[Any]
    signs: Signs
    has_list: bool
    """False for null in its place, and for an answer without content."""

    @classmethod
    def of(cls, answer: Answer, source: RestSource) -> Page:
        if answer.status == 202:
            raise SourceError(f"{answer}: it does not have the rows yet. Run again later.")
        body, path = None if answer.status == 204 else answer.json(), source.records
        said = Signs.of(answer, body, path, source.ignore_fields)
        if error := said.error:
            text = json.dumps(error.value, default=str, ensure_ascii=False)
            raise SourceError(
                f"{answer}, but with an error: {error} is {answer.mask.excerpt(text.encode())}. "
                f"Correct what it names, or run again later. {if_harmless(error)}"
            )
        found = paths.find(body, path) if path and body is not None else body
        if found is paths.MISSING and path in source.ignore_fields and not _lists_in(body):
            found = None
        if isinstance(found, dict) and not source.paging:
            return cls(answer, body, [found], replace(said, total=None, pages=None), True)
        if found is not None and not isinstance(found, list):
            raise _no_records(answer, body, path)
        if source.paging and source.paging.total:
            total = signs.whole_number(signs.find(answer, body, source.paging.total))
            said = replace(said, total=None if total is None else Sign(source.paging.total, total))
        if source.paging and source.paging.starts_midway:
            said = replace(said, total=None, pages=None)
        if source.paging and source.paging.goes_backwards:
            said = replace(said, more=None)
        return cls(answer, body, found or [], said, found is not None)

    def within(self, source: RestSource) -> tuple[str, Page] | None:
        """Where the only row is an envelope itself: the path of its rows, and their page."""
        for key in signs.ROWS_OF_AN_ENVELOPE:
            path = f"{source.records}.{key}" if source.records else key
            if isinstance(rows := paths.find(self.body, path), list):
                said = Signs.of(self.answer, self.body, path, source.ignore_fields)
                return path, replace(self, records=rows, signs=said)
        return None

    def find(self, name: str) -> Any:
        return signs.find(self.answer, self.body, name)


def if_harmless(*found: Sign) -> str:
    listed = ", ".join(json.dumps(sign.name) for sign in found)
    return f"Only if no row that you want can be missing, set `ignore_fields: [{listed}]`."


def _lists_in(body: Any) -> list[str]:
    return [f"'{path}'" for path, value in paths.outline(body) if isinstance(value, list)]


def _no_records(answer: Answer, body: Any, path: str | None) -> SourceError:
    lists = _lists_in(body)
    may_be_left_out = path and not lists and paths.find(body, path) is paths.MISSING
    keys = [f"'{path}'" for path, _ in paths.outline(body)]
    has = f"lists at {', '.join(lists[:_MOST_LISTED])}" if lists else ", ".join(keys[:_MOST_LISTED])
    return SourceError(
        f"The answer of {answer.place} has no list of records at "
        + (f"'{path}'" if path else "its top")
        + (f"; it has {answer.mask.hide(has)}" if has else "")
        + ". Set `records` to the list's path."
        + (
            f' Only if the API leaves out a list that is empty, set `ignore_fields: ["{path}"]`.'
            if may_be_left_out
            else ""
        ),
        at=("records",),
    )
