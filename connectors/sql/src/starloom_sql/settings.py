"""The options of an sql source, as the modules that connect and read receive them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import SecretStr


@dataclass(frozen=True, repr=False)
class Settings:
    folder: Path
    url: str
    user: str | None
    password: SecretStr | None
    schema_name: str | None
    connect_args: dict[str, Any]
    isolation_level: str | None
    timeout: int | None
    batch_rows: int
