"""Steps that reshape rows."""

import starloom


@starloom.hookimpl
def starloom_steps() -> "list[type[starloom.Step]]":
    from starloom_relational.aggregate import AggregateStep
    from starloom_relational.query import SqlStep

    return [SqlStep, AggregateStep]
