"""Fetches an OAuth 2 access token whenever the last one expires or is refused."""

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
from starloom_rest.response import Response
from starloom_rest.transport import Session, Transport

_SHARE_OF_LIFETIME = 0.9


class Tokens:
    """All threads share one instance, because a refresh token may be valid for a single use."""

    def __init__(self, auth: OAuth2, store: PrivateStore) -> None:
        self._auth, self._store = auth, store
        self._secret = revealed(auth.client_secret or "")
        self._refresh_token = revealed(auth.refresh_token or "")
        self._current = Credentials()
        self._expires_at = -math.inf
        self._lock = threading.Lock()

    def credentials(self, transport: Transport) -> Credentials:
        with self._lock:
            transport.mask.add(self._refresh_token)
            if time.monotonic() >= self._expires_at:
                self._renew(replace(transport, pace=Pace()))
            return self._current

    def discard(self, refused: Credentials) -> None:
        with self._lock:
            if refused is self._current:
                self._expires_at = -math.inf

    def _renew(self, transport: Transport) -> None:
        asked_at = time.monotonic()
        grant = _grant(self._refresh(transport) if self._refresh_token else self._fetch(transport))
        self._current = Credentials.bearer(grant["access_token"])
        self._expires_at = math.inf
        with suppress(KeyError, TypeError, ValueError):
            self._expires_at = asked_at + float(grant["expires_in"]) * _SHARE_OF_LIFETIME

    def _refresh(self, transport: Transport) -> Response:
        """Save the new refresh token before anything else can fail: the old one is spent."""
        with self._store.locked(revealed(self._auth.refresh_token or "")) as kept:
            self._refresh_token = kept.read() or self._refresh_token
            transport.mask.add(self._refresh_token)
            response = self._fetch(transport)
            new_token = _new_refresh_token(response)
            if new_token and new_token != self._refresh_token:
                self._refresh_token = new_token
                transport.mask.add(new_token)
                kept.write(new_token)
        return response

    def _fetch(self, transport: Transport) -> Response:
        response = self._request_token(transport, in_header=False)
        if (
            response.status in (400, 401)
            and self._secret
            and b"invalid_grant" not in response.content
        ):
            second = self._request_token(transport, in_header=True)
            response = second if second.status == 200 else response
        if response.status != 200:
            is_spent = self._refresh_token and b"invalid_grant" in response.content
            advice = "Give `auth` a new `refresh_token`." if is_spent else "Check `auth`."
            raise SourceError(f"No token was issued: {response}. {advice}", at=("auth",))
        return response

    def _request_token(self, transport: Transport, in_header: bool) -> Response:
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


def _new_refresh_token(response: Response) -> str | None:
    with suppress(SourceError):
        match response.json():
            case {"refresh_token": str(token)}:
                return token
    return None


def _grant(response: Response) -> dict[str, Any]:
    """Parse a token response. The error quotes none of it, because any field may hold a token."""
    with suppress(SourceError, ValueError):
        match response.json():
            case {"access_token": str(token)} as grant if token:
                return {**grant, "access_token": header_value(token)}
    raise SourceError(
        f"{response.place} gave no JSON with an `access_token`. Check `token_url`.",
        at=("auth", "token_url"),
    )
