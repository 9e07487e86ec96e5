"""The core's commands. Each imports what it needs when it is called."""

from __future__ import annotations

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

import starloom
from starloom import names
from starloom.cli import output
from starloom.cli.options import (
    HERE,
    EnvOption,
    JsonOption,
    ModelOption,
    ParamOption,
    parse_pairs,
)
from starloom.errors import Problem, StarloomError
from starloom.plugin.registry import Registry


class QueryFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def validate(
    model: ModelOption = HERE,
    env: EnvOption = None,
    param: ParamOption = None,
    json: JsonOption = False,
) -> None:
    """Report every error and warning in the model. Nothing is written."""
    try:
        problems = starloom.load(model, env=env).validate(params=parse_pairs(param, "--param"))
    except StarloomError as error:
        problems = [Problem("error", error.category, error.message)]
    errors = [problem for problem in problems if problem.severity == "error"]
    warnings = [problem for problem in problems if problem.severity == "warning"]
    if json:
        found = {"errors": list(map(asdict, errors)), "warnings": list(map(asdict, warnings))}
        output.print_json({"status": "failed" if errors else "ok", **found})
    else:
        for problem in problems:
            output.show_problem(problem)
        counts = f"{names.counted(len(errors), 'error')}, {names.counted(len(warnings), 'warning')}"
        print(f"The model is {'not ' if errors else ''}valid: {counts}.")
    raise typer.Exit(2 if errors else 0)


def query(
    sql: Annotated[str, typer.Argument(help="The query, which goes to the warehouse unchanged.")],
    model: ModelOption = HERE,
    env: EnvOption = None,
    format: Annotated[QueryFormat, typer.Option(help="How to print the rows.")] = QueryFormat.table,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Read the warehouse."""
    from starloom.cli.rows import WRITERS

    with starloom.load(model, env=env).stream(sql) as batches:
        WRITERS[QueryFormat.json if json else format](batches)


def schema(model: ModelOption = HERE, env: EnvOption = None, json: JsonOption = False) -> None:
    """Print the JSON Schema of the model file, for editors."""
    from starloom.model.json_schema import json_schema

    output.print_json(json_schema(Registry()))
