"""Options that several commands take."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from starloom.errors import ModelError

HERE = Path()
"""The default of `--model`."""

ModelOption = Annotated[Path, typer.Option("--model", metavar="DIR", help="The model's folder.")]
EnvOption = Annotated[
    str | None, typer.Option("--env", metavar="NAME", help="The environment to use.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
AsOfOption = Annotated[
    str | None,
    typer.Option("--as-of", metavar="TIMESTAMP", help="The time of the run. The default is now."),
]
FileOption = Annotated[
    Path | None,
    typer.Option(
        "--to", "--output", metavar="FILE", help="Write a file, in the format of its ending."
    ),
]
TriggerOption = Annotated[str, typer.Option(help="What started the run, for the run log.")]
ParamOption = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="Set a parameter. This may be repeated."),
]


def parse_pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    """Turn the values of a repeated option, each written NAME=VALUE, into a dictionary."""
    if malformed := [each for each in given or [] if "=" not in each]:
        raise ModelError(f"Write {flag} NAME=VALUE, not {flag} {malformed[0]}.")
    return {name.strip(): value for name, _, value in (each.partition("=") for each in given or [])}


def parse_clock(given: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(given) if given else None
    except ValueError:
        raise ModelError(f"--as-of takes a time such as 2025-03-31T18:00, not '{given}'.") from None
