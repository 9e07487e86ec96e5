"""OAuth 2 access tokens, fetched when the last one runs out or is refused."""

from __future__ import annotations

import math
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote_plus

import requests

from starloom import Pace, PrivateStore, SourceError
from starloom_rest.api import revealed
from starloom_rest.auth import Credentials, OAuth2, header_value
from starloom_rest.transport import Answer, Session, Transport

_SHARE_OF_LIFETIME = 0.9


class Tokens:
    """One for all threads: a refresh token may be good for a single use."""

    def __init__(self, auth: OAuth2, store: PrivateStore) -> None:
        self._auth, self._store = auth, store
        self._secret = revealed(auth.client_secret or "")
        self._refresh_token = revealed(auth.refresh_token or "")
        self._current = Credentials()
        self._good_until = -math.inf
        self._lock = threading.Lock()

    def credentials(self, transport: Transport) -> Credentials:
        with self._lock:
            transport.mask.add(self._refresh_token)
            if time.monotonic() >= self._good_until:
                self._renew(replace(transport, pace=Pace()))
            return self._current

    def discard(self, refused: Credentials) -> None:
        with self._lock:
            if refused is self._current:
                self._good_until = -math.inf

    def _renew(self, transport: Transport) -> None:
        asked_at = time.monotonic()
        grant = _grant(self._refresh(transport) if self._refresh_token else self._fetch(transport))
        self._current = Credentials.bearer(grant["access_token"])
        self._good_until = math.inf
        with suppress(KeyError, TypeError, ValueError):
            self._good_until = asked_at + float(grant["expires_in"]) * _SHARE_OF_LIFETIME

    def _refresh(self, transport: Transport) -> Answer:
        """The next refresh token is kept before anything else can fail: the last may be spent."""
        with self._store.locked(revealed(self._auth.refresh_token or "")) as kept:
            self._refresh_token = kept.read() or self._refresh_token
            transport.mask.add(self._refresh_token)
            answer = self._fetch(transport)
            if (successor := _successor(answer)) and successor != self._refresh_token:
                self._refresh_token = successor
                transport.mask.add(successor)
                kept.write(successor)
        return answer

    def _fetch(self, transport: Transport) -> Answer:
        answer = self._ask(transport, in_header=False)
        if answer.status in (400, 401) and self._secret and b"invalid_grant" not in answer.content:
            second = self._ask(transport, in_header=True)
            answer = second if second.status == 200 else answer
        if answer.status != 200:
            is_spent = self._refresh_token and b"invalid_grant" in answer.content
            advice = "Give `auth` a new `refresh_token`." if is_spent else "Check `auth`."
            raise SourceError(f"No token was issued: {answer}. {advice}", at=("auth",))
        return answer

    def _ask(self, transport: Transport, in_header: bool) -> Answer:
        """Servers differ in whether they want the client's secret in the form or in a header."""
        auth, headers = self._auth, {}
        form = {
            "grant_type": "refresh_token" if self._refresh_token else "client_credentials",
            "refresh_token": self._refresh_token,
            "scope": " ".join(auth.scopes),
        }
        if in_header:
            headers = Credentials.basic(
                quote_plus(auth.client_id), quote_plus(self._secret)
            ).headers
            transport.mask.add(headers["Authorization"])
        else:
            form |= {"client_id": auth.client_id, "client_secret": self._secret}
        form = {name: value for name, value in form.items() if value}
        with Session() as session:
            return transport.send(
                session, lambda: requests.Request("POST", auth.token_url, headers, data=form)
            )


def _successor(answer: Answer) -> str | None:
    with suppress(SourceError):
        match answer.json():
            case {"refresh_token": str(token)}:
                return token
    return None


def _grant(answer: Answer) -> dict[str, Any]:
    """Nothing of this answer is quoted, since it may hold a token under any name."""
    with suppress(SourceError, ValueError):
        match answer.json():
            case {"access_token": str(token)} as grant if token:
                return {**grant, "access_token": header_value(token)}
    raise SourceError(
        f"{answer.place} gave no JSON with an `access_token`. Check `token_url`.",
        at=("auth", "token_url"),
    )
