"""What the three steps have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from starloom import ExternalLookup
from starloom_language.pieces import Piece, split


class TextStep(ExternalLookup):
    """Long text is asked about piece by piece."""

    harmless_options = frozenset({"*"})
    overlap: ClassVar[int] = 0

    provider: Literal["azure", "local"] | None = Field(
        None,
        description="The default is `azure` if there is an `endpoint` or `api_key`, else `local`.",
    )
    language: str = Field(
        "en", min_length=2, description="The language of the text. It is never detected."
    )
    model: str | None = Field(
        None,
        description="Azure's model version (`latest`), or a local spaCy package "
        "(`en_core_web_sm`) or folder.",
    )

    @property
    def is_local(self) -> bool:
        if self.provider:
            return self.provider == "local"
        return not self.model_fields_set & {"endpoint", "api_key"}

    def pieces(self, text: str) -> list[Piece]:
        return split(text, self.overlap)

    def questions(self, values: Sequence[str]) -> list[str]:
        return [piece.text for piece in self.pieces(values[0])]


class Span(NamedTuple):
    """Where something was found. Its text is left out, so that the cache never has it."""

    start: int
    end: int
    category: str
    confidence: float | None


class SpanStep(TextStep):
    """Its answers are spans. Pieces overlap, so that a cut hides nothing."""

    harmless_options = frozenset({"*"})
    overlap = 400

    min_confidence: float = Field(
        0, ge=0, le=1, description="Findings with less confidence than this are left out."
    )

    def spans(self, text: str, answers: Sequence[Any]) -> list[list[Span]]:
        """For each piece, what was found there, placed in the whole text."""
        return [
            [
                Span(piece.start + start, piece.start + end, category, confidence)
                for start, end, category, confidence in found
                if confidence is None or confidence >= self.min_confidence
            ]
            for piece, found in zip(self.pieces(text), answers, strict=True)
        ]
