"""The kinds of `auth`."""

from __future__ import annotations

import re
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from starloom import ListOf, Options
from starloom_rest.addresses import Url


def header_value(text: str) -> str:
    text = text.strip()
    if not re.fullmatch(r"[\t -~]*", text):
        raise ValueError("A header cannot hold a line break or a character outside ASCII.")
    return text


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("A header's name is one word without a colon, such as X-API-Key.")
    return name


def _token(secret: SecretStr) -> SecretStr:
    text = header_value(secret.get_secret_value())
    if not text:
        raise ValueError("The credential is empty.")
    return SecretStr(text)


HeaderName = Annotated[str, AfterValidator(_header_name)]
Token = Annotated[SecretStr, AfterValidator(_token)]


@dataclass(frozen=True)
class Credentials:
    """The headers and query parameters that authenticate one request."""

    headers: dict[str, str] = field(default_factory=dict, repr=False)
    params: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def bearer(cls, token: str) -> Credentials:
        return cls({"Authorization": f"Bearer {token}"})

    @classmethod
    def basic(cls, user: str, password: str) -> Credentials:
        return cls({"Authorization": "Basic " + b64encode(f"{user}:{password}".encode()).decode()})


class Bearer(Options):
    """A fixed token, in the Authorization header."""

    type: Literal["bearer"] = Field(description="Chooses this method.")
    token: Token = Field(description="The token to send after the word `Bearer`.")

    def credentials(self) -> Credentials:
        return Credentials.bearer(self.token.get_secret_value().removeprefix("Bearer "))


class Basic(Options):
    """HTTP Basic authentication."""

    type: Literal["basic"] = Field(description="Chooses this method.")
    user: str = Field(description="The user's name.")
    password: SecretStr = Field(SecretStr(""), description="The user's password.")

    def credentials(self) -> Credentials:
        return Credentials.basic(self.user, self.password.get_secret_value())


class ApiKey(Options):
    """A key, in a header or in the query."""

    harmless_options = frozenset({"header", "param"})

    type: Literal["api_key"] = Field(description="Chooses this method.")
    api_key: Token = Field(description="The key to send.")
    header: HeaderName | None = Field(None, description="The header that carries the key.")
    param: str | None = Field(None, description="The query parameter that carries the key.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.header) == bool(self.param):
            raise ValueError("Say where the key goes, with either `header` or `param`.")
        return self

    def credentials(self) -> Credentials:
        key = {self.header or self.param or "": self.api_key.get_secret_value()}
        return Credentials(headers=key) if self.header else Credentials(params=key)


class OAuth2(Options):
    """Tokens that are fetched as they are needed."""

    harmless_options = frozenset({"token_url", "client_id", "scopes"})

    type: Literal["oauth2"] = Field(description="Chooses this method.")
    token_url: Url = Field(description="The address that issues tokens.")
    client_id: str = Field(description="The application's identifier.")
    client_secret: SecretStr | None = Field(None, description="The application's secret.")
    scopes: ListOf[str] = Field([], description="The permissions to ask for.")
    refresh_token: SecretStr | None = Field(
        None, description="A user's refresh token. Without it, client credentials are used."
    )

    @model_validator(mode="after")
    def _has_secret(self) -> Self:
        if not (self.client_secret or self.refresh_token):
            raise ValueError("`oauth2` needs a `client_secret`, a `refresh_token`, or both.")
        return self


_KINDS: dict[str, type[Options]] = {
    "bearer": Bearer,
    "basic": Basic,
    "api_key": ApiKey,
    "oauth2": OAuth2,
}


def _parse_auth(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, Options):
        return given
    kind = _KINDS.get(str(given.get("type"))) if isinstance(given, dict) else None
    if kind is None:
        raise ValueError(f"`auth` needs a `type`, one of: {', '.join(_KINDS)}.")
    return kind.model_validate(given, context=info.context)


Auth = Annotated[Bearer | Basic | ApiKey | OAuth2, BeforeValidator(_parse_auth)]
