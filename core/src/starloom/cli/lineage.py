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

Neighbours = Callable[["Thing"], list[tuple["Thing", "Link"]]]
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
    for problem in structure.problems:
        if problem.category == "source":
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
        for title, neighbours in (("uses", up), ("is used by", down)):
            branches = list(_branches(roots[0], neighbours, set()))
            heading = f"{roots[0]} {title}" if branches else f"{roots[0]} {title} nothing"
            print(output.printable("\n".join([heading, *branches])))
    else:
        shown: set[Thing] = set()
        for root in roots:
            if not down(root):
                print(output.printable("\n".join([str(root), *_branches(root, up, shown)])))


def _links(roots: list[Thing], neighbours: Neighbours) -> list[Link]:
    links, things = [], list(roots)
    for thing in things:
        for other, link in neighbours(thing):
            links.append(link)
            if other not in things:
                things.append(other)
    return links


def _branches(thing: Thing, neighbours: Neighbours, shown: set[Thing]) -> Iterator[str]:
    """Yield the lines of a tree. A node that is in `shown` is not expanded again."""
    found = neighbours(thing)
    for number, (other, link) in enumerate(found, 1):
        is_repeated = other in shown and bool(neighbours(other))
        notes = []
        if other.kind != "pipeline":
            notes.append(other.kind)
        if link.how in ("lookup", "computed") and other.kind != "measure":
            notes.append(link.how)
        if is_repeated:
            notes.append("as above")
        fork, stem = output.tree_prefixes(is_last=number == len(found))
        yield f"{fork}{other} ({', '.join(notes)})" if notes else f"{fork}{other}"
        shown.add(other)
        if not is_repeated:
            for line in _branches(other, neighbours, shown):
                yield stem + line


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
