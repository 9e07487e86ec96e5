"""Sends Starloom's runs to an OpenLineage endpoint."""

import starloom


@starloom.hookimpl
def starloom_sections() -> "list[type[starloom.Section]]":
    from starloom_openlineage.options import OpenLineage

    return [OpenLineage]


@starloom.hookimpl
def starloom_on_event(event: "starloom.Event") -> None:
    from starloom_openlineage.listener import on_event

    on_event(event)
