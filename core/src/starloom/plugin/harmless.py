"""Decides which options may be stored and shown. A plugin must declare them harmless."""

from __future__ import annotations

from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr

from starloom.errors import KeyPath


def is_harmless(form: Any, path: KeyPath, value: str, is_declared: bool = False) -> bool:
    """Return whether the `value` at `path`, within the type `form`, is known to be no secret.

    A boolean or a fixed choice cannot hold a secret, and so needs no declaration.
    """
    origin, parts = get_origin(form), get_args(form)
    if origin is Annotated:
        return is_harmless(parts[0], path, value, is_declared)
    if form is SecretStr or (origin in (Union, UnionType) and SecretStr in parts and not path):
        return is_declared and str in parts
    if origin in (Union, UnionType):
        choices = (each for each in parts if each is not type(None))
        return any(is_harmless(each, path, value, is_declared) for each in choices)
    if origin is list:  # One item may stand alone.
        rest = path[1:] if path and isinstance(path[0], int) else path
        return is_harmless(parts[0], rest, value, is_declared)
    if origin in (dict, Mapping) and path:
        return is_harmless(parts[1], path[1:], value, is_declared)
    if isinstance(form, type) and issubclass(form, BaseModel) and path:
        fields = {field.alias or name: name for name, field in form.model_fields.items()}
        if (name := fields.get(str(path[0]))) is None:
            return is_declared
        is_declared = is_declared or _declares(form, name, path)
        return is_harmless(form.model_fields[name].annotation, path[1:], value, is_declared)
    if origin is Literal:
        return is_declared or value in map(str, parts)
    return is_declared or (form is bool and value.lower() in ("true", "false"))


def _declares(form: type[BaseModel], field: str, path: KeyPath) -> bool:
    """Return whether the class declares the field harmless.

    A base class's declaration does not cover a field that a subclass defines again.
    """
    starts = {".".join(map(str, path[:end])).lower() for end in range(1, len(path) + 1)}
    for each in form.__mro__:
        declared = {name.lower() for name in vars(each).get("harmless_options", ())}
        is_own = field in getattr(each, "__annotations__", {})
        if declared & starts or (is_own and "*" in declared):
            return True
        if is_own:
            break
    return False
