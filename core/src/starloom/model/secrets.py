"""Keeps what came from the environment, and passwords, out of all that is shown or stored."""

from __future__ import annotations

import re
from urllib.parse import quote, quote_plus, unquote, urlsplit

# Shorter values, such as 1 or "on", stand in too many texts by chance.
_SHORTEST = 4
_MASK = "***"
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)(?!\$\{)[^\s/]*(@)")


class Secrets:
    def __init__(self) -> None:
        self._shown_as: dict[str, str] = {}

    def add(self, value: str, shown_as: str = _MASK) -> None:
        if len(value) >= _SHORTEST:
            for spelling in (value, quote(value, safe=""), quote_plus(value), repr(value)[1:-1]):
                self._shown_as.setdefault(spelling, shown_as)
        self.add_password_of(value)

    def add_password_of(self, url: str) -> None:
        try:
            password = urlsplit(url).password if "://" in url else None
        except ValueError:
            return
        if password:
            self.add(password)
            self.add(unquote(password))

    def appear_in(self, text: str) -> bool:
        return any(value in text for value in self._shown_as)

    def hide(self, text: str) -> str:
        """`text`, with `${NAME}` in place of each value that came from there."""
        if self._shown_as:
            longest_first = sorted(self._shown_as, key=len, reverse=True)
            pattern = "|".join(map(re.escape, longest_first))
            text = re.sub(pattern, lambda match: self._shown_as[match[0]], text)
        return without_url_passwords(text)


def without_url_passwords(text: str) -> str:
    return _URL_PASSWORD.sub(rf"\1{_MASK}\2", text)
