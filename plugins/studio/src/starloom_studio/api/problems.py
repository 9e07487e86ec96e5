"""What is wrong with the model, and how it differs from the published one."""

from dataclasses import asdict
from typing import Any

from starloom import InvalidModel, Problem, StarloomError, console
from starloom_studio.studio import Studio


def validation(studio: Studio) -> list[dict[str, Any]]:
    try:
        problems = studio.cached("problems", studio.project.validate)
    except StarloomError as error:
        problems = problems_in(error)
    return [asdict(each) for each in problems]


def diff(studio: Studio) -> Any:
    return console.plain(asdict(studio.cached("diff", studio.project.diff)))


def problems_in(error: StarloomError) -> list[Problem]:
    if isinstance(error, InvalidModel):
        return error.problems
    return [Problem("error", error.category, error.message)]
