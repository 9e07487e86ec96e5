"""Reads Excel and OpenDocument workbooks."""

import starloom


@starloom.hookimpl
def starloom_sources() -> "list[type[starloom.Source]]":
    from starloom_excel.source import ExcelSource

    return [ExcelSource]
