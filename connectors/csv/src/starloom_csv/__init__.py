"""Reads CSV files."""

import starloom


@starloom.hookimpl
def starloom_sources() -> "list[type[starloom.Source]]":
    from starloom_csv.source import CsvSource

    return [CsvSource]
