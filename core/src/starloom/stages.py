"""The types that the methods of a `starloom.Stage` take and return."""

from starloom.plugin.stage import (
    CompiledModel,
    Delivery,
    PendingRun,
    ProblemList,
    Publication,
    PublishedData,
)

__all__ = [
    "CompiledModel",
    "Delivery",
    "PendingRun",
    "ProblemList",
    "Publication",
    "PublishedData",
]
