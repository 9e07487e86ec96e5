"""The unnest step."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from starloom import Column, Context, Guard, ModelError, Output, Relation, Step, located, sql
from starloom_relational.columns import check_names_free, check_not_key


class UnnestStep(Step):
    """One row for each item of a JSON list, or each entry of a JSON object."""

    type = "unnest"
    reach = "row"

    column: str = Field(
        description="A column of JSON, or of JSON text. The new columns replace it."
    )
    index_column: str = Field(
        "Index",
        min_length=1,
        description="The new column for a list's positions, from 1. It joins the key.",
    )
    key_column: str | None = Field(
        None, description="The new column for an object's keys. It joins the key."
    )
    value_column: str | None = Field(
        None, description="The new column for the values. By default it is named like `column`."
    )
    keep_empty: bool = Field(
        False, description="Keeps a row whose JSON is NULL or empty, with NULL in both new columns."
    )

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.key_column and "index_column" in self.model_fields_set:
            raise ValueError("Give `index_column` for a list or `key_column` for an object.")
        return self

    def apply(self, rows: Relation, context: Context) -> Output:
        with located("column"):
            column = rows.column(self.column)
            check_not_key(rows, column)
            if column.type.kind not in ("json", "text", "null"):
                raise ModelError(f"unnest needs JSON, but '{column.name}' is {column.type}.")
        kept = [each for each in rows.columns if each != column]
        label, value = self.key_column or self.index_column, self.value_column or column.name
        option = "key_column" if self.key_column else "index_column"
        check_names_free(rows, kept, {"value_column": value, option: label})

        names, here = [each.name for each in kept], sql.column(value)
        query = rows.select([*names, sql.named(column.ref(), value)])
        layers: list[dict[str, sql.Node]] = [
            {value: sql.wrap_numbers(self._if_expected_type(here))},
            dict(zip((label, value), self._entries(here), strict=True)),
            {label: sql.column(label), value: sql.unwrap_text(here)},
        ]
        for layer in layers:
            items = [sql.named(node, name) for name, node in layer.items()]
            query = sql.select([*names, *items], query)
        key = (*rows.key, label) if rows.key else ()
        return Output(query, key, rows.nullable_key or self.keep_empty, [self._guard(rows, column)])

    @property
    def _shape(self) -> str:
        return "OBJECT" if self.key_column else "ARRAY"

    def _if_expected_type(self, document: sql.Node) -> sql.Node:
        return sql.template(
            "CASE WHEN :found = :shape THEN :document END",
            found=_shape_of(document),
            shape=self._shape,
            document=document,
        )

    def _entries(self, document: sql.Node) -> tuple[sql.Node, sql.Node]:
        """Return two columns that are unnested side by side: positions or keys, and values."""
        if self.key_column:
            labels, values = "json_keys(:json)", "json_extract(:json, '$.*')"
        else:
            labels = "generate_series(1, CAST(json_array_length(:json) AS BIGINT))"
            values = "json_extract(:json, '$[*]')"
        padded = "CASE WHEN len(:items) > 0 THEN :items ELSE list_value(NULL) END"
        value_list = sql.template(values, json=document)
        if self.keep_empty:
            value_list = sql.template(padded, items=value_list)
        return (
            sql.template("unnest(:items)", items=sql.template(labels, json=document)),
            sql.template("unnest(:items)", items=value_list),
        )

    def _guard(self, rows: Relation, column: Column) -> Guard:
        is_wrong = sql.template(
            ":document IS NOT NULL AND coalesce(:found, '') NOT IN (:shape, 'NULL')",
            document=column.ref(),
            found=_shape_of(column.ref()),
            shape=self._shape,
        )
        return Guard(
            f"Some values of '{column.name}' are not a JSON "
            f"{'object' if self.key_column else 'list'}",
            rows.select([*rows.key, column.name], is_wrong),
            "A list needs `index_column`, and an object `key_column`. Filter other values out in "
            "an earlier step.",
            at=("column",),
        )


def _shape_of(document: sql.Node) -> sql.Node:
    """Return the JSON type of a value, which is NULL for text that is not JSON."""
    return sql.template("json_type(TRY_CAST(:document AS JSON))", document=document)
