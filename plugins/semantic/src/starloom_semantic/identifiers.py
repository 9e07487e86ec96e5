"""Makes names of lower-case letters, digits and `_`, for formats that allow no others."""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections.abc import Iterable

# Cube and MetricFlow join a table's identifier to a member's, and PostgreSQL keeps only 63
# characters of the result.
TABLE_LENGTH, MEMBER_LENGTH = 24, 37

_SIGNS = str.maketrans({"%": " percent ", "'": "", "’": ""})


class Identifiers:
    """Makes identifiers, and never gives the same one twice."""

    def __init__(self, reserved: Iterable[str] = (), length: int = MEMBER_LENGTH) -> None:
        self._reserved, self._length = frozenset(reserved), length
        self._taken: set[str] = set()

    def new(self, name: str, kind: str) -> str:
        """Make an identifier. `kind` is added to a name that is reserved or otherwise invalid.

        If letters are lost, a checksum is appended. Unlike a serial number, it stays the same when
        other names are added or removed.
        """
        decomposed = unicodedata.normalize("NFKD", name.casefold().translate(_SIGNS))
        letters = "".join(each for each in decomposed if not unicodedata.combining(each))
        word = "_".join(re.findall("[a-z0-9]+", letters))
        if not word[:1].isalpha():
            word = f"{kind}_{word}".rstrip("_")
        if len(word) < 2 or word in self._reserved:
            word = f"{word}_{kind}"
        is_whole = all(each.isascii() for each in letters if each.isalnum())
        found = word if is_whole and len(word) <= self._length else None
        checksum = 0
        while not found or found in self._taken or found in self._reserved:
            checksum = zlib.crc32(name.encode(), checksum + 1)
            found = f"{word[: self._length - 5].rstrip('_')}_{checksum & 0xFFFF:04x}"
        self._taken.add(found)
        return found
