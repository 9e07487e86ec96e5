"""The resolved semantic model, which is what a `SemanticTarget` reads."""

from starloom.semantic.model import (
    Field,
    Formula,
    Function,
    Hierarchy,
    Labelled,
    Measure,
    Offset,
    Relationship,
    Role,
    RowFilter,
    SemanticModel,
    Span,
    Table,
    Total,
    Unit,
    paths,
)

__all__ = [
    "Field",
    "Formula",
    "Function",
    "Hierarchy",
    "Labelled",
    "Measure",
    "Offset",
    "Relationship",
    "Role",
    "RowFilter",
    "SemanticModel",
    "Span",
    "Table",
    "Total",
    "Unit",
    "paths",
]
