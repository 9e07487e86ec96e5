"""The input and the output of both providers."""

from __future__ import annotations

from typing import NamedTuple

Address = dict[str, str]
"""Maps option names to the address parts that are not blank. Free text is under `column`."""


class Match(NamedTuple):
    """A result, in the terms of Azure Maps. If nothing was found, every field is None."""

    latitude: float | None = None
    longitude: float | None = None
    matched_address: str | None = None
    precision: str | None = None
    confidence: str | None = None
    match_codes: str | None = None
