"""Parameters: named values that reach SQL only as literals."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import Field, GetJsonSchemaHandler, model_validator

from starloom.datatypes import DataType, PythonValue
from starloom.plugin.options import SCALAR_SCHEMA, DeclaredType, Options, checked_by
from starloom.plugin.scalars import Value


class Parameter(Options):
    """A value, or a value with its type."""

    value: Annotated[Value, checked_by(Value.of, SCALAR_SCHEMA)] = Field(description="The value.")
    type: DeclaredType | None = Field(None, description="By default, as it is written.")

    @model_validator(mode="before")
    @classmethod
    def _bare_value(cls, given: Any) -> Any:
        if given is None or (isinstance(given, dict) and given.get("value", "") is None):
            raise ValueError("A parameter needs a value.")
        return given if isinstance(given, dict | Parameter) else {"value": given}

    @model_validator(mode="after")
    def _fits(self) -> Self:
        self.typed()
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {"anyOf": [SCALAR_SCHEMA, handler(schema)]}

    @property
    def data_type(self) -> DataType:
        return self.type or self.value.type

    def typed(self) -> PythonValue:
        return self.data_type.value(self.value.text)
