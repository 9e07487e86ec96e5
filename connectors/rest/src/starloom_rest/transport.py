"""Sends one request, with a rate limit, a timeout, a size limit and retries."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import requests
import tenacity
import urllib3

from starloom import Pace, Redactor, SourceError, SourceOffline
from starloom_rest import rate_limits
from starloom_rest.addresses import shown
from starloom_rest.response import Response

MOST_BYTES = 256 * 2**20
TIMEOUTS_PER_ANSWER = 10
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 30
_BACKOFF = tenacity.wait_exponential(multiplier=_FIRST_WAIT, max=_LONGEST_WAIT)
_CHUNK_BYTES = 2**16


class _TransientError(Exception):
    """A failure that a retry may fix."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Session(requests.Session):
    """A session that follows no redirects and ignores ~/.netrc, but honours proxy settings."""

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

    def send(self, session: Session, compose: Callable[[], requests.Request]) -> Response:
        """`compose` builds the request for each try, because a token may expire between tries."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TransientError),
            stop=tenacity.stop_after_attempt(self.retries + 1),
            wait=_BACKOFF,
            before_sleep=self._delay_retry,
            sleep=lambda seconds: None,
            reraise=True,
        )
        try:
            return retrying(self._try, session, compose)
        except _TransientError as failure:
            tries = f"{self.retries + 1} times" if self.retries else "once"
            raise SourceOffline(
                f"{failure}. It was tried {tries}; run again later, or raise `retries`.",
                retry=False,
            ) from None

    def _delay_retry(self, state: tenacity.RetryCallState) -> None:
        """Delay every thread that uses this server, not only the one that failed."""
        failure = state.outcome and state.outcome.exception()
        assert isinstance(failure, _TransientError)
        wait = state.upcoming_sleep if failure.wait is None else failure.wait
        self.pace.hold(wait, "a request failed, and will be tried again")

    def _try(self, session: Session, compose: Callable[[], requests.Request]) -> Response:
        response = self._send_within_rate_limit(session, compose)
        if response.status != 408 and (response.status < 500 or response.status == 501):
            return response
        wait = Pace.asked_wait(response.headers)
        if wait and wait > self.max_wait:
            raise self._too_long(response, f"asks for a wait of {wait:,.0f} seconds")
        raise _TransientError(str(response), wait)

    def _send_within_rate_limit(
        self, session: Session, compose: Callable[[], requests.Request]
    ) -> Response:
        """Return the first response that is not a rate limit. Waiting uses up no `retries`."""
        reason = f"the API's rate limit is reached (`max_wait`: {self.max_wait:g} s)"
        waited, least = 0.0, 0.0
        while True:
            self.pace.wait(progress=self.progress)
            response = self._exchange(session, compose())
            if not rate_limits.is_limited(response):
                reset = rate_limits.until_reset(response.headers) or 0
                if 0 < reset <= self.max_wait:
                    self.pace.hold(reset, reason)
                return response
            asked, left = rate_limits.asked_wait(response), self.max_wait - waited
            if left <= 0 or (asked or 0) > left:
                if asked and not waited:
                    raise self._too_long(response, f"asks for a wait of {asked:,.0f} seconds")
                raise self._too_long(response, f"still does after {waited:,.0f} seconds")
            # The minimum wait grows, so that a server that asks for no wait is not polled forever.
            wait = min(max(least, _FIRST_WAIT if asked is None else asked), left)
            self.pace.hold(wait, reason)
            waited += wait
            least = min(2 * (least or _FIRST_WAIT), _LONGEST_WAIT)

    def _too_long(self, response: Response, problem: str) -> SourceOffline:
        return SourceOffline(
            f"{response}, and {problem}; the limit is {self.max_wait:g}. Run again later, raise "
            "`max_wait`, or set `requests_per_minute`.",
            retry=False,
        )

    def _exchange(self, session: Session, request: requests.Request) -> Response:
        """Errors omit the HTTP library's messages, which quote the query and the headers."""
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
            ) as received:
                content = self._content(received.raw, place)
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise _TransientError(
                f"{place} did not answer in time (`timeout`: {self.timeout:g})"
            ) from None
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            raise _failure(place, error) from None
        links = (link for rel, link in received.links.items() if "next" in rel.lower().split())
        next_link = next(links, {}).get("url")
        return Response(url, received.status_code, received.headers, next_link, content, self.mask)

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
    return _TransientError(f"The connection to {place} failed ({reason})")
