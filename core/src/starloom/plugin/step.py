"""The base class of steps, which holds the options that all steps have."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, ValidationInfo

from starloom.plugin.calculation import Calculation
from starloom.plugin.conditions import Condition
from starloom.plugin.durable import Durable, DurableHints, StoredTable
from starloom.plugin.options import (
    ByName,
    DeclaredType,
    Expression,
    ListOf,
    ParseContext,
    PluginType,
    build,
    checked_by,
    plugged,
)

if TYPE_CHECKING:
    from sqlglot import exp

    from starloom.plugin.context import Context
    from starloom.plugin.preparation import Preparation
    from starloom.plugin.relation import Guard, Relation, Revisions


@dataclass(frozen=True)
class Output:
    """What a step returns. The core finds the columns and their types from the query."""

    query: exp.Query
    """The query that gives the step's rows."""
    key: tuple[str, ...] = ()
    """The columns that identify a row of the result. Leave it empty if there are none."""
    nullable_key: bool = False
    """Whether the key may hold NULL, as it may after grouping."""
    guards: list[Guard] = field(default_factory=list)
    """The assertions to check before the result is published."""
    revisions: Revisions | None = None
    """Set this if the rows are revisions over time."""
    durable: Durable | None = None
    """The stateful table that the step owns. It may equally be given as `prepare`."""
    prepare: Preparation | None = None
    """The work that fills a table which the query reads. The core does it before the query runs."""
    partition_by: tuple[str, ...] = ()
    """Set this if input rows that differ in these columns never affect each other, also in the
    guards, and the output has the columns unchanged. A run then recomputes only the partitions that
    changed. The core sees that for itself in a plain GROUP BY or window."""
    unique: bool = False
    """Set this only if the key cannot repeat. The core then does not check it."""


def _calculation(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, dict) and isinstance(info.context, ParseContext):
        return build("calculation", given, info.context)
    return given if isinstance(given, Calculation) else Expression.of(given)


class Step(PluginType):
    """The base class of steps. Used as it is, it applies only the options that all steps have."""

    type = "basic"
    harmless_options = frozenset({"*"})
    reach: ClassVar[str] = "whole"
    """The incremental scope. Set it to `row` if each output row depends only on the input row whose
    key it carries, so that a run computes only the rows that changed. With `whole`, any change
    rebuilds the pipeline."""
    calls_service: ClassVar[bool] = False
    """Whether the step sends rows to a service. If so, the run's result counts its calls, and its
    own options are stored and shown only if they are in `harmless_options`."""
    durable_hints: ClassVar[DurableHints] = DurableHints()
    """How messages refer to this type's own option and command. They are used for the durable
    tables that `erasable_by` recognises."""

    name: str | None = Field(
        None, description="The name to show in messages and in the name of the step's view."
    )
    rename: ByName[str] = Field({}, description="Maps old column names to new ones.")
    types: ByName[DeclaredType] = Field(
        {}, description="Converts columns to these types. Nothing is rounded."
    )
    lookups: ByName[str] = Field(
        {}, description="Adds columns from related rows. Each is written as `Relationship.Column`."
    )
    calculations: ByName[
        Annotated[Expression | Calculation, checked_by(_calculation, plugged("calculation"))]
    ] = Field({}, description="Adds columns. Each is an expression or a calculation type.")
    filter: Condition | None = Field(
        None, description="The condition that a row must meet to be kept."
    )
    drop: ListOf[str] = Field([], description="The columns to leave out.")
    key: ListOf[str] | None = Field(
        None, description="The key from this step on. `[]` means no key."
    )

    def uses(self) -> list[str]:
        """Return the pipelines that the step's options name. The core finds any `$Pipeline`
        itself."""
        return []

    def apply(self, rows: Relation, context: Context) -> Output | None:
        """Build the step's query over `rows`, without doing any I/O.

        The common options are applied to the result. Return None if the step has no work of its
        own.
        """
        return None

    @classmethod
    def erasable_by(cls, table: StoredTable) -> tuple[str, ...] | None:
        """Return the key of the input rows that this step type copies into its durable table.

        With that key, `unload --history` can delete rows from the table and set values to NULL. It
        finds the columns by their names in the input. With None, it stops at the table.
        """
        return None
