"""An HTTP response, which shows no credentials in messages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from http.client import responses
from typing import Any

from starloom import Redactor, SourceError
from starloom.batches import parse_json
from starloom_rest.addresses import shown


@dataclass(frozen=True, repr=False)
class Response:
    url: str
    status: int
    headers: Mapping[str, str]
    next_link: str | None
    content: bytes
    mask: Redactor

    @property
    def place(self) -> str:
        return self.mask.hide(shown(self.url))

    def __str__(self) -> str:
        status = f"{self.status} {responses.get(self.status, '')}".strip()
        may_hold_rows = self.status // 100 == 2 and not self.content.lstrip().startswith(b"<")
        excerpt = "" if may_hold_rows else self.mask.excerpt(self.content)
        return f"{self.place} answered {status}" + (f" ({excerpt})" if excerpt else "")

    def json(self) -> Any:
        try:
            return parse_json(self.content)
        except ValueError as error:
            kind = self.headers.get("Content-Type", "no stated type")
            raise SourceError(
                self.mask.hide(f"{self}, as {kind}, which is not valid JSON: {error}. ")
                + "Check `url`, `table` and `auth`."
            ) from None


class RequestRefused(SourceError):
    """The server rejected the request, and a retry would not help."""

    def __init__(self, response: Response, advice: str) -> None:
        super().__init__(f"{response}. {advice}")
        self.status = response.status
