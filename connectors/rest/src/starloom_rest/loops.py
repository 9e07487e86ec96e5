"""Detects paging that would never end."""

from __future__ import annotations

from hashlib import blake2b
from typing import Any

from starloom import SourceError

MOST_EMPTY_PAGES = 1000


class LoopDetector:
    def __init__(self, advice: str, max_pages: int | None = None) -> None:
        self.pages = 0
        self._advice, self._max_pages = advice, max_pages
        self._seen: dict[bytes, int] = {}
        self.empty_pages = 0

    def before(self, position: object) -> None:
        """Call this before each request, with the number, token or link of the page."""
        if self.pages == self._max_pages:
            raise SourceError(
                f"It has not ended after {self.pages:,} pages. Raise `max_pages` if that is right.",
                at=("paging", "max_pages"),
            )
        self.pages += 1
        if earlier := self._earlier(("position", position)):
            raise self._loop(f"page {self.pages - 1:,} leads back to page {earlier:,}")

    def after(self, records: list[Any]) -> None:
        self.empty_pages = 0 if records else self.empty_pages + 1
        if self.empty_pages >= MOST_EMPTY_PAGES:
            raise self._loop(f"{MOST_EMPTY_PAGES:,} pages in a row are empty")
        if records and (earlier := self._earlier(records)):
            raise self._loop(f"page {self.pages:,} has the same rows as page {earlier:,}")

    def _earlier(self, value: object) -> int | None:
        digest = blake2b(repr(value).encode(), digest_size=16).digest()
        first = self._seen.setdefault(digest, self.pages)
        return first if first < self.pages else None

    def _loop(self, problem: str) -> SourceError:
        return SourceError(f"The paging is in a loop: {problem}. {self._advice}")
