"""Reads the run log. Each run has a summary and a file of entries, named by its number."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from starloom.errors import EnvironmentFailure, ModelError, Problem
from starloom.formats import own_folder
from starloom.model.environments import subfolder
from starloom.plugin.events import Event
from starloom.runlog.sharing import retried

Status = Literal["running", "ok", "partial", "failed", "cancelled", "killed"]
_SECONDS_TO_STOP = 60


@dataclass(frozen=True)
class RunRecord:
    """One run, past or under way."""

    id: int
    started: datetime
    trigger: str
    """Such as `command`, `python` or `schedule NAME`."""
    action: str
    """What was asked for, as on the command line."""
    status: Status
    seconds: float
    rows_read: int = 0
    rows_written: int = 0
    category: str | None = None
    """Of its first error."""
    result: dict[str, Any] = field(default_factory=dict)
    """As `run --json` prints it, once it has ended."""


def folder_for(model_folder: Path, environment: str | None, create: bool = False) -> Path:
    return own_folder(model_folder, create) / subfolder(environment)


class RunLog:
    """The runs of one environment."""

    def __init__(self, model_folder: Path, environment: str | None) -> None:
        self._model_folder = model_folder
        self.folder = folder_for(model_folder, environment) / "runs"

    def ids(self) -> list[int]:
        """The newest first."""
        stems = (path.stem for path in self.folder.glob("*.json"))
        return sorted((int(stem) for stem in stems if stem.isdecimal()), reverse=True)

    def latest(self, count: int | None = None) -> list[RunRecord]:
        return [record for id_ in self.ids()[:count] if (record := self._read(id_))]

    def get(self, id_: int | str) -> RunRecord:
        """By its number, or `last`."""
        wanted = str(next(iter(self.ids()), id_) if id_ == "last" else id_)
        if wanted.isdecimal() and (record := self._read(int(wanted))):
            return record
        raise ModelError(f"There is no run '{id_}'. `starloom runs` lists them.")

    def entries(self, id_: int | str) -> Iterator[dict[str, Any]]:
        """Its log so far. Each entry has a `time` and a `kind`."""
        with suppress(FileNotFoundError), self.file(self.get(id_).id, "jsonl").open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # A kill or a full disk may have cut the last one.
                    yield json.loads(line)

    def cancel(self, id_: int | str, wait: bool = True) -> RunRecord:
        """Asks the run to stop. One that is already publishing finishes."""
        record = self.get(id_)
        if record.status != "running":
            raise ModelError(f"Run {record.id} is not running: its status is {record.status}.")
        try:
            self.file(record.id, "cancel").touch()
        except OSError as error:
            raise EnvironmentFailure(f"Cannot write to {self.folder}: {error.strerror}.") from None
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while wait and record.status == "running" and time.monotonic() < deadline:
            time.sleep(0.1)
            record = self.get(record.id)
        return record

    def new_id(self) -> int:
        """Takes the next number, so that no other run gets it."""
        own_folder(self._model_folder, create=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        id_ = max(self.ids(), default=0)
        while True:
            with suppress(FileExistsError):
                self.file(id_ := id_ + 1, "jsonl").touch(exist_ok=False)
                return id_

    def add_error(self, id_: int, error: Problem) -> RunRecord:
        """For whoever has ended a run, to say why. Unless it has published, it has then failed."""
        record, now = self.get(id_), datetime.now(UTC)
        status: Status = "partial" if record.status in ("ok", "partial") else "failed"
        errors = [asdict(error), *record.result.get("errors", ())]
        record = replace(
            record,
            status=status,
            seconds=round((now - record.started).total_seconds(), 3),
            category=error.category,
            result=record.result | {"id": id_, "status": status, "errors": errors},
        )
        entry = Event("problem", message=error.message, problem=error).to_dict()
        try:
            with self.file(id_, "jsonl").open("a", encoding="utf-8") as entries:
                entries.write(f"\n{json.dumps(entry)}\n")  # A kill may have cut the last line.
            self.save(record)
        except OSError as failure:
            raise EnvironmentFailure(
                f"Cannot write to {self.folder}: {failure.strerror}."
            ) from None
        return record

    def save(self, record: RunRecord) -> None:
        """Writes a run's summary."""
        new = self.file(record.id, "new")
        new.write_text(json.dumps(asdict(record) | {"started": record.started.isoformat()}))
        retried(lambda: new.replace(self.file(record.id, "json")))

    def file(self, id_: int, kind: str) -> Path:
        return self.folder / f"{id_}.{kind}"

    def _read(self, id_: int) -> RunRecord | None:
        was_alive = self.is_alive(id_)  # Asked first, as the run may end meanwhile.
        try:
            stored = json.loads(retried(self.file(id_, "json").read_bytes))
        except (FileNotFoundError, ValueError):
            return None
        stored["started"] = datetime.fromisoformat(stored["started"])
        if stored["status"] == "running":
            end, log = time.time(), self.file(id_, "jsonl")
            if not was_alive:
                stored["status"], end = "killed", log.stat().st_mtime if log.exists() else 0
            stored["seconds"] = round(max(end - stored["started"].timestamp(), 0), 3)
        return RunRecord(**stored)

    def is_alive(self, id_: int) -> bool:
        """A run holds its lock for as long as its process lives."""
        if not (path := self.file(id_, "lock")).exists():
            return False
        from filelock import FileLock, Timeout

        try:
            with FileLock(path, timeout=0.05):
                return False
        except (Timeout, PermissionError):
            return True
