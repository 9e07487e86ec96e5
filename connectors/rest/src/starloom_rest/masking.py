"""Keeps credentials out of what is quoted from a server, which may echo them."""

from __future__ import annotations

import json
import re
from urllib.parse import quote, quote_plus

_SHORTEST = 4
_MOST_QUOTED = 300
_MOST_SEARCHED = 100_000
_ISSUED_TOKEN = re.compile(r"""(\w*token["']?\s*[:=]\s*["']?)[^\s"'&]{8,}""", re.IGNORECASE)


class Mask:
    def __init__(self) -> None:
        self._shown_as: dict[str, str] = {}

    def add(self, value: str, shown_as: str = "***") -> None:
        """A value such as `Bearer abc` also hides `abc`."""
        for text in (value, value.partition(" ")[2]):
            if len(text) >= _SHORTEST:
                escaped = json.dumps(text)[1:-1]
                spellings = [text, quote(text), quote(text, safe=""), quote_plus(text), escaped]
                self._shown_as |= dict.fromkeys([*spellings, escaped.replace("/", r"\/")], shown_as)

    def hide(self, text: str) -> str:
        if self._shown_as:
            pattern = "|".join(map(re.escape, sorted(self._shown_as, key=len, reverse=True)))
            text = re.sub(pattern, lambda match: self._shown_as[match[0]], text)
        return text

    def excerpt(self, content: bytes) -> str:
        """The start of an answer, on one line. It is cut last, or half a secret might stay."""
        text = self.hide(content[:_MOST_SEARCHED].decode(errors="replace"))
        text = _ISSUED_TOKEN.sub(r"\1***", " ".join(text.split())[: 2 * _MOST_QUOTED])
        return "".join(filter(str.isprintable, text[:_MOST_QUOTED]))
