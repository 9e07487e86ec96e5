"""Sends requests to an API, and makes sure that credentials go to that API alone."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import urljoin

import requests
from pydantic import SecretStr

from starloom import Pace, Redactor, SourceError
from starloom_rest import addresses
from starloom_rest.api import ApiSource, revealed
from starloom_rest.auth import Basic, Credentials, OAuth2
from starloom_rest.response import RequestRefused, Response
from starloom_rest.tokens import Tokens
from starloom_rest.transport import Session, Transport

MOST_REDIRECTS = 10
_MIN_SECRET_LENGTH = 8
"""A shorter secret may appear in a link by chance."""
_REDIRECTS = (301, 302, 303, 307, 308)

# These are global because each pipeline with `options` has its own copy of the source, and all
# copies must share one rate limit and one token.
_PACES: dict[Hashable, Pace] = {}
_TOKENS: dict[Hashable, Tokens] = {}


@dataclass(frozen=True, repr=False)
class Call:
    url: str
    method: str = "GET"
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """The headers that the protocol needs. Unlike the user's, these may go to any host."""


class Client:
    def __init__(self, source: ApiSource, progress: Callable[[str], None] | None = None) -> None:
        self._source, auth = source, source.auth
        self._origin = addresses.origin(source.url)
        self._mask = _mask_for(source)
        rate = source.requests_per_minute
        pace = _PACES.setdefault((source.folder, self._origin, rate), Pace(rate))
        self._transport = Transport(
            source.timeout, source.retries, source.max_wait, pace, self._mask, progress
        )
        self._credentials, self._tokens = Credentials(), None
        if isinstance(auth, OAuth2):
            grant = tuple(tuple(value) if isinstance(value, list) else value for _, value in auth)
            self._tokens = _TOKENS.setdefault(
                (source.folder, grant), Tokens(auth, source.private_store)
            )
        elif auth:
            self._credentials = auth.credentials()

    def __enter__(self) -> Self:
        self._sessions = ExitStack()
        # Other origins get their own session, because cookies ignore the port and the scheme.
        self._api_session = self._sessions.enter_context(Session())
        self._other_session = self._sessions.enter_context(Session())
        return self

    def __exit__(self, *_: object) -> None:
        self._sessions.close()

    def address(self, path: str, root: str | None = None) -> str:
        """Return the URL of a path below the source's `url`, with the source's parameters."""
        base = addresses.with_query(root or self._source.url, self._source.query)
        own = {name for name, _ in addresses.query_of(f"?{path.partition('?')[2]}")}
        return addresses.below(addresses.without(base, lambda name, _: name in own), path)

    def fetch(self, call: Call) -> Response:
        for _ in range(MOST_REDIRECTS + 1):
            response = self._send(call)
            if response.status // 100 == 2:
                return response
            if response.status not in _REDIRECTS or "Location" not in response.headers:
                raise RequestRefused(response, self._advice(response))
            if response.status == 303:
                call = replace(call, method="GET", body=None)
            call = self.follow(call, response, response.headers["Location"])
        raise SourceError(
            f"{response.place} redirects more than {MOST_REDIRECTS} times. Check `url`."
        )

    def follow(self, call: Call, response: Response, link: str) -> Call:
        """Return the call for a link from the server, which may have copied our query into it."""
        try:
            url = urljoin(response.url, link)
            if self._is_same_origin(url):
                return replace(call, url=url)
        except ValueError:
            raise SourceError(f"{response.place} gave a link that is no web address.") from None
        url = addresses.without(url, self._is_credential)
        # Credentials can be dropped, but dropping other parameters might change the rows.
        carried = [f"`{name}`" for name, _ in set(self._source.query) & {*addresses.query_of(url)}]
        if carried or call.body is not None:
            raise SourceError(
                f"{response.place} points to {self._mask.hide(addresses.shown(url))}, and "
                f"{min(carried, default='`body`')} is not sent to another host, port or scheme. "
                "If you trust that address, put it in `url`."
            )
        return replace(call, url=url)

    def _is_credential(self, name: str, value: str) -> bool:
        own = [each for each in self._source.headers.values() if isinstance(each, SecretStr)]
        sent = [*self._credentials.headers.values(), *self._credentials.params.values()]
        secrets = [each.rpartition(" ")[2] for each in (*sent, *map(revealed, own))]
        return name in self._credentials.params or any(
            secret in value for secret in secrets if len(secret) >= _MIN_SECRET_LENGTH
        )

    def _is_same_origin(self, url: str) -> bool:
        return addresses.origin(url) == self._origin

    def _send(self, call: Call) -> Response:
        if not self._is_same_origin(call.url):
            bare = requests.Request(call.method, call.url, dict(call.headers))
            return self._transport.send(self._other_session, lambda: bare)
        response = self._transport.send(self._api_session, lambda: self._signed(call))
        if response.status == 401 and self._tokens:
            self._tokens.discard(self._credentials)
            response = self._transport.send(self._api_session, lambda: self._signed(call))
        return response

    def _signed(self, call: Call) -> requests.Request:
        if self._tokens:
            self._credentials = self._tokens.credentials(self._transport)
        credentials = self._credentials
        for value in (*credentials.headers.values(), *credentials.params.values()):
            self._mask.add(value)
        headers, body = dict(call.headers), call.body
        if body is not None:
            headers["Content-Type"] = "application/json"
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        headers |= {name: revealed(value) for name, value in self._source.headers.items()}
        url = addresses.with_query(call.url, credentials.params.items())
        return requests.Request(call.method, url, headers | credentials.headers, data=body)

    def _advice(self, response: Response) -> str:
        if not self._is_same_origin(response.url):
            return (
                "The API pointed there, and credentials are not sent to another host, port or "
                "scheme. If you trust that address, put it in `url`."
            )
        if response.status in (401, 403):
            return "Check `auth`, and what it is allowed to read."
        return "Check `url`, `table` and the other options of the request."


def _mask_for(source: ApiSource) -> Redactor:
    mask = Redactor()
    for name, value in (*source.query, *source.headers.items()):
        mask.add(revealed(value), f"<{name}>")
    for _, value in source.auth or ():
        if isinstance(value, SecretStr):
            mask.add(revealed(value))
    if isinstance(source.auth, Basic) and not source.auth.password:
        mask.add(source.auth.user)  # Without a password, the user name is an API key.
    return mask
