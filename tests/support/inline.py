"""Pipelines whose rows are written in the test, so that each column has exactly the type meant."""


def inline(columns, rows, **pipeline):
    """`columns` is `name type; name type`, in SQL. Each value is cast from its text."""
    names, types = zip(*(each.strip().rsplit(" ", 1) for each in columns.split(";")), strict=True)
    values = ", ".join(f"({', '.join(map(_value, row, types))})" for row in rows)
    quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
    return {"sql": f"SELECT * FROM (VALUES {values}) AS t({quoted})", **pipeline}


def _value(value, type_):
    text = "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"
    return text if type_ == "null" else f"CAST({text} AS {type_})"


def assert_complaints(bench, given, cases):
    """Each step of `cases`, on the pipeline `given`, is one model error that has its complaint."""
    steps = {f"Case {i}": {"from": "In", "steps": step} for i, (step, _) in enumerate(cases)}
    bench.model(pipelines={**given, **steps})
    errors = [each for each in bench.project.validate() if each.severity == "error"]
    for name, (step, complaint) in zip(steps, cases, strict=True):
        found = [error for error in errors if error.pipeline == name]
        assert [error.category for error in found] == ["model"], (step, errors)
        assert complaint in found[0].message, step


def exposed(bench, given, column, step):
    """The error for `step` on the pipeline `given`, whose `column` is sensitive."""
    bench.model(pipelines={"In": given, "T": {"from": "In", "sensitive": column, "steps": step}})
    return bench.fail("model")
