"""External lookups: steps that ask a service about each row, and pay for each input only once.

Import `ExternalLookup`, `Service`, `Unanswered` and `ServiceBusy` from `starloom` itself.
"""

from collections.abc import Callable

import starloom


@starloom.hookimpl
def starloom_commands() -> "list[Callable[..., object]]":
    from starloom.external.commands import cache

    return [cache]


@starloom.hookimpl
def starloom_erase(request: "starloom.ErasureRequest") -> dict[str, int]:
    from starloom.external.erasure import erase_from_cache

    return {"cache": erase_from_cache(request)}
