"""The command `starloom plugins new`."""

from pathlib import Path
from typing import Annotated

import typer

from starloom import console, names
from starloom_scaffold.scaffold import Kind, Scaffold

plugins = typer.Typer(name="plugins")


@plugins.command()
def new(
    name: Annotated[str, typer.Argument(help="Its `type` in a model, such as fixed_width.")],
    kind: Annotated[Kind, typer.Option(help="What it offers.")],
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new or empty folder; by default ./NAME.")
    ] = None,
) -> None:
    """Write a plugin that works, with an example and tests, to make your own from."""
    scaffold, folder = Scaffold.named(name, kind), (to or Path(name)).expanduser()
    scaffold.write(folder)
    console.say(f"Wrote {scaffold.distribution} to {folder}. To install, test and try it:")
    print(names.command("cd", str(folder)))
    print("pip install -e '.[test]'", "pytest", "starloom run --model example", sep="\n")
