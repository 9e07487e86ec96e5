"""Runs Singer taps."""

import starloom


@starloom.hookimpl
def starloom_sources() -> "list[type[starloom.Source]]":
    from starloom_singer.source import SingerSource

    return [SingerSource]
