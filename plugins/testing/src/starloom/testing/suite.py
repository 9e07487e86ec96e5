"""The tests that apply to every plugin type with options."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import pytest
from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from starloom import PluginType, names
from starloom.testing.models import Given
from starloom.testing.secrets import secrets_of

_CREDENTIAL = re.compile(
    r"(pwd|password|passphrase|secret|(?<!page_)(?<!next_)token|(api|access|private|secret)_?key)$",
    re.IGNORECASE,
)


class TypeSuite:
    def _built(self, options: Given, folder: Path) -> PluginType:
        raise NotImplementedError

    def test_options_have_descriptions(self, options: Given, tmp_path: Path) -> None:
        """Each option has a description, and the editor's JSON Schema can be made."""
        form = type(self._built(options, tmp_path))
        bare = [name for name, field in _fields(form) if not field.description]
        assert not bare, (
            f"The option {names.listed(bare)} has no description for editors to show. Declare it "
            'with `= Field(description="...")`.'
        )
        form.model_json_schema()

    def test_credentials_are_secret_strings(self, options: Given, tmp_path: Path) -> None:
        """An option that is named like a credential is a `SecretStr`."""
        for name, field in _fields(type(self._built(options, tmp_path))):
            types = list(_types_in(field.annotation))
            assert not (_CREDENTIAL.search(name) and str in types and SecretStr not in types), (
                f"The option '{name}' looks like a credential, so messages and stored state must "
                "not have it. Declare it as a `pydantic.SecretStr`."
            )

    def _secrets(self, options: Given, folder: Path) -> list[str]:
        """Return the secrets in the options.

        Skip the test if the type has some and none is given.
        """
        built = self._built(options, folder)
        secrets = secrets_of(built)
        for name, field in type(built).model_fields.items():
            if SecretStr in (field.annotation, *get_args(field.annotation)) and not secrets:
                pytest.skip(f"Give `{name}` a value in `options`, to test that it stays secret.")
        return secrets


def _fields(form: type[BaseModel], above: tuple[type, ...] = ()) -> Iterator[tuple[str, FieldInfo]]:
    """Yield the fields of an options class, and those of the classes nested in it."""
    form.model_rebuild()
    for name, field in form.model_fields.items():
        yield field.alias or name, field
        for inner in _types_in(field.annotation):
            if issubclass(inner, BaseModel) and inner not in (form, *above):
                yield from _fields(inner, (form, *above))


def _types_in(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for each in get_args(annotation):
        yield from _types_in(each)
