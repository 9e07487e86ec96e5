"""The section `openlineage`, and OpenLineage's own environment variables."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urljoin

from pydantic import Field, SecretStr, field_validator

from starloom import Section


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    api_key: str = field(repr=False)
    namespace: str
    timeout: float


class OpenLineage(Section):
    """Where runs send their OpenLineage events."""

    type = "openlineage"
    harmless_options = frozenset({"url", "endpoint", "namespace", "timeout"})

    url: str = Field("", description="The server's address. The default is `OPENLINEAGE_URL`.")
    endpoint: str = Field(
        "",
        description="The path below `url`. The default is `OPENLINEAGE_ENDPOINT`, or "
        "`api/v1/lineage`.",
    )
    api_key: SecretStr | None = Field(
        None, description="The bearer token. The default is `OPENLINEAGE_API_KEY`."
    )
    namespace: str = Field(
        "",
        description="The jobs' namespace. The default is `OPENLINEAGE_NAMESPACE`, or `starloom`.",
    )
    timeout: float = Field(
        3, gt=0, le=3600, description="How many seconds a finished run waits for the server."
    )

    @field_validator("url")
    @classmethod
    def _is_url(cls, url: str) -> str:
        if url and not re.fullmatch(r"https?://\S+", url):
            raise ValueError("`url` starts with https:// or http://.")
        return url

    def resolved(self) -> Endpoint | None:
        """Combine the options with the environment variables. Returns None if nothing is sent."""
        url = self.url or _variable("URL")
        if not url or _variable("DISABLED").lower() == "true":
            return None
        path, api_key = self.endpoint, self.api_key.get_secret_value() if self.api_key else ""
        if _variable("URL") in ("", url):  # Otherwise the variables are for another server.
            path, api_key = path or _variable("ENDPOINT"), api_key or _variable("API_KEY")
        return Endpoint(
            urljoin(url.removesuffix("/") + "/", path or "api/v1/lineage"),
            api_key,
            self.namespace or _variable("NAMESPACE") or "starloom",
            self.timeout,
        )


def _variable(name: str) -> str:
    return os.environ.get(f"OPENLINEAGE_{name}", "").strip()
