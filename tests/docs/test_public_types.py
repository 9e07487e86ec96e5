"""Whoever calls a public function can import the types that its signature names."""

import ast
from contextlib import suppress

from docs import plugin_reference


def annotations_of(node):
    if isinstance(node, ast.FunctionDef):
        arguments = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        return [each for each in (*(a.annotation for a in arguments), node.returns) if each]
    if isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) != "TypeAlias":
        return [node.annotation]
    return []


def own_types(node):
    """Yield the module and the name of each of Starloom's types in a signature."""
    for annotation in annotations_of(node):
        for name in (each.id for each in ast.walk(annotation) if isinstance(each, ast.Name)):
            with suppress(LookupError):
                home = plugin_reference.origin(node.home, name)
                definition, _ = plugin_reference.defined(home, name)
                if "TypeVar(" not in ast.unparse(definition).partition("\n")[0]:
                    yield home, name


def test_every_type_in_a_public_signature_is_public():
    entries = plugin_reference.entries()
    public = {(f"starloom.{each.module}", each.title.rpartition(".")[2]) for each in entries}
    used = {}
    for entry in entries:
        for node in [entry.node, *(node for node, _ in entry.members.values())]:
            for found in own_types(node) if node else ():
                used[found] = entry.title
    assert ("starloom.plugin.results", "PipelineResult") in used
    assert {found: user for found, user in used.items() if found not in public} == {}
