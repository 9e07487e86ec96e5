"""Erases values from the run log."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from starloom.atomic import atomic_write
from starloom.errors import EnvironmentFailure
from starloom.run.guards import MASK
from starloom.run.unload.rejects import Reject
from starloom.run.unload.words import Words
from starloom.runlog.log import RunLog

_QUOTED_ROWS = re.compile(r"(?m)(?<=^  ).+|(?<=failed on the data: ).+")


def logged_rejects(log: RunLog) -> Iterator[Reject]:
    for path in sorted(log.folder.glob("*.jsonl")):
        for line in _lines(path):
            with suppress(ValueError):
                yield from json.loads(line).get("rejects", ()) if '"rejects"' in line else ()


class LogEraser:
    """A message may quote a version that was never loaded, so all rows that messages show are
    masked, except in the `unconcerned` pipelines."""

    def __init__(
        self, words: Words, unconcerned: Collection[str], is_erased: Callable[[Reject], bool]
    ) -> None:
        self._words, self._unconcerned, self._is_erased = words, unconcerned, is_erased

    def erase(self, log: RunLog, own_id: int | None, is_trial: bool) -> int:
        return edit_log(log, self._clean, own_id, is_trial)

    def _clean(self, node: Any) -> Any:
        if isinstance(node, list):
            return list(map(self._clean, node))
        if not isinstance(node, dict):
            return node
        node = {k: v if k == "rejects" else self._clean(v) for k, v in node.items()}
        if isinstance(node.get("rejects"), list):
            node["rejects"] = [each for each in node["rejects"] if not self._is_erased(each)]
        if isinstance(message := node.get("message"), str):
            is_problem = "category" in node or "problem" in node
            if is_problem and node.get("pipeline") not in self._unconcerned:
                message = _QUOTED_ROWS.sub(MASK, message)
            if is_problem:
                message = self._words.masked(message)
            elif node.get("kind") == "sql":
                message = re.sub(r"'[^']*'", lambda found: self._words.masked(found[0]), message)
            node["message"] = message
        return node


def edit_log(log: RunLog, clean: Callable[[Any], Any], own_id: int | None, is_trial: bool) -> int:
    """Returns how many entries it changes. A file keeps its time, by which it expires."""
    count = 0
    for path in [*log.folder.glob("*.json"), *log.folder.glob("*.jsonl")]:
        old = [] if path.stem == str(own_id) else _lines(path)
        new = [_cleaned(line, clean) for line in old]
        count += sum(one != other for one, other in zip(old, new, strict=True))
        if new != old and not is_trial:
            _rewrite(path, "\n".join(new))
    return count


def _cleaned(line: str, clean: Callable[[Any], Any]) -> str:
    try:
        entry = json.loads(line)
    except ValueError:  # A kill has cut it, and so nobody reads it.
        return ""
    return line if (new := clean(entry)) == entry else json.dumps(new, ensure_ascii=False)


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8", "replace").split("\n")
    except FileNotFoundError:
        return []
    except OSError as error:
        raise EnvironmentFailure(f"Cannot read {path}: {error.strerror}.") from None


def _rewrite(path: Path, text: str) -> None:
    try:
        times = path.stat()
        with atomic_write(path) as new:
            new.write_text(text, "utf-8", "replace")
            os.utime(new, ns=(times.st_atime_ns, times.st_mtime_ns))
    except OSError as error:
        raise EnvironmentFailure(f"Cannot erase from {path}: {error.strerror}.") from None
