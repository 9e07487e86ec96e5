"""One request and its answer: paced, timed, limited in size, and tried again."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.client import responses
from typing import Any

import requests
import tenacity
import urllib3

from starloom import Pace, Redactor, SourceError, SourceOffline
from starloom.batches import parse_json
from starloom_rest import rate_limits
from starloom_rest.addresses import shown

MOST_BYTES = 256 * 2**20
TIMEOUTS_PER_ANSWER = 10
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 30
_BACKOFF = tenacity.wait_exponential(multiplier=_FIRST_WAIT, max=_LONGEST_WAIT)
_CHUNK_BYTES = 2**16


@dataclass(frozen=True, repr=False)
class Answer:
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


class Refused(SourceError):
    """The server understood, and asking again would not change its answer."""

    def __init__(self, answer: Answer, advice: str) -> None:
        super().__init__(f"{answer}. {advice}")
        self.status = answer.status


class _Setback(Exception):
    """A failure that may pass."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Session(requests.Session):
    """Follows no redirect, and takes no credentials from ~/.netrc. Proxy settings still count."""

    def __init__(self) -> None:
        super().__init__()
        self.auth = lambda request: request
        self.headers.update({"Accept": "application/json", "User-Agent": "starloom"})

    def get_redirect_target(self, resp: requests.Response) -> None:
        return None


@dataclass(frozen=True)
class Transport:
    timeout: float
    retries: int
    max_wait: float
    pace: Pace
    mask: Redactor
    progress: Callable[[str], None] | None = None

    def send(self, session: Session, compose: Callable[[], requests.Request]) -> Answer:
        """Each try is composed anew, since a token may expire during the wait for it."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Setback),
            stop=tenacity.stop_after_attempt(self.retries + 1),
            wait=_BACKOFF,
            before_sleep=self._hold_back,
            sleep=lambda seconds: None,
            reraise=True,
        )
        try:
            return retrying(self._try, session, compose)
        except _Setback as setback:
            tries = f"{self.retries + 1} times" if self.retries else "once"
            raise SourceOffline(
                f"{setback}. It was tried {tries}; run again later, or raise `retries`.",
                retry=False,
            ) from None

    def _hold_back(self, state: tenacity.RetryCallState) -> None:
        """The wait is for every thread that asks this server."""
        setback = state.outcome and state.outcome.exception()
        assert isinstance(setback, _Setback)
        wait = state.upcoming_sleep if setback.wait is None else setback.wait
        self.pace.hold(wait, "a request failed, and will be tried again")

    def _try(self, session: Session, compose: Callable[[], requests.Request]) -> Answer:
        answer = self._admitted(session, compose)
        if answer.status != 408 and (answer.status < 500 or answer.status == 501):
            return answer
        wait = Pace.asked_wait(answer.headers)
        if wait and wait > self.max_wait:
            raise self._too_long(answer, f"asks for a wait of {wait:,.0f} seconds")
        raise _Setback(str(answer), wait)

    def _admitted(self, session: Session, compose: Callable[[], requests.Request]) -> Answer:
        """The first answer that is no rate limit. That is no failure, and uses up no `retries`."""
        reason = f"the API's rate limit is reached (`max_wait`: {self.max_wait:g} s)"
        waited, least = 0.0, 0.0
        while True:
            self.pace.wait(progress=self.progress)
            answer = self._exchange(session, compose())
            if not rate_limits.is_limited(answer):
                if 0 < (reset := rate_limits.until_reset(answer.headers) or 0) <= self.max_wait:
                    self.pace.hold(reset, reason)
                return answer
            asked, left = rate_limits.asked_wait(answer), self.max_wait - waited
            if left <= 0 or (asked or 0) > left:
                raise self._too_long(
                    answer,
                    f"still does after {waited:,.0f} seconds"
                    if waited or not asked
                    else f"asks for a wait of {asked:,.0f} seconds",
                )
            # The least wait grows, or a server that always asks for none would be asked for ever.
            wait = min(max(least, _FIRST_WAIT if asked is None else asked), left)
            self.pace.hold(wait, reason)
            waited, least = waited + wait, min(2 * (least or _FIRST_WAIT), _LONGEST_WAIT)

    def _too_long(self, answer: Answer, finding: str) -> SourceOffline:
        return SourceOffline(
            f"{answer}, and {finding}; the limit is {self.max_wait:g}. Run again later, raise "
            "`max_wait`, or set `requests_per_minute`.",
            retry=False,
        )

    def _exchange(self, session: Session, request: requests.Request) -> Answer:
        """The library's own messages are never passed on: they quote the query and headers."""
        url = str(request.url)
        place = self.mask.hide(shown(url))
        try:
            with session.request(
                str(request.method),
                url,
                headers=request.headers,
                data=request.data,
                timeout=self.timeout,
                stream=True,
            ) as response:
                content = self._content(response.raw, place)
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise _Setback(
                f"{place} did not answer in time (`timeout`: {self.timeout:g})"
            ) from None
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            raise _failure(place, error) from None
        links = (link for rel, link in response.links.items() if "next" in rel.lower().split())
        next_link = next(links, {}).get("url")
        return Answer(url, response.status_code, response.headers, next_link, content, self.mask)

    def _content(self, raw: Any, place: str) -> bytes:
        deadline = time.monotonic() + TIMEOUTS_PER_ANSWER * self.timeout
        content = bytearray()
        while chunk := raw.read1(_CHUNK_BYTES, decode_content=True):
            content += chunk
            if len(content) + (raw.length_remaining or 0) > MOST_BYTES:
                raise SourceError(
                    f"The answer of {place} is larger than {MOST_BYTES // 2**20} MB, which is the "
                    "limit. Ask for smaller pages."
                )
            if time.monotonic() > deadline:
                raise requests.Timeout
        return bytes(content)


def _failure(place: str, error: BaseException) -> Exception:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return SourceError(
            f"The certificate of {place} is not trusted. If your own authority signed it, name "
            "that authority's file in the variable REQUESTS_CA_BUNDLE."
        )
    if isinstance(error, ValueError):
        return SourceError(f"No valid request to {place} can be made ({type(error).__name__}).")
    while cause := error.__cause__ or error.__context__:
        error = cause
    reason = getattr(error, "strerror", None) or type(error).__name__
    return _Setback(f"The connection to {place} failed ({reason})")
