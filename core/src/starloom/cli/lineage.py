"""The command `lineage`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

import starloom
from starloom.cli import output
from starloom.cli.options import HERE, EnvOption, ModelOption
from starloom.errors import ModelError

if TYPE_CHECKING:
    from starloom.inspection.structure import Link, Thing

Next = Callable[["Thing"], list[tuple["Thing", "Link"]]]
_SHAPES = {"source": "[({})]", "pipeline": "[{}]", "measure": "([{}])"}


class LineageFormat(StrEnum):
    tree = "tree"
    json = "json"
    mermaid = "mermaid"


def lineage(
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="[PIPELINE[.COLUMN]]", help="What to trace. The default is the whole model."
        ),
    ] = None,
    format: Annotated[LineageFormat, typer.Option(help="How to print it.")] = LineageFormat.tree,
    model: ModelOption = HERE,
    env: EnvOption = None,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Show what a pipeline or a column is made from, and what is made from it."""
    structure = starloom.load(model, env=env).structure()
    if errors := [each for each in structure.problems if each.severity == "error"]:
        raise ModelError("\n".join(map(str, errors)))
    for problem in (each for each in structure.problems if each.category == "source"):
        output.show_problem(problem)

    def up(thing: Thing) -> list[tuple[Thing, Link]]:
        return [(each.origin, each) for each in structure.uses(thing)]

    def down(thing: Thing) -> list[tuple[Thing, Link]]:
        return [(each.to, each) for each in structure.used_by(thing)]

    roots = [structure.find(name) for name in ([subject] if subject else structure.pipelines)]
    sides = {"uses": _links(roots, up), "used_by": _links(roots, down) if subject else []}
    if json or format == LineageFormat.json:
        links = {side: list(map(asdict, found)) for side, found in sides.items()}
        output.print_json({"subject": asdict(roots[0]) if subject else None, **links})
    elif format == LineageFormat.mermaid:
        print("\n".join(_mermaid(roots, [*sides["uses"], *sides["used_by"]])))
    elif subject:
        for title, next_ in (("uses", up), ("is used by", down)):
            branches = list(_branches(roots[0], next_, set()))
            print(
                output.printable(
                    "\n".join([f"{roots[0]} {title}{'' if branches else ' nothing'}", *branches])
                )
            )
    else:
        shown: set[Thing] = set()
        for root in (each for each in roots if not down(each)):
            print(output.printable("\n".join([str(root), *_branches(root, up, shown)])))


def _links(roots: list[Thing], next_: Next) -> list[Link]:
    links, things = [], list(roots)
    for thing in things:
        for other, link in next_(thing):
            links.append(link)
            things += [other] * (other not in things)
    return links


def _branches(thing: Thing, next_: Next, shown: set[Thing]) -> Iterator[str]:
    """What has been shown with its own branches is not unfolded again."""
    found = next_(thing)
    for number, (other, link) in enumerate(found, 1):
        is_last, is_repeated = number == len(found), other in shown and bool(next_(other))
        notes = [other.kind] * (other.kind != "pipeline")
        notes += [link.how] * (link.how in ("lookup", "computed") and other.kind != "measure")
        notes += ["as above"] * is_repeated
        yield f"{'└── ' if is_last else '├── '}{other}" + f" ({', '.join(notes)})" * bool(notes)
        shown.add(other)
        if not is_repeated:
            yield from (
                ("    " if is_last else "│   ") + each for each in _branches(other, next_, shown)
            )


def _mermaid(roots: list[Thing], links: list[Link]) -> Iterator[str]:
    things = dict.fromkeys([*roots, *(end for each in links for end in (each.origin, each.to))])
    numbers = {thing: f"n{number}" for number, thing in enumerate(things, 1)}
    yield "flowchart LR"
    for thing, number in numbers.items():
        label = re.sub(r"[^\w .,/-]", lambda match: f"#{ord(match[0])};", str(thing))
        yield f"  {number}" + _SHAPES[thing.kind].format(f'"{label}"')
    for each in links:
        arrow = "-.->" if each.how in ("lookup", "computed") else "-->"
        yield f"  {numbers[each.origin]} {arrow} {numbers[each.to]}"
