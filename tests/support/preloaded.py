"""Importing this module does the slow part of the program's start. The fork server imports it."""

import gc
import pkgutil
from importlib import import_module

import starloom
from starloom.plugin.registry import Registry

_MODULES = [
    "duckdb",
    "pyarrow.compute",
    "pyarrow.csv",
    "pyarrow.dataset",
    "pytest",  # Each process imports the main module of the tests' process again.
    "rich.table",
    "sqlglot.dialects.duckdb",
    "starloom_duckdb.session",
    "support.processes",
]


def _build_subclasses(model):
    """Pydantic would otherwise build each validator on first use, in every process."""
    for subclass in model.__subclasses__():
        subclass.model_rebuild(raise_errors=False)
        _build_subclasses(subclass)


def _preload():
    gc.disable()
    core = [each.name for each in pkgutil.walk_packages(starloom.__path__, "starloom.")]
    for name in [*_MODULES, *core]:
        import_module(name)
    registry = Registry()
    for kind in ("source", "step", "calculation", "warehouse", "command"):
        registry.offers(kind)
    _build_subclasses(starloom.Options)
    gc.freeze()
    gc.enable()


_preload()
