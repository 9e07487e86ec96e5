"""URLs: where they point, what may be shown of them, and how they are extended."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Annotated
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urlsplit

from pydantic import AfterValidator

_PORTS = {"http": 80, "https": 443}


def origin(url: str) -> tuple[str, str, int]:
    """Scheme, host and port. Raises ValueError for anything but a plain web address."""
    parts = urlsplit(url)
    # Parsers disagree on where the host ends in a URL that has a backslash or a user before it.
    if parts.scheme not in _PORTS or not parts.hostname or {"\\", "@"} & set(parts.netloc):
        raise ValueError
    return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]


def shown(url: str) -> str:
    """Without its query, which may hold a credential."""
    return urlsplit(url)._replace(query="", fragment="").geturl()


def query_of(url: str) -> list[tuple[str, str]]:
    return parse_qsl(urlsplit(url).query, keep_blank_values=True)


def below(url: str, path: str) -> str:
    """`path`, which may have a query of its own, below `url`. The path `/` is `url` itself."""
    parts = urlsplit(url)
    path, _, query = path.replace("#", "%23").partition("?")
    if path.strip("/"):
        parts = parts._replace(path=f"{parts.path.rstrip('/')}/{path.lstrip('/')}")
    return parts._replace(query="&".join(filter(None, [parts.query, query]))).geturl()


def with_query(url: str, pairs: Iterable[tuple[str, str]]) -> str:
    """`pairs` replace the parameters of the same names."""
    pairs = list(pairs)
    if not pairs:
        return url
    names = {name for name, _ in pairs}
    rest = without(url, lambda name, _: name in names)
    return below(rest, "?" + urlencode(pairs, quote_via=quote, safe="$,"))


def without(url: str, is_unwanted: Callable[[str, str], bool]) -> str:
    """The other parameters keep their spelling, as a link may be signed."""
    parts = urlsplit(url)
    kept = [
        pair
        for pair in parts.query.split("&")
        if not is_unwanted(*map(unquote_plus, pair.partition("=")[::2]))
    ]
    return parts._replace(query="&".join(kept)).geturl()


def _web_address(url: str) -> str:
    try:
        origin(url := url.strip())
    except ValueError:
        raise ValueError(
            "Give an address such as https://api.example.com/v1. A user and a password go in "
            "`auth`."
        ) from None
    return url


Url = Annotated[str, AfterValidator(_web_address)]
