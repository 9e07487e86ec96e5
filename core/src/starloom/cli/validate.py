"""The command `validate`."""

from __future__ import annotations

from dataclasses import asdict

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
