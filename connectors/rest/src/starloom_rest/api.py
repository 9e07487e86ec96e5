"""The connection options that the `rest` and `odata` sources share."""

from __future__ import annotations

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr

from starloom import ListOf, Source
from starloom_rest.addresses import Url, query_of
from starloom_rest.auth import Auth, HeaderName, header_value

_CREDENTIAL = re.compile(
    r"password|secret|token|authorization|cookie|signature|^(key|sig|auth)$"
    r"|(api|access|app|subscription|functions).?key",
    re.IGNORECASE,
)


def revealed(value: str | SecretStr) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def _secret_if_credential(name: str, text: str) -> str | SecretStr:
    """Mark only credentials as secret: a change in any other value must reload the table."""
    return SecretStr(text) if _CREDENTIAL.search(name) else text


def _headers(given: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _secret_if_credential(name, header_value(revealed(value)))
        for name, value in given.items()
    }


def _params(given: dict[str, Any]) -> dict[str, Any]:
    return {
        name: [_secret_if_credential(name, revealed(each)) for each in given[name]]
        for name in given
    }


class ApiSource(Source):
    location_options = ("url",)
    operational_options = ("timeout", "requests_per_minute", "max_wait")
    harmless_options = frozenset(
        {
            "url",
            "timeout",
            "requests_per_minute",
            "max_wait",
            "headers.Accept",
            "headers.Content-Type",
        }
    )

    url: Url = Field(description="The base address of the API.")
    auth: Auth | None = Field(
        None, description="How to log in: `bearer`, `basic`, `api_key` or `oauth2`."
    )
    headers: Annotated[dict[HeaderName, str | SecretStr], AfterValidator(_headers)] = Field(
        {}, description="These headers are sent with every request."
    )
    params: Annotated[dict[str, ListOf[str | SecretStr]], AfterValidator(_params)] = Field(
        {}, description="The query parameters. A list repeats its parameter."
    )
    timeout: float = Field(
        60, gt=0, le=86_400, description="How many seconds the server may stay silent."
    )
    requests_per_minute: float | None = Field(
        None, ge=0.01, description="The rate limit, which all tables share."
    )
    max_wait: float = Field(
        300, ge=0, le=86_400, description="How many seconds a request may wait for a rate limit."
    )

    @property
    def query(self) -> list[tuple[str, str]]:
        """The parameters in `url` and in `params`."""
        given = [(name, revealed(each)) for name in self.params for each in self.params[name]]
        return [pair for pair in query_of(self.url) if pair[0] not in self.params] + given
