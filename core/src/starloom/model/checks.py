"""A pipeline's `checks` and `indexes`, as the model file writes them."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from starloom.plugin.conditions import Condition
from starloom.plugin.options import Expression, ListOf, Options, Shorthand


class Check(Options):
    """A rule that the result must meet. A condition may stand alone."""

    assert_: Condition | None = Field(
        None,
        alias="assert",
        description="A condition that each row must meet, or each group if it has aggregates.",
    )
    by: ListOf[str] = Field([], description="The columns to group by for `assert`.")
    sql: Expression | None = Field(None, description="A query over `@IN` that must return no row.")
    severity: Literal["error", "warn"] = Field("error", description="`warn` lets the run publish.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.assert_ is None) == (self.sql is None) or (self.by and self.sql):
            raise ValueError("A check is a condition, or has either `assert` (and `by`) or `sql`.")
        return self


def read_check(given: Any, info: ValidationInfo) -> Check:
    if not isinstance(given, dict):
        given = {"assert": given}
    elif given.keys() & {"column", "all", "any"}:
        condition = {key: value for key, value in given.items() if key != "severity"}
        given = {"assert": condition, "severity": given.get("severity")}
    return Check.model_validate(given, context=info.context)


class Index(Shorthand):
    """Columns to find rows by."""

    columns: ListOf[str] = Field(min_length=1, description="The columns to index.")
    unique: bool = Field(False, description="No two rows may have the same values, NULLs aside.")
