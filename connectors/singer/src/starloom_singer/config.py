"""Marks the secrets in a tap's config, and writes the config as JSON."""

from __future__ import annotations

import json
import re
from typing import Any

from pydantic import SecretStr

_SECRET = r"passw(?:or)?d|passphrase|secret|token|credential|(?:api|access|private|account).?key"
_SECRET_NAME = re.compile(_SECRET, re.IGNORECASE)


def mark_secrets(value: Any, is_secret: bool = False) -> Any:
    """Mark only credentials as secret: a change in any other value must reload the table."""
    if isinstance(value, dict):
        return {
            name: mark_secrets(item, is_secret or bool(_SECRET_NAME.search(name)))
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [mark_secrets(item, is_secret) for item in value]
    return SecretStr(value) if is_secret and isinstance(value, str) else value


def as_json(value: Any) -> str:
    return json.dumps(
        value,
        default=lambda other: (
            other.get_secret_value() if isinstance(other, SecretStr) else float(other)
        ),
    )
