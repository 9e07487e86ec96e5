"""Writes the option tables in docs/ from the pydantic models. `make docs` runs it.

A table stands between `<!-- options: source csv -->`, or a class's dotted name, and `<!-- end -->`.
Several types of one kind may share a table: `<!-- options: calculation min, max -->`.
"""

import json
import pkgutil
import re
import typing
from pathlib import Path

from pydantic import BaseModel
from pydantic_core import PydanticUndefined

import starloom
from starloom.plugin.registry import Registry

DOCS = Path(__file__).parents[2] / "docs"
MARKED = re.compile(r"(<!-- options: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
# Each of these has a table of its own.
SHARED = [
    starloom.Source,
    starloom.ValueOptions,
    starloom.LayoutOptions,
    starloom.FileSource,
    starloom.Step,
    starloom.ExternalLookup,
    starloom.SemanticTarget,
]


def options_classes(marker, registry):
    kind, _, names = marker.partition(" ")
    if not names:
        return [pkgutil.resolve_name(marker)]
    return [registry.get(kind.replace("_", " "), name) for name in names.split(", ")]


def table(forms):
    if len(forms) == 1:
        return lines(["Option", "Default", "Meaning"], options_of(forms[0]))
    takers = {}
    for form in forms:
        for option in options_of(form):
            takers.setdefault(option, []).append(f"`{form.type}`")
    rows = [
        (name, "all" if len(types) == len(forms) else ", ".join(types), *rest)
        for (name, *rest), types in takers.items()
    ]
    names = [row[0] for row in rows]
    rows.sort(key=lambda row: names.index(row[0]))
    return lines(["Option", "Of", "Default", "Meaning"], rows)


def lines(headings, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])


def options_of(form):
    inherited = [base for base in SHARED if issubclass(form, base) and form is not base]
    return [
        (f"`{field.alias or name}`", default_of(field), meaning_of(field))
        for name, field in form.model_fields.items()
        if not any(
            name in base.model_fields and base.model_fields[name].default == field.default
            for base in inherited
        )
    ]


def default_of(field):
    if field.is_required():
        return "required"
    if field.default in (None, [], {}, PydanticUndefined) or isinstance(field.default, BaseModel):
        return ""
    plain = isinstance(field.default, str) and re.fullmatch(r"\w[\w./-]*", field.default)
    return f"`{field.default if plain else json.dumps(field.default, default=str)}`"


def meaning_of(field):
    forms = [field.annotation, *typing.get_args(field.annotation)]
    choices = [
        c for f in forms if typing.get_origin(f) is typing.Literal for c in typing.get_args(f)
    ]
    text = field.description or ""
    if len(choices) > 1 and not all(f"`{str(choice).lower()}`" in text for choice in choices):
        text += " One of " + ", ".join(f"`{choice}`" for choice in choices) + "."
    return text.replace("|", "\\|").strip()


def refreshed(text, registry):
    return MARKED.sub(lambda m: m[1] + table(options_classes(m[2], registry)) + m[3], text)


if __name__ == "__main__":
    installed = Registry()
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text(), installed))
