"""The `sentiment` step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from starloom import DataType, Service
from starloom_language import azure, local
from starloom_language.base import TextStep

_SCORES = ("Score", "Positive", "Neutral", "Negative")


class SentimentStep(TextStep):
    """Says whether a text is positive, negative, neutral or mixed."""

    type = "sentiment"

    def adds(self) -> dict[str, DataType]:
        name = self.into or "Sentiment"
        return {name: DataType("text")} | {f"{name} {each}": DataType("float") for each in _SCORES}

    def service(self) -> Service:
        return local.Vader(self) if self.is_local else azure.Sentiment(self)

    def result(self, values: Sequence[str], answers: Sequence[Any]) -> list[object]:
        """Combine each chunk's label and scores. The scores are weighted by the chunk's length."""
        labels, *scores = zip(*answers, strict=True)
        polarities = set(labels) - {"neutral"}
        label = "mixed" if len(polarities) > 1 else next(iter(polarities), "neutral")
        weights = [len(chunk.text) for chunk in self.chunks(values[0])]
        totals = (sum(s * w for s, w in zip(each, weights, strict=True)) for each in scores)
        return [label, *(round(total / sum(weights), 4) for total in totals)]
