"""Builds the JSON schema for typed answers, and checks the answers against it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from starloom import DataType, Unanswered

_JSON_TYPES = {"integer": "integer", "decimal": "number", "float": "number", "boolean": "boolean"}
_PYTHON_TYPES = {"string": str, "integer": Decimal, "number": Decimal, "boolean": bool}
# These formats are described in words, because Azure refuses `format` and `pattern`.
_FORMS = {
    "date": "A date as YYYY-MM-DD.",
    "time": "A time as HH:MM:SS.",
    "timestamp": "A date and time as YYYY-MM-DDTHH:MM:SS, with no offset.",
    "timestamptz": "A date and time as YYYY-MM-DDTHH:MM:SS+HH:MM, with its offset.",
}


@dataclass(frozen=True)
class Output:
    type: DataType
    choices: tuple[str, ...] = ()
    may_be_null: bool = False

    @classmethod
    def of(cls, given: str | list[str | None]) -> Output:
        """Parse a list of choices, or a type with an optional `or null`. Raise ValueError."""
        if isinstance(given, list):
            choices = tuple(dict.fromkeys(str(each) for each in given if each is not None))
            if not choices:
                raise ValueError("The list of choices is empty.")
            return cls(DataType("text"), choices, None in given)
        declared, nullable = re.subn(r"(?i)\s+or\s+null\s*$", "", given)
        type_ = DataType.parse(declared)
        if type_.kind in ("json", "binary"):
            raise ValueError(f"An answer cannot have the type {type_}.")
        return cls(type_, may_be_null=bool(nullable))

    def schema(self) -> dict[str, Any]:
        type_ = self.type
        schema: dict[str, Any] = {"type": self._json_type}
        if self.may_be_null:
            schema["type"] = [self._json_type, "null"]
        if self.choices:
            schema["enum"] = [*self.choices, None] if self.may_be_null else list(self.choices)
        if type_.kind == "decimal":
            schema["description"] = f"A number with at most {type_.scale} decimal places."
        elif type_.length:
            schema["description"] = f"At most {type_.length} characters."
        elif type_.kind in _FORMS:
            schema["description"] = _FORMS[type_.kind]
        return schema

    def value(self, given: object) -> object:
        """Convert an answer's value. Raise ValueError unless it fits the type exactly."""
        if given is None and self.may_be_null:
            return None
        if not isinstance(given, _PYTHON_TYPES[self._json_type]):
            raise ValueError
        if self.choices and given not in self.choices:
            raise ValueError
        value = self.type.value(storable(str(given)))
        has_zone = isinstance(value, datetime | time) and value.tzinfo is not None
        if has_zone != (self.type.kind == "timestamptz"):
            raise ValueError
        if isinstance(value, Decimal):  # Arrow refuses zeros past the scale.
            return Decimal(f"{value:.{self.type.scale}f}")
        return value

    @property
    def _json_type(self) -> str:
        return _JSON_TYPES.get(self.type.kind, "string")


def response_format(outputs: Mapping[str, Output]) -> dict[str, Any]:
    schema = {
        "type": "object",
        "properties": {name: output.schema() for name, output in outputs.items()},
        "required": list(outputs),
        "additionalProperties": False,
    }
    return {"type": "json_schema", "json_schema": {"name": "row", "strict": True, "schema": schema}}


def read(answer: str, outputs: Mapping[str, Output]) -> list[object]:
    """Return each output's value, or the whole text if there are no outputs. Raise Unanswered."""
    try:
        if not outputs:
            return [storable(answer)]
        given = json.loads(answer, parse_int=Decimal, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        raise Unanswered(
            f"the answer is not {'JSON' if outputs else 'text'}", ascii(answer)
        ) from None
    values = []
    for name, output in outputs.items():
        if not isinstance(given, dict) or name not in given:
            raise Unanswered(f"the answer has no '{name}'", ascii(answer))
        try:
            values.append(output.value(given[name]))
        except ValueError:
            wanted = "one of the choices" if output.choices else f"of the type {output.type}"
            raise Unanswered(f"the answer's '{name}' is not {wanted}", ascii(answer)) from None
    return values


def storable(text: str) -> str:
    """Refuse NUL and lone surrogates, which JSON can express but a warehouse cannot store."""
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise ValueError
    return text
