"""`starloom init` and `starloom refresh`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from starloom import ModelError
from starloom.console import HERE, EnvOption, JsonOption, ModelOption

Tables = Annotated[
    list[str] | None,
    typer.Option("--table", metavar="GLOB", help="Take only these tables. This may be repeated."),
]
Rows = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="How many rows of each table to read. The default is up to 200,000.",
    ),
]


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The new model's folder.")] = HERE,
    from_: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="PATH_OR_URL",
            help="A database, a folder, a file or an OData service.",
        ),
    ] = None,
    tables: Tables = None,
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--option",
            metavar="NAME=VALUE",
            help="Set an option of the source. This may be repeated.",
        ),
    ] = None,
    rows: Rows = None,
    solution: Annotated[
        str | None, typer.Option(metavar="NAME", help="Deploy this ready-made model.")
    ] = None,
    modules: Annotated[
        list[str] | None,
        typer.Option(
            "--module", metavar="NAME", help="Deploy only this module. This may be repeated."
        ),
    ] = None,
    list_: Annotated[
        bool, typer.Option("--list", help="List the solutions and their modules.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Write a new model, by profiling a source or from a solution."""
    from starloom_wizard import initialize
    from starloom_wizard.solutions import deploy

    if list_:
        deploy.show_solutions(json)
    elif solution is not None:
        if tables or rows:
            raise ModelError("A solution has its own tables. Choose among them with --module.")
        initialize.from_solution(folder, solution, modules or [], from_, options or [], json)
    elif modules:
        raise ModelError("A module is a part of a solution. Give --solution too.")
    elif from_:
        initialize.from_source(folder, from_, options or [], tables or [], rows, json)
    else:
        raise ModelError(
            "Give --from with a database, a folder or a file. To try Starloom on made-up data, "
            "give --solution training."
        )


def refresh(
    apply: Annotated[
        bool, typer.Option("--apply", "--write", help="Update the model's files.")
    ] = False,
    tables: Tables = None,
    rows: Rows = None,
    model: ModelOption = HERE,
    env: EnvOption = None,
    json: JsonOption = False,
) -> None:
    """Show how the sources have drifted from the model."""
    from starloom_wizard.refresh import command

    command.refresh(model, env, tables or [], rows, apply, json)
