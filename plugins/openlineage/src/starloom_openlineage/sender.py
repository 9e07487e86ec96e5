"""Posts events in order from a thread, so that the run does not wait for the server."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from queue import SimpleQueue

import requests

from starloom import EnvironmentFailure
from starloom_openlineage.options import Endpoint
from starloom_openlineage.spec import Json

_SECONDS_TO_ANSWER = 30


class Sender:
    def __init__(self, endpoint: Endpoint) -> None:
        self.failure: str | None = None
        """Why sending has stopped. The text never quotes the URL or the key."""
        self._endpoint, self._waiting = endpoint, SimpleQueue[Json | None]()
        self._thread = threading.Thread(target=self._post_all, daemon=True)
        self._thread.start()

    def send(self, events: Iterable[Json]) -> None:
        for event in events:
            self._waiting.put(event)

    def finish(self) -> None:
        """Wait for the queue to empty. Raises if an event has not arrived in time."""
        self._waiting.put(None)
        self._thread.join(self._endpoint.timeout)
        if self._thread.is_alive() and not self.failure:
            self.failure = f"took longer than the `timeout` of {self._endpoint.timeout:g} s"
        if self.failure:
            raise EnvironmentFailure(f"The OpenLineage server {self.failure}, so events were lost.")

    def _post_all(self) -> None:
        with requests.Session() as session:
            if self._endpoint.api_key:
                session.auth = self._with_key
            while not self.failure and (event := self._waiting.get()):
                self._post(session, event)

    def _post(self, session: requests.Session, event: Json) -> None:
        try:
            status = session.post(
                self._endpoint.url, json=event, timeout=_SECONDS_TO_ANSWER, allow_redirects=False
            ).status_code
        except (OSError, ValueError) as error:
            self.failure = f"cannot be reached ({type(error).__name__})"
        else:
            if status >= 300:
                self.failure = f"answered with status {status}"

    def _with_key(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """requests would replace a plain Authorization header with an entry from .netrc."""
        request.headers["Authorization"] = f"Bearer {self._endpoint.api_key}"
        return request
