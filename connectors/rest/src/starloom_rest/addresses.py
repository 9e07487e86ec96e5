"""Compares, shortens and extends URLs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Annotated
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urlsplit

from pydantic import AfterValidator

_PORTS = {"http": 80, "https": 443}


def origin(url: str) -> tuple[str, str, int]:
    """Return the scheme, host and port. Raise ValueError unless it is a plain HTTP(S) URL."""
    parts = urlsplit(url)
    # Parsers disagree on where the host ends in a URL that has a backslash or a user before it.
    if parts.scheme not in _PORTS or not parts.hostname or {"\\", "@"} & set(parts.netloc):
        raise ValueError
    return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]


def shown(url: str) -> str:
    """Return the URL without its query, which may hold a credential."""
    return urlsplit(url)._replace(query="", fragment="").geturl()


def query_of(url: str) -> list[tuple[str, str]]:
    return parse_qsl(urlsplit(url).query, keep_blank_values=True)


def below(url: str, path: str) -> str:
    """Append `path`, which may have a query of its own, to `url`. The path `/` adds nothing."""
    parts = urlsplit(url)
    path, _, query = path.replace("#", "%23").partition("?")
    if path.strip("/"):
        parts = parts._replace(path=f"{parts.path.rstrip('/')}/{path.lstrip('/')}")
    return parts._replace(query="&".join(filter(None, [parts.query, query]))).geturl()


def with_query(url: str, pairs: Iterable[tuple[str, str]]) -> str:
    """Add query parameters, replacing any that have the same names."""
    pairs = list(pairs)
    if not pairs:
        return url
    names = {name for name, _ in pairs}
    rest = without(url, lambda name, _: name in names)
    return below(rest, "?" + urlencode(pairs, quote_via=quote, safe="$,"))


def without(url: str, is_unwanted: Callable[[str, str], bool]) -> str:
    """Remove query parameters. The others are not encoded again, because a link may be signed."""
    parts = urlsplit(url)
    kept = []
    for pair in parts.query.split("&"):
        name, _, value = pair.partition("=")
        if not is_unwanted(unquote_plus(name), unquote_plus(value)):
            kept.append(pair)
    return parts._replace(query="&".join(kept)).geturl()


def _web_address(url: str) -> str:
    url = url.strip()
    try:
        origin(url)
    except ValueError:
        raise ValueError(
            "Give an address such as https://api.example.com/v1. A user and a password go in "
            "`auth`."
        ) from None
    return url


Url = Annotated[str, AfterValidator(_web_address)]
