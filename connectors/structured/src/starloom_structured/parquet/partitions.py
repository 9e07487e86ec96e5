"""Reads folders such as `year=2025`, whose names hold a column that their files leave out."""

from __future__ import annotations

import re
from urllib.parse import unquote

_FOLDER = re.compile(r"([^=]+)=(.*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_partition(folder: str) -> bool:
    return bool(_FOLDER.fullmatch(folder))


def partition_values(file: str) -> dict[str, str | None]:
    found = filter(None, map(_FOLDER.fullmatch, file.split("/")[:-1]))
    return {unquote(each[1]): None if each[2] == _NULL else unquote(each[2]) for each in found}
