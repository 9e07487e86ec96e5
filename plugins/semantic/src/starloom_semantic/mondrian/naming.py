"""Makes names that are safe in MDX and in Mondrian's own SQL."""

from __future__ import annotations

import hashlib
import re
from itertools import chain, count

from starloom.names import fold


class Namespace:
    """Gives out names that differ by more than letter case."""

    def __init__(self, *reserved: str) -> None:
        self._taken = set(map(fold, reserved))

    def claim(self, wanted: str) -> str:
        wanted = re.sub(r"[\x00-\x1f]+", " ", wanted).strip()
        choices = chain([wanted], (f"{wanted} {number}" for number in count(2)))
        name = next(each for each in choices if fold(each) not in self._taken)
        self._taken.add(fold(name))
        return name


def bracketed(*names: str) -> str:
    return ".".join("[" + name.replace("]", "]]") + "]" for name in names)


def alias(*parts: str) -> str:
    """Make a short SQL alias without dots, at which Mondrian would split the name."""
    words = re.findall(r"[a-z0-9]+", " ".join(parts).lower())
    return f"{'_'.join(words)[:40]}_{hashlib.sha256(repr(parts).encode()).hexdigest()[:8]}"
