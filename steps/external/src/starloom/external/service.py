"""The client of an external lookup's service, and the ways in which a request can fail."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from http.client import responses
from typing import Any, ClassVar

from starloom import Pace, SourceError


class Unanswered(Exception):
    """An error for one input, which got no usable answer. It is asked again in the next run."""

    def __init__(self, reason: str, detail: str = "") -> None:
        """`reason` completes the sentence "There is no answer, as ...". It must not quote the
        input.

        Put anything that might quote it, such as the service's own words, in `detail`. That is not
        shown if the inputs are private.
        """
        super().__init__(reason)
        self.reason, self.detail = reason, detail


class ServiceBusy(Unanswered):
    """A temporary failure, after which the request is sent again."""

    def __init__(
        self, reason: str, detail: str = "", *, wait: float | None = None, throttled: bool = False
    ) -> None:
        """`wait` is how many seconds the service asks for. `throttled` marks a rate limit."""
        super().__init__(reason, detail)
        self.wait, self.throttled = wait, throttled


class Service(ABC):
    """The client of an external lookup's service.

    Its inputs are called questions. Questions and answers are JSON values. Starloom batches,
    rate-limits, retries and caches the requests.
    """

    name: ClassVar[str]
    """The name to show in messages and in `starloom cache stats`."""
    install: ClassVar[str] = "it"
    """What the user should install if `open` cannot import a module."""
    batch_size: ClassVar[int] = 1
    """How many questions one request may hold."""
    requests_per_minute: ClassVar[float | None] = None
    """The service's rate limit, which applies unless the step sets its own."""
    keeps_for_days: ClassVar[int | None] = None
    """How many days an answer may be cached, unless the step sets `expires_after`."""
    is_parallel: ClassVar[bool] = True
    """Whether several threads may call `ask` at once."""

    @abstractmethod
    def identity(self) -> object:
        """Return, as JSON, everything besides the question that an answer depends on.

        Its hash is part of the cache key, and the value itself is not stored.
        """

    def open(self) -> None:  # noqa: B027
        """Import libraries and make clients. It is called only if there is something to ask."""

    def close(self) -> None:  # noqa: B027
        """Release whatever `open` acquired."""

    @abstractmethod
    def ask(self, questions: Sequence[Any]) -> Sequence[Any]:
        """Send one request, without retries. Return an answer or an `Unanswered` for each question.

        Raise `ServiceBusy` to have the request sent again, `Unanswered` to have its questions sent
        one by one, or a `StarloomError` to stop the run.
        """

    def failure(
        self, status: int, headers: Mapping[str, str], code: str = "", detail: str = ""
    ) -> Exception:
        """Return the exception that `ask` should raise for an HTTP status."""
        if status == 402 or (status == 403 and "quota" in detail.lower()):
            return SourceError(
                f"The quota of {self.name} is used up. Wait until it is renewed, or move to a paid "
                "tier, and run again; the answers so far are kept."
            )
        said = f"{self.name} answered {status} {responses.get(status, '')}".strip()
        if code:
            said += f" ({code})"
        sentence = said[0].upper() + said[1:]
        if status in (401, 403):
            return SourceError(
                f"{sentence}. Check that `api_key` is a current key of the resource at `endpoint`, "
                "and that it may be used from this machine.",
                at=("api_key",),
            )
        if status < 400 or status in (404, 405, 407, 410, 501):
            message = f"{sentence}. Check `endpoint`."
            if status < 400:
                message += " A redirect is not followed, as the key would go with it."
            return SourceError(message, at=("endpoint",))
        if status in (408, 409, 429) or status >= 500:
            return ServiceBusy(said, detail, wait=Pace.asked_wait(headers), throttled=status == 429)
        return Unanswered(said, detail)

    def lost(self, error: BaseException) -> Exception:
        """Return the exception that `ask` should raise for a connection error.

        It leaves out the error's own text, which may quote the request's headers.
        """
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return SourceError(
                f"The certificate of {self.name} is not trusted. If your own authority signed it, "
                "name that authority's file in the variables REQUESTS_CA_BUNDLE and SSL_CERT_FILE.",
                at=("endpoint",),
            )
        while cause := error.__cause__ or error.__context__:
            error = cause
        reason = getattr(error, "strerror", None) or type(error).__name__
        if "Timeout" in reason:
            return ServiceBusy(f"{self.name} did not answer in time (see `timeout`)")
        return ServiceBusy(f"the connection to {self.name} failed ({reason})")

    def garbled(self) -> Exception:
        """Return the exception that `ask` should raise for a response that it cannot parse."""
        return ServiceBusy(f"the reply is not one that {self.name} gives; is `endpoint` right?")
