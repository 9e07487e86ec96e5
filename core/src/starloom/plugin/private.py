"""Values that a source must keep between runs and show to nobody, such as a rotated token."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starloom.atomic import atomic_write
from starloom.errors import EnvironmentFailure
from starloom.formats import own_folder
from starloom.plugin.waits import SECONDS_BETWEEN_CHECKS, SECONDS_BETWEEN_REPORTS, current_progress

if TYPE_CHECKING:
    from filelock import BaseFileLock


class PrivateStore:
    """Keeps a secret that has replaced a credential in the model, such as a rotated refresh token.

    A value is stored under a hash of the credential that the user gave, so a new credential starts
    afresh. Sources and environments that have the same credential share the value, because
    otherwise each would use up the other's token. The values are in `.starloom/private`, which only
    the user can read and which Git ignores. The source must keep them out of its messages.
    """

    def __init__(self, model_folder: Path) -> None:
        """Open the store of the model in this folder. A source gets it as `private_store`."""
        self._model_folder = model_folder

    @contextmanager
    def locked(self, given: str, timeout: float = 600) -> Iterator[PrivateValue]:
        """Lock the value that is kept for the credential `given`.

        Read it, use it and write its replacement inside the block. Other threads and processes wait
        meanwhile, for at most `timeout` seconds.
        """
        from filelock import FileLock

        name = hashlib.sha256(given.encode(errors="surrogatepass")).hexdigest()[:32]
        folder = own_folder(self._model_folder) / "private"
        lock = FileLock(folder / f"{name}.lock", mode=0o600, thread_local=False)
        with ExitStack() as held:
            try:
                own_folder(self._model_folder, create=True)
                # Windows ignores a file's mode, but gives a folder of this mode to its owner alone.
                folder.mkdir(0o700, exist_ok=True)
                _acquire(lock, timeout)
                held.callback(lock.release)
            except OSError as error:
                # A read-only model still serves a token that is never replaced.
                if folder.exists():
                    raise EnvironmentFailure(
                        f"Cannot use {folder}, where renewed tokens are kept: {error.strerror}. "
                        "Run as the user who owns it."
                    ) from None
            yield PrivateValue(folder / f"{name}.json")


def _acquire(lock: BaseFileLock, timeout: float) -> None:
    from filelock import Timeout

    progress, waited, next_report = current_progress(), 0.0, 0.0
    while True:
        turn = min(timeout - waited, SECONDS_BETWEEN_CHECKS)
        with suppress(Timeout):
            lock.acquire(turn)
            return
        waited += turn
        if waited >= timeout:
            raise EnvironmentFailure(
                "Another command is using the same credential, or another table is, and still was "
                f"after {timeout:,g} seconds. Only one may at a time. Try again when it has ended."
            )
        if progress and waited >= next_report:
            progress(f"waiting up to {timeout - waited:,.0f} s: another read has the same token")
            next_report = waited + SECONDS_BETWEEN_REPORTS
        elif progress:
            progress("")


class PrivateValue:
    """One value in a `PrivateStore`. Use it only while it is locked."""

    def __init__(self, path: Path) -> None:
        """Use the value in this file. `PrivateStore.locked` calls this for you."""
        self._path = path

    def read(self) -> Any:
        """Return the value that was last written, or None if there is none."""
        try:
            return json.loads(self._path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError) as error:
            raise EnvironmentFailure(
                f"Cannot read the renewed token in {self._path}: "
                f"{getattr(error, 'strerror', 'the file is damaged')}. Restore the file, or give "
                "the source a new token."
            ) from None

    def write(self, value: Any) -> None:
        """Store a JSON value at once and atomically. It stays even if the run fails."""
        try:
            with atomic_write(self._path, mode=0o600) as new:
                new.write_text(json.dumps(value))
        except OSError as error:
            raise EnvironmentFailure(
                f"Cannot keep the renewed token in {self._path}: {error.strerror}. Make the folder "
                "writable. If the service then refuses the old token, give the source a new one."
            ) from None
