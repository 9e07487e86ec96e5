"""A pipeline, as the model file writes it."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from starloom import names
from starloom.model.checks import Check, Index, read_check
from starloom.model.examples import Example
from starloom.model.reporting import FieldOptions, HierarchyOptions, LayerUse, MeasureOptions, Shown
from starloom.plugin.conditions import Condition
from starloom.plugin.loading import Cursor, Update
from starloom.plugin.options import (
    ByName,
    DeclaredType,
    Expression,
    ListOf,
    LiteralValue,
    Options,
    build,
    checked_by,
    plugged,
)
from starloom.plugin.step import Step

_FOR_SOURCES_ONLY = (
    "table", "options", "aliases", "date_filter", "allow_empty", "on_bad_row", "on_schema_change",
    "load", "cursor", "replace_by", "file_order", "sync_deletes",
)  # fmt: skip


class Relationship(Options):
    """How a pipeline's rows find their related row in another."""

    to: str | None = Field(
        None, description="The related pipeline; by default the relationship's name."
    )
    match: ListOf[str] | ByName[str] = Field(
        [], description="Own columns, set against the related key; or own → related."
    )
    ignore_case: bool = Field(False, description="Match text without regard to letter case.")
    when: Condition | None = Field(
        None, description="A further condition; related columns are `Relationship.Column`."
    )
    as_of: str | ByName[str] | None = Field(
        None,
        description=(
            "`{own: related}` finds the latest related row at or before. Into a history pipeline, "
            "the own column alone finds the revision then in force."
        ),
    )
    report: bool = Field(
        False, description="Reports follow it, so it is checked against the result."
    )
    active: bool = Field(True, description="`false` marks a second path for reports.")
    unmatched: Literal["keep", "warn", "fail", "unknown"] | None = Field(
        None, description="For values with no match. By default `fail` with `report`, else `keep`."
    )

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if isinstance(self.as_of, dict) and len(self.as_of) != 1:
            raise ValueError("`as_of` sets one own column against one related column.")
        if not (
            self.match
            or isinstance(self.as_of, dict)
            or (self.when and self.unmatched != "unknown")
        ):
            raise ValueError("A relationship needs `match`: the columns that find the related row.")
        return self

    def renamed(self, new_names: dict[str, str]) -> Relationship:
        """With its own columns under these names."""

        def new(given: Any) -> Any:
            if isinstance(given, dict):
                return {new(own): related for own, related in given.items()}
            if isinstance(given, list):
                return list(map(new, given))
            return given and new_names.get(names.find(given, new_names) or "", given)

        return self.model_copy(update={"match": new(self.match), "as_of": new(self.as_of)})

    @property
    def on_unmatched(self) -> str:
        return self.unmatched or ("fail" if self.report else "keep")


def _step(given: Any, info: ValidationInfo) -> Any:
    return build("step", given, info.context, default=Step.type)  # type: ignore[arg-type]


def _share(given: Any) -> Any:
    percentage = re.fullmatch(r"(\d+(?:\.\d+)?) ?%", str(given))
    return float(percentage[1]) / 100 if percentage else given


class Pipeline(Shown):
    """Rows from a source, another pipeline or SQL, and the steps that transform them."""

    source: str | None = Field(None, description="The source that `table` or `sql` is read from.")
    table: ListOf[str] = Field(
        [], description="A table, or a path or glob of files. A list is unioned by column name."
    )
    sql: Expression | None = Field(
        None, description="A query for the source, or else the warehouse."
    )
    from_: str | None = Field(None, alias="from", description="Another pipeline's result.")
    options: dict[str, Any] = Field({}, description="Overrides the options of its source.")
    columns: ListOf[str] | None = Field(None, description="The columns to load; by default all.")
    types: ByName[DeclaredType] = Field({}, description="Column → type. Others are inferred.")
    aliases: ByName[ListOf[str]] = Field(
        {}, description="Column → other spellings to load into it."
    )
    key: ListOf[str] | None = Field(
        None, description="The columns that identify a row; by default the source's own key."
    )
    where: Condition | None = Field(None, description="The rows to load.")
    date_filter: str | None = Field(
        None, description="A column to keep within the range of `dates`."
    )
    load: Literal["full", "incremental", "once"] | None = Field(
        None, description="By default `incremental` with a cursor, else `full`."
    )
    cursor: Cursor | None = Field(
        None, description="Finds the rows that changed; by default the source's."
    )
    replace_by: ListOf[str] = Field(
        [],
        description=(
            "For each value of these columns, the last file or read replaces all earlier rows."
        ),
    )
    file_order: ListOf[str] = Field(
        [],
        description=(
            "Where names leave the order of files open: `day_first`, `month_first`, `year_first`, "
            "`alphabetical`, or globs from first to last."
        ),
    )
    sync_deletes: bool = Field(
        False, description="Also remove the rows that the source no longer has."
    )
    allow_empty: bool = Field(False, description="Accept a source that suddenly has no rows.")
    max_shrink: Annotated[float, BeforeValidator(_share)] = Field(
        0.5,
        ge=0,
        le=1,
        description="The share of its rows that a run may remove, or close in history: 0.8 or 80%.",
    )
    on_bad_row: Literal["fail", "reject"] = Field(
        "fail", description="`reject` keeps bad rows in `_starloom.rejects` and goes on."
    )
    on_schema_change: Literal["add", "fail", "ignore"] = Field(
        "add", description="For new source columns."
    )
    sensitive: ListOf[str] = Field([], description="Columns to mask; none may reach the result.")
    relationships: ByName[Relationship] = Field({}, description="Name → relationship.")
    steps: ListOf[Annotated[Step, checked_by(_step, plugged("step"))]] = Field(
        [], description="The transformations, in order."
    )
    materialize: Literal["table", "view"] | None = Field(
        None, description="By default a view if it has no steps, else a table."
    )
    unique_key: bool = Field(True, description="`false` lets the key repeat, or be NULL.")
    on_error: Literal["fail", "continue"] = Field(
        "fail", description="With `continue`, it keeps what it had, and the rest is published."
    )
    update: Update | None = Field(None, description="`add_only` leaves changed rows as they are.")
    indexes: ListOf[Index] = Field([], description="Each is columns, or `{columns, unique}`.")
    checks: ByName[Annotated[Check, checked_by(read_check, plugged("check"))]] = Field(
        {}, description="Name → a rule that the result must meet."
    )
    tests: ByName[Example] = Field({}, description="Name → rows to try it on, for `starloom test`.")
    unknown_member: ByName[LiteralValue] | None = Field(
        None, description="Column → value, for relationships with `unmatched: unknown`."
    )
    renamed_from: str | None = Field(
        None, description="Its former name, whose staging, cursors and history it takes over."
    )
    physical_name: str | None = Field(None, description="The result's name in `warehouse`.")
    unified_layer: LayerUse | None = Field(
        None, description="`{name, map}`: the contract that its result meets."
    )
    modules: ListOf[str] = Field([], description="The parts of the model that it belongs to.")
    fields: ByName[FieldOptions] = Field({}, description="Column → how reports show it.")
    measures: ByName[MeasureOptions] = Field({}, description="Name → measure.")
    hierarchies: ByName[HierarchyOptions] = Field({}, description="Name → hierarchy.")

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if self.source and (self.from_ or bool(self.table) == bool(self.sql)):
            raise ValueError(
                "A pipeline with a `source` needs either `table` or `sql`, and no `from`."
            )
        if self.replace_by and self.load in ("full", "once"):
            raise ValueError("`replace_by` needs `load: incremental`.")
        if not self.source:
            if misplaced := [key for key in _FOR_SOURCES_ONLY if key in self.model_fields_set]:
                raise ValueError(f"`{misplaced[0]}` needs a `source`.")
            if bool(self.from_) == bool(self.sql):
                raise ValueError(
                    "A pipeline needs one input: `source` and `table`, or `from`, or `sql`."
                )
        return self
