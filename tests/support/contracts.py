"""Runs import-linter, with two kinds of contract that it does not have itself."""

import ast
import sys
import tomllib
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from importlinter import Contract, ContractCheck, fields, output
from importlinter.application.contract_utils import AlertLevel, remove_ignored_imports
from importlinter.cli import lint_imports
from packaging.requirements import Requirement

# Until this is imported, import-linter does not see the subpackages that plugins add to it.
import starloom

ROOT = Path(__file__).parents[2]
CORE = "starloom-core"


@dataclass(frozen=True)
class Distribution:
    name: str
    requires: set
    modules: dict
    """The file of each module, by its dotted name."""

    @classmethod
    def read(cls, folder):
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        extras = project.get("optional-dependencies", {}).values()
        requirements = [each for group in (project["dependencies"], *extras) for each in group]
        modules = {}
        for file in (folder / "src").rglob("*.py"):
            name = ".".join(file.relative_to(folder / "src").with_suffix("").parts)
            modules[name.removesuffix(".__init__")] = file
        return cls(project["name"], {Requirement(each).name for each in requirements}, modules)


def distributions():
    workspace = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["uv"]["workspace"]
    files = [file for each in workspace["members"] for file in ROOT.glob(f"{each}/pyproject.toml")]
    return [Distribution.read(file.parent) for file in sorted(files)]


def imports_from(file):
    """Yield the module and the name of each `from module import name` in a file."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)


class ListsFaults(Contract):
    """A contract that is kept if its method `faults` yields no message."""

    ignore_imports = fields.SetField(subfield=fields.ImportExpressionField(), required=False)

    def check(self, graph, verbose):
        warnings = remove_ignored_imports(graph, self.ignore_imports, AlertLevel.WARN)
        faults = list(self.faults(graph))
        return ContractCheck(kept=not faults, warnings=warnings, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault, bold=False)
        output.new_line()


class PublicImports(ListsFaults):
    """A distribution imports only the public modules of those that it depends on.

    The public modules of the core are listed. That of a plugin is its top package.
    """

    core_modules = fields.SetField(subfield=fields.StringField())

    def faults(self, graph):
        owners = {module: each for each in distributions() for module in each.modules}
        stub = Path(starloom.__file__).with_suffix(".pyi")
        homes = {name: f"starloom.{module}" for module, name in imports_from(stub)}
        for module, own in owners.items():
            if module not in graph.modules:
                yield f"{module} is not checked. Add its package to root_packages."
                continue
            imported = graph.find_modules_directly_imported_by(module)
            for other in sorted(imported):
                if owners[other] is not own and not self._is_public(other, owners[other]):
                    yield f"{module} imports {other}, which is not public."
            if "starloom" in imported:
                found = imports_from(own.modules[module])
                names = {name for source, name in found if source == "starloom"}
                imported = imported | {homes[name] for name in names & homes.keys()}
            needed = {owners[other].name for other in imported}
            for name in sorted(needed - own.requires - {own.name}):
                yield f"{module} imports from {name}, on which {own.name} does not depend."

    def _is_public(self, module, owner):
        if owner.name == CORE:
            return module in self.core_modules
        return module.rpartition(".")[0] not in owner.modules


class NoCircles(ListsFaults):
    """No module imports itself by way of others."""

    def faults(self, graph):
        imports = {
            module: sorted(graph.find_modules_directly_imported_by(module) - {module})
            for module in sorted(graph.modules)
        }
        while circle := self._find_circle(imports):
            yield " -> ".join(circle)
            for importer, imported in pairwise(circle):
                imports[importer].remove(imported)

    def _find_circle(self, imports):
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return error.args[1][::-1]
        return None


if __name__ == "__main__":
    sys.exit(lint_imports(no_cache=True, no_logo=True))
