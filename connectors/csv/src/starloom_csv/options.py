"""The options of the csv source."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from starloom.files import FileSource, LayoutOptions


def _character(given: str) -> str:
    given = {"tab": "\t", "\\t": "\t", "space": " ", "false": ""}.get(given.lower(), given)
    if len(given) > 1 or given in ("\n", "\r"):
        raise ValueError(f"{given!r} is not one character.")
    return given


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(
            f"There is no encoding '{name}'. Usual ones are utf-8, cp1252 and utf-16."
        ) from None
    return name


Character = Annotated[str, AfterValidator(_character)]


class CsvOptions(LayoutOptions, FileSource):
    harmless_options = frozenset({"*"})
    suffixes = (".csv", ".tsv", ".txt")
    seeks = False

    delimiter: Character | None = Field(
        None, description="The field separator. By default `,` `;` `tab` or `|` is detected."
    )
    quote: Character = Field(
        '"', description='The character that encloses a value. `""` means none.'
    )
    multiline: bool = Field(
        False, description="Takes quoted lines as one value, even if they could be rows."
    )
    escape: Character | None = Field(
        None, description="The character that makes the next one plain text."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] = Field(
        "utf-8", description="The encoding of files that have no byte-order mark."
    )
    comment: str | None = Field(
        None, min_length=1, description="Lines that start with this are skipped."
    )
    short_rows: Literal["fail", "pad"] = Field(
        "fail", description="Whether a short row is bad, or is filled with NULLs."
    )

    @model_validator(mode="after")
    def _distinct_characters(self) -> Self:
        if self.delimiter and self.delimiter in (self.quote, self.escape):
            raise ValueError("`delimiter` must differ from `quote` and `escape`.")
        return self
