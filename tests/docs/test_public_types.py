"""Whoever uses a public name can import the classes that its signature names."""

import ast
from functools import cache

import pytest

from docs import plugin_reference

pytestmark = pytest.mark.extended


@cache
def public_names():
    entries = plugin_reference.entries()
    return {(f"starloom.{each.module}", each.title.rpartition(".")[2]) for each in entries}


def annotations_of(node):
    if isinstance(node, ast.FunctionDef):
        arguments = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        return [each for each in (*(a.annotation for a in arguments), node.returns) if each]
    return [node.annotation] if isinstance(node, ast.AnnAssign) else []


def classes_in(node, aliases=()):
    """Yield the module and name of each of our types in a type, behind any private alias."""
    if isinstance(node, ast.Subscript) and ast.unparse(node.value) == "Annotated":
        yield from classes_in(node.slice.elts[0], aliases)
    elif isinstance(node, ast.Name):
        try:
            home = plugin_reference.origin(node.home, node.id)
        except LookupError:
            return
        definition, _ = plugin_reference.defined(home, node.id)
        if isinstance(definition, ast.ClassDef) or (home, node.id) in public_names():
            yield home, node.id
        elif isinstance(definition, ast.Assign | ast.AnnAssign) and node.id not in aliases:
            yield from classes_in(definition.value, (*aliases, node.id))
    else:
        for child in ast.iter_child_nodes(node):
            yield from classes_in(child, aliases)


def test_every_class_in_a_public_signature_is_public():
    entries = plugin_reference.entries()
    users = {}
    for entry in entries:
        # Only pytest calls the tests of a suite.
        members = [each for name, each in entry.members.items() if not name.startswith("test_")]
        for node in [entry.node, *(node for node, _ in members)]:
            for annotation in annotations_of(node):
                users |= dict.fromkeys(classes_in(annotation), entry.title)
    assert ("starloom.plugin.results", "PipelineResult") in users
    hidden = [f"{key[1]}, in {user}" for key, user in users.items() if key not in public_names()]
    assert not hidden, "Export these: " + "; ".join(hidden)
