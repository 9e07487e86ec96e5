"""Parameters are named values, which reach SQL only as literals."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, model_validator

from starloom.datatypes import DataType, PythonValue
from starloom.plugin.options import SCALAR_SCHEMA, DeclaredType, Shorthand, checked_by
from starloom.plugin.scalars import Value


class Parameter(Shorthand):
    """A value, or a value with its type."""

    value: Annotated[Value, checked_by(Value.of, SCALAR_SCHEMA)] = Field(
        description="The parameter's value."
    )
    type: DeclaredType | None = Field(
        None, description="The value's type. By default it follows from how the value is written."
    )

    @model_validator(mode="after")
    def _fits(self) -> Self:
        self.typed()
        return self

    @property
    def data_type(self) -> DataType:
        """The declared type, or else the type that the value is written in."""
        return self.type or self.value.type

    def typed(self) -> PythonValue:
        """Return the value as a Python value of that type."""
        return self.data_type.value(self.value.text)
