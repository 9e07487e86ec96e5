"""Reads REST and OData APIs."""

import starloom


@starloom.hookimpl
def starloom_sources() -> "list[type[starloom.Source]]":
    from starloom_rest.odata.source import ODataSource
    from starloom_rest.source import RestSource

    return [RestSource, ODataSource]
