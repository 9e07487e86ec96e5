"""The `entities` step."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from starloom import DataType, Service
from starloom_language import azure, local
from starloom_language.base import Span, SpanStep


class EntitiesStep(SpanStep):
    """Lists the people, places, organizations and other things that a text names."""

    type = "entities"

    def adds(self) -> dict[str, DataType]:
        return {self.into or "Entities": DataType("json")}

    def service(self) -> Service:
        return local.Spacy(self) if self.is_local else azure.Entities(self)

    def result(self, values: Sequence[str], answers: Sequence[Any]) -> list[object]:
        (text,) = values
        listing = [
            {"text": text[start:end], "category": category, "confidence": confidence}
            for start, end, category, confidence in sorted(
                self._deduplicated(text, answers), key=_place
            )
        ]
        return [json.dumps(listing, ensure_ascii=False)]

    def _deduplicated(self, text: str, answers: Sequence[Any]) -> list[Span]:
        """Where two chunks overlap, use each for the half that is further from its own cut."""
        kept: list[Span] = []
        covered = 0
        for chunk, found in zip(self.chunks(text), self.spans(text, answers), strict=True):
            middle = (chunk.start + covered) // 2
            kept = [span for span in kept if span.start < middle]
            taken = max([middle, *(span.end for span in kept)])
            kept += [span for span in found if span.start >= taken]
            covered = chunk.start + len(chunk.text)
        return kept


def _place(span: Span) -> tuple[int, int]:
    return span.start, span.end
