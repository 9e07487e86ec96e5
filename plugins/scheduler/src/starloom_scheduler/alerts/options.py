"""The section `alerts`."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from starloom import Options, Section

_ADDRESS = r"[\w.!#$%&'*+/^`{|}~=-]+@[\w.-]+"
_MAILBOX = re.compile(rf"({_ADDRESS})|[^<>\r\n]*<({_ADDRESS})>")


def addresses_of(people: Iterable[str]) -> list[str]:
    """The addresses of the people who are written as `address` or `Name <address>`."""
    matches = (_MAILBOX.fullmatch(each.strip()) for each in people)
    return list(dict.fromkeys(match[1] or match[2] for match in matches if match))


class Smtp(Options):
    harmless_options = frozenset({"host", "port", "ca_file", "user", "from"})

    host: str = Field(min_length=1, description="The mail server.")
    port: int | None = Field(
        None,
        ge=1,
        le=65535,
        description="The default is 587, or 465 with `tls: implicit`, or 25 with `tls: none`.",
    )
    tls: Literal["starttls", "implicit", "none"] = Field(
        "starttls",
        description="The encryption: `starttls`, `implicit` (TLS from the first byte) or `none`.",
    )
    ca_file: str | None = Field(
        None, description="A PEM file of the authorities to trust, in place of the system's."
    )
    user: str | None = Field(None, description="The user to log in as.")
    password: SecretStr | None = Field(
        None, description="The user's password. Write it as `${NAME}`."
    )
    sender: str = Field(alias="from", description="The sender, as `address` or `Name <address>`.")

    @field_validator("sender")
    @classmethod
    def _is_mailbox(cls, text: str) -> str:
        if not addresses_of([text]):
            raise ValueError("`from` is an address, such as starloom@example.com.")
        return text.strip()

    @model_validator(mode="after")
    def _logs_in_safely(self) -> Self:
        if (self.user is None) != (self.password is None):
            raise ValueError("`user` and `password` go together.")
        if self.password and self.tls == "none" and not _is_this_machine(self.host):
            raise ValueError(
                "With `tls: none` the password would cross the network as it is. "
                "Choose `starttls` or `implicit`."
            )
        return self


class Alerts(Section):
    """Where the alerts of the schedules go."""

    type = "alerts"

    smtp: Smtp | None = Field(
        None, description="The server that sends mail to the model's `owners`."
    )
    webhook: SecretStr | None = Field(None, description="A URL to post to. Write it as `${NAME}`.")

    @field_validator("webhook")
    @classmethod
    def _is_url(cls, url: SecretStr) -> SecretStr | None:
        if url and not re.fullmatch(r"https?://\S+", url.get_secret_value()):
            raise ValueError("`webhook` is a URL that starts with https:// or http://.")
        return url or None


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
