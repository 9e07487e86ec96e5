"""Calculation types: common expressions, written as options."""

import starloom


@starloom.hookimpl
def starloom_calculations() -> "list[type[starloom.Calculation]]":
    from starloom_calculations import aggregate, analytic, json, other, ranking, string, time

    groups = (aggregate, analytic, ranking, json, string, time, other)
    return [offered for group in groups for offered in group.TYPES]
