"""The base classes of the three steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from starloom import ExternalLookup
from starloom_language.chunks import Chunk, split


class TextStep(ExternalLookup):
    """A step that sends long text to its service in chunks."""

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

    def chunks(self, text: str) -> list[Chunk]:
        return split(text, self.overlap)

    def questions(self, values: Sequence[str]) -> list[str]:
        return [chunk.text for chunk in self.chunks(values[0])]


class Span(NamedTuple):
    """The position of something that was found. It has no text, so the cache stores none."""

    start: int
    end: int
    category: str
    confidence: float | None


class SpanStep(TextStep):
    """A step whose answers are spans. Chunks overlap, so that a cut hides nothing."""

    harmless_options = frozenset({"*"})
    overlap = 400

    min_confidence: float = Field(
        0, ge=0, le=1, description="Findings with less confidence than this are left out."
    )

    def spans(self, text: str, answers: Sequence[Any]) -> list[list[Span]]:
        """Return the spans of each chunk, with their positions in the whole text."""
        return [
            [
                Span(chunk.start + start, chunk.start + end, category, confidence)
                for start, end, category, confidence in found
                if confidence is None or confidence >= self.min_confidence
            ]
            for chunk, found in zip(self.chunks(text), answers, strict=True)
        ]
