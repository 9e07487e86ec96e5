"""The `pii` step."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Literal

from pydantic import Field

from starloom import DataType, ListOf, Service
from starloom_language import azure, local
from starloom_language.base import Span, SpanStep


class PiiStep(SpanStep):
    """Hides personal information in a text."""

    type = "pii"
    harmless_options = frozenset({"*"})
    is_private = True

    categories: ListOf[str] = Field(
        [], description="The kinds of information to hide. The default is all."
    )
    redact_with: Literal["mask", "category"] = Field(
        "mask", description="`mask` gives `*` for each character, and `category` gives `[Email]`."
    )

    def adds(self) -> dict[str, DataType]:
        name = self.into or "Redacted"
        return {name: DataType("text"), f"{name} Categories": DataType("json")}

    def service(self) -> Service:
        provider = local.Presidio if self.is_local else azure.Pii
        return provider(self, self.categories)

    def result(self, values: Sequence[str], answers: Sequence[Any]) -> list[object]:
        (text,) = values
        spans = list(chain(*self.spans(text, answers)))
        parts, position = [], 0
        for span in _merged(spans):
            is_mask = self.redact_with == "mask"
            replacement = "*" * (span.end - span.start) if is_mask else f"[{span.category}]"
            parts += [text[position : span.start], replacement]
            position = span.end
        categories = sorted({span.category for span in spans})
        return ["".join([*parts, text[position:]]), json.dumps(categories)]


def _merged(spans: list[Span]) -> Iterator[Span]:
    """Merge overlapping spans. The first, then longest, then surest gives the category."""
    current = None
    for span in sorted(spans, key=lambda each: (each.start, -each.end, -(each.confidence or 0))):
        if current and span.start < current.end:
            current = current._replace(end=max(current.end, span.end))
            continue
        if current:
            yield current
        current = span
    if current:
        yield current
