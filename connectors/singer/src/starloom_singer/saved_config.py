"""Saves what a tap writes back to its config file, such as a refresh token that rotates."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from starloom import PrivateStore, PrivateValue, StarloomError
from starloom_singer.config import as_json

Config = dict[str, Any]
ConfigPath = tuple[str, ...]

_REFRESH_TOKEN = re.compile(r"refresh.?token$", re.IGNORECASE)
_LOGIN_FIELD = re.compile(r"token|expir|refresh|secret|auth|session", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")
_NUMBER = re.compile(r"-?[\d.]+")
_POLL_SECONDS = 0.05


@contextmanager
def saved_config(
    store: PrivateStore, command: list[str], config: Config, max_wait: float
) -> Iterator[SavedConfig]:
    """Yield the config with its saved changes.

    Taps that were given the same refresh token run one at a time, because each may use it up.
    """
    given = json.loads(as_json(config))
    tokens = {
        path: value
        for path, value in _leaves(given)
        if _REFRESH_TOKEN.search(path[-1]) and value and isinstance(value, str)
    }
    with ExitStack() as held:
        kept = {
            token: held.enter_context(store.locked(token, max_wait))
            for token in sorted({*tokens.values()})
        }
        yield SavedConfig(store, command, given, {path: kept[t] for path, t in tokens.items()})


class SavedConfig:
    """A tap's config, with the changes that the tap has made to it in this and earlier runs.

    A new refresh token is used by every source that was given the old one. Any other change, such
    as an access token, may depend on the account, so it applies only to the same config.
    """

    def __init__(
        self,
        store: PrivateStore,
        command: list[str],
        given: Config,
        tokens: dict[ConfigPath, PrivateValue],
    ) -> None:
        self._store, self._tokens = store, tokens
        undated = [each for each in _leaves(given) if not _DATE.fullmatch(str(each[1]))]
        self._identity = json.dumps([command, sorted(undated)])
        with store.locked(self._identity) as kept:
            self._changes = {tuple(path): value for path, value in kept.read() or []}
        new_tokens = {}
        for path, saved in tokens.items():
            if token := saved.read():
                new_tokens[path] = token
        self.current = deepcopy(given)
        for path, value in (self._changes | new_tokens).items():
            _put(self.current, path, value)
        self.seen = [given, self.current]
        """These are all the versions of the config that the tap may have seen."""

    @contextmanager
    def watching(self, file: Path) -> Iterator[None]:
        """Save each change at once, because this process may be killed before the tap ends."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(_POLL_SECONDS):
                with suppress(StarloomError):  # The final check raises it again.
                    self._save_changes(file)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            self._save_changes(file)

    def _save_changes(self, file: Path) -> None:
        try:
            written = json.loads(file.read_bytes())
        except (OSError, ValueError):  # The tap is still writing it, or died while writing.
            return
        if not isinstance(written, dict) or written == self.current:
            return
        before, changes = dict(_leaves(self.current)), dict(self._changes)
        for path, value in _leaves(written):
            if value == before.get(path) or _is_bookmark(path, value):
                continue
            if path not in self._tokens:
                changes[path] = value
            elif value:
                self._tokens[path].write(value)
        if changes != self._changes:
            with self._store.locked(self._identity) as kept:
                kept.write(list(changes.items()))
        self._changes, self.current = changes, written
        self.seen.append(written)


def _is_bookmark(path: ConfigPath, value: Any) -> bool:
    """Bookmarks are not saved: a later `start_date` would hide rows from a reload or a retry."""
    is_position = _DATE.fullmatch(str(value)) or _NUMBER.fullmatch(str(value))
    return bool(is_position) and not any(map(_LOGIN_FIELD.search, path))


def _leaves(config: Config, above: ConfigPath = ()) -> Iterator[tuple[ConfigPath, Any]]:
    for name, value in config.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value


def _put(config: Config, path: ConfigPath, value: Any) -> None:
    for name in path[:-1]:
        if not isinstance(config.get(name), dict):
            config[name] = {}
        config = config[name]
    config[path[-1]] = value
