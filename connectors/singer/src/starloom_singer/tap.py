"""Runs a tap's process, and leaves neither it nor its files behind."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from starloom import EnvironmentFailure, PrivateStore, Redactor, SourceError
from starloom_singer.config import as_json
from starloom_singer.saved_config import saved_config
from starloom_singer.windows import in_a_job

LONGEST_LINE = 256 * 2**20
_LOG_LINES, _LOG_LINE_BYTES, _MOST_QUOTED = 8, 2**16, 400
_SECONDS_TO_END = 5


class TapFailed(SourceError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, repr=False)
class Tap:
    command: list[str]
    config: dict[str, Any]
    folder: Path
    store: PrivateStore
    max_wait: float

    def __str__(self) -> str:
        return f"The tap '{Path(self.command[0]).name}'"

    def lines(self, *flags: str, files: Mapping[str, Any]) -> Generator[bytes]:
        """Run the tap, and yield its standard output.

        `files` maps each flag to the content of the JSON file that is passed with it.
        """
        with (
            saved_config(self.store, self.command, self.config, self.max_wait) as settings,
            tempfile.TemporaryDirectory(prefix="starloom-tap-") as private,
        ):
            arguments = []
            for flag, content in {"--config": settings.current, **files}.items():
                path = Path(private, f"{flag.lstrip('-')}.json")
                path.touch(0o600)
                path.write_text(as_json(content))
                arguments += [flag, str(path)]
            log = deque[bytes](maxlen=_LOG_LINES)
            with (
                settings.watching(Path(private, "config.json")),
                self._running([*arguments, *flags], log) as process,
            ):
                assert process.stdout
                while line := process.stdout.readline(LONGEST_LINE + 1):
                    if len(line) > LONGEST_LINE:
                        raise SourceError(
                            f"{self} wrote a line of more than {LONGEST_LINE // 2**20} MB, which "
                            "is the limit."
                        )
                    yield line
                status = process.wait()
        if status:
            quoted = self._log_excerpt(log, settings.seen)
            raise TapFailed(f"{self} failed with exit code {status}. {quoted}", status)

    @contextmanager
    def _running(
        self, arguments: list[str], log: deque[bytes]
    ) -> Iterator[subprocess.Popen[bytes]]:
        try:
            process = subprocess.Popen(
                [os.path.expanduser(self.command[0]), *self.command[1:], *arguments],  # noqa: PTH111
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise EnvironmentFailure(
                f"{self} cannot be started: {error.strerror}. Install it, or give its path from "
                "the model's folder in `command`.",
                at=("command",),
            ) from None
        listener = threading.Thread(target=_keep_log_tail, args=(process.stderr, log), daemon=True)
        listener.start()
        try:
            with in_a_job(process.pid):
                yield process
        finally:
            _terminate(process)
            listener.join(_SECONDS_TO_END)

    def _log_excerpt(self, log: deque[bytes], configs: list[dict[str, Any]]) -> str:
        """Return the end of the log with all config values hidden, because any may be a secret."""
        redactor = Redactor()
        for config in configs:
            redactor.add_all(config, "config")
        redactor.add_all(self.command[1:], "command")
        text = redactor.hide_in_output(b"".join(log).decode(errors="replace"))
        lines = [
            "".join(filter(str.isprintable, line[:_MOST_QUOTED])) for line in text.splitlines()
        ]
        return "\n  ".join(["Its log ends:", *lines]) if lines else "It logged nothing."


def _keep_log_tail(stream: IO[bytes], log: deque[bytes]) -> None:
    """Keep only the start of a very long line, because a later piece may begin inside a secret."""
    with stream:
        starts_line = True
        for piece in iter(partial(stream.readline, _LOG_LINE_BYTES), b""):
            if starts_line and piece.strip():
                log.append(piece.rstrip() + b"\n")
            starts_line = piece.endswith(b"\n")


def _terminate(process: subprocess.Popen[bytes]) -> None:
    """End the whole process group, because `command` may be a wrapper around the real tap."""
    assert process.stdout
    process.stdout.close()
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_END)
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
