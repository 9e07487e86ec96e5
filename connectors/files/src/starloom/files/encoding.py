"""The encoding of a text file."""

from __future__ import annotations

import json


def marked_encoding(start: bytes) -> str | None:
    """What the byte-order mark in a file's first four bytes names, if there is one."""
    found = json.detect_encoding(start)
    # Its other answers are guesses.
    return found.removesuffix("-sig") if found in ("utf-8-sig", "utf-16", "utf-32") else None
