"""Recognises stored files after an edit of `path` or `table` has changed their names."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from itertools import takewhile

from starloom import Listing, PartMove
from starloom.files.location import is_glob

_PERIOD = re.compile(r"(?i)(?<!\d)(?:19|20)\d\d(?:[-_/][01]\d)?(?!\d)|fy\d+")


def period_in(folder: str) -> str:
    """Return the last year or month that a path names, such as `2024`, `2024-03` or `FY24`."""
    found = _PERIOD.findall(folder)
    return str(found[-1]) if found else ""


def find_move(stored: Listing, present: Listing, exists: Callable[[str], bool]) -> PartMove | None:
    """Decide whether the present folder has the stored files, or others of the same names."""
    old_folder, new_folder = _folder(stored), _folder(present)
    period_of_table = period_in(old_folder)
    old_period = period_of_table or stored.period
    new_period = period_in(new_folder) or present.period
    is_other_period = old_period and old_period != new_period and (new_period or period_of_table)

    versions = {part.name: part.version for part in present.parts}
    has_same_file = any(
        part.version == versions.get(new_folder + part.name.removeprefix(old_folder))
        for part in stored.parts
        if part.version
    )
    if is_other_period and not has_same_file:
        # `2025/jan.csv` must not replace `2024/jan.csv`, so the stored names keep their period.
        prefix = "" if period_of_table else f"{old_period}/"
        return PartMove("", prefix, table=prefix + stored.table)
    if old_folder != new_folder and not any(exists(part.name) for part in stored.parts):
        return PartMove(old_folder, new_folder)
    return None


def _folder(listing: Listing) -> str:
    """Return the folders that start a table's name, before any glob and before the file's name."""
    table, files = listing.table, [part.name for part in listing.parts]
    steps = list(takewhile(lambda step: not is_glob(step), posixpath.normpath(table).split("/")))
    if not files and not is_glob(table):
        steps.pop()
    while steps and not all(name.startswith("/".join(steps) + "/") for name in files):
        steps.pop()
    return "".join(f"{step}/" for step in steps)
