"""Looks for values in free text, such as a message."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from starloom.run.guards import MASK

_TOKEN = re.compile(r"\w+")


class Words:
    """A value counts in any letter case, and only as a whole: `Ann` is not in `Anna`."""

    def __init__(self, values: Iterable[str]) -> None:
        self._by_start: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for tokens in (tuple(map(str.lower, _TOKEN.findall(each))) for each in values):
            if tokens:
                self._by_start[tokens[0]].add(tokens)

    def occur_in(self, text: str) -> bool:
        return any(self._spans(text))

    def masked(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in self._spans(text):
            pieces += [text[done:start], MASK] if start >= done else []
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        found = list(_TOKEN.finditer(text))
        tokens = [each[0].lower() for each in found]
        for at, token in enumerate(tokens):
            for value in self._by_start.get(token, ()):
                if tuple(tokens[at : at + len(value)]) == value:
                    yield found[at].start(), found[at + len(value) - 1].end()
