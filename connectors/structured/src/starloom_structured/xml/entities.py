"""Refuses entities, which could read other files, expand without end, or be silently left out."""

from __future__ import annotations

import re
from typing import Never
from xml.parsers import expat

from starloom import DataError

_REFERENCE = re.compile(r"&(?!#|(?:amp|lt|gt|quot|apos);)([^;]+);")


class EntityGuard:
    """Checks each block before the real parser gets it. Without a DTD it stops at the first
    element, as the real parser then refuses entities itself."""

    def __init__(self) -> None:
        self._parser = expat.ParserCreate()
        self._parser.EntityDeclHandler = lambda name, *_: _refuse(name)
        self._parser.StartDoctypeDeclHandler = self._doctype
        self._parser.DefaultHandler = self._markup
        self._parser.CharacterDataHandler = lambda text: None
        self._has_doctype = self._is_done = False

    def feed(self, block: bytes) -> None:
        if not self._is_done:
            self._parser.Parse(block)

    def _doctype(self, *_: object) -> None:
        self._has_doctype = True

    def _markup(self, text: str) -> None:
        """Refuse a reference in an attribute. If the DTD is external, expat would silently
        drop it."""
        if text.startswith(("<!", "<?")) or not text.startswith(("<", "&")):
            return
        self._is_done = not self._has_doctype
        if "&" in text and (reference := _REFERENCE.search(text)):
            _refuse(reference[1])


def _refuse(name: str) -> Never:
    raise DataError(
        f"It has the entity '{name}', and entities are never resolved. Export it without them; "
        "characters may be written as numbers, such as &#233;."
    )
