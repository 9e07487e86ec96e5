"""Reads relational databases."""

import starloom


@starloom.hookimpl
def starloom_sources() -> "list[type[starloom.Source]]":
    from starloom_sql.source import SqlSource

    return [SqlSource]
