"""Keeps values out of the run log, and erases those that earlier runs have written to it."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from starloom.atomic import atomic_write
from starloom.errors import EnvironmentFailure
from starloom.redactor import MASK
from starloom.runlog.log import RunLog, Status
from starloom.runlog.recorder import Recorder

Reject = Mapping[str, Any]

_TOKEN = re.compile(r"\w+")
_QUOTED_ROWS = re.compile(r"(?m)(?<=^  ).+|(?<=failed on the data: ).+")


class RedactingRecorder(Recorder):
    """It logs no SQL, and each problem only up to where it may start to quote a value."""

    def log_sql(self, sql: str) -> None:
        pass

    def write(self, entry: dict[str, Any]) -> None:
        if problem := entry.get("problem"):
            entry = cut_before_values(entry) | {"problem": cut_before_values(problem)}
        super().write(entry)

    def end(self, status: Status, result: dict[str, Any], has_kept_rows: bool) -> None:
        problems = {
            kind: list(map(cut_before_values, result[kind])) for kind in ("errors", "warnings")
        }
        super().end(status, result | problems | {"notes": []}, has_kept_rows)


def cut_before_values(problem: dict[str, Any]) -> dict[str, Any]:
    return problem | {"message": re.sub(r"""(?s)(['"]|(?<=:)\s).*""", MASK, problem["message"])}


class ValueFinder:
    """A value counts in any letter case, and only as a whole: `Ann` is not in `Anna`."""

    def __init__(self, values: Iterable[str]) -> None:
        self._by_start: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for tokens in (tuple(map(str.lower, _TOKEN.findall(each))) for each in values):
            if tokens:
                self._by_start[tokens[0]].add(tokens)

    def occur_in(self, text: str) -> bool:
        return any(self._spans(text))

    def masked(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in self._spans(text):
            pieces += [text[done:start], MASK] if start >= done else []
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        found = list(_TOKEN.finditer(text))
        tokens = [each[0].lower() for each in found]
        for at, token in enumerate(tokens):
            for value in self._by_start.get(token, ()):
                if tuple(tokens[at : at + len(value)]) == value:
                    yield found[at].start(), found[at + len(value) - 1].end()


def logged_rejects(log: RunLog) -> Iterator[Reject]:
    for path in sorted(log.folder.glob("*.jsonl")):
        for line in _lines(path):
            with suppress(ValueError):
                yield from json.loads(line).get("rejects", ()) if '"rejects"' in line else ()


class LogEraser:
    """A message may quote a version that was never loaded, so all rows that messages show are
    masked, except in the `unconcerned` pipelines."""

    def __init__(
        self, words: ValueFinder, unconcerned: Collection[str], is_erased: Callable[[Reject], bool]
    ) -> None:
        self._words, self._unconcerned, self._is_erased = words, unconcerned, is_erased

    def erase(self, log: RunLog, own_id: int | None, is_dry_run: bool) -> int:
        return edit_log(log, self._clean, own_id, is_dry_run)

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


def edit_log(log: RunLog, clean: Callable[[Any], Any], own_id: int | None, is_dry_run: bool) -> int:
    """Returns how many entries it changes. A file keeps its time, by which it expires."""
    count = 0
    for path in [*log.folder.glob("*.json"), *log.folder.glob("*.jsonl")]:
        old = [] if path.stem == str(own_id) else _lines(path)
        new = [_cleaned(line, clean) for line in old]
        count += sum(one != other for one, other in zip(old, new, strict=True))
        if new != old and not is_dry_run:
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
