"""Fingerprints of secrets, which are slow to make so that each guess at a secret is slow too."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from starloom.errors import EnvironmentFailure
from starloom.formats import own_folder
from starloom.plugin.private import PrivateValue

_MOST_KEPT = 2000


class Fingerprints:
    """Makes slow fingerprints, and caches them in `.starloom/private` for later runs."""

    def __init__(self, model_folder: Path) -> None:
        self._model_folder = model_folder
        self._has_new = False

    def of(self, text: str, salt: str = "starloom") -> str:
        key = hashlib.sha256(json.dumps([text, salt]).encode()).hexdigest()[:32]
        if key not in self._known:
            self._known[key] = slow_fingerprint(text, salt)
            self._has_new = True
        return self._known[key]

    def keep(self) -> None:
        """Save the cache. A failure is ignored, as it only costs the next run some time."""
        if self._has_new:
            with suppress(OSError, EnvironmentFailure):
                own_folder(self._model_folder, create=True)
                self._path.parent.mkdir(0o700, exist_ok=True)
                PrivateValue(self._path).write(dict(list(self._known.items())[-_MOST_KEPT:]))

    @property
    def _path(self) -> Path:
        return own_folder(self._model_folder) / "private" / "fingerprints"

    @cached_property
    def _known(self) -> dict[str, str]:
        with suppress(EnvironmentFailure):
            kept = PrivateValue(self._path).read()
            if isinstance(kept, dict):
                return kept
        return {}


@lru_cache(maxsize=4096)
def slow_fingerprint(text: str, salt: str) -> str:
    """Each guess at `text` costs 8 MB of memory, and some hundredths of a second."""
    given = text.encode(errors="surrogatepass")
    return hashlib.scrypt(given, salt=salt.encode(), n=2**13, r=8, p=1, dklen=12).hex()
