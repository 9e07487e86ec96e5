"""Runs calculations over rows that are written in the test."""

from support.inline import inline


def calculate(bench, columns, rows, calculations, **settings):
    """Each calculation's values, in the order of the rows. A timestamptz comes as UTC, bare."""
    numbered = [(number, *row) for number, row in enumerate(rows)]
    step = {"calculations": calculations}
    pipeline = inline(f"id bigint; {columns}", numbered, key="id", steps=step)
    bench.model(pipelines={"T": pipeline}, **settings)
    bench.run()
    types = bench.types()
    items = [
        f'"{name}"' + ("::timestamp" if "ZONE" in types[name] else "") for name in calculations
    ]
    found = bench.query(f"SELECT {', '.join(items)} FROM warehouse.T ORDER BY id")
    return dict(zip(calculations, map(list, zip(*found, strict=True)), strict=True))


def assert_values(bench, columns, rows, cases, **settings):
    """`cases` are pairs of a calculation and its values."""
    calculations = {f"case {number}": case[0] for number, case in enumerate(cases)}
    found = calculate(bench, columns, rows, calculations, **settings)
    for values, (calculation, expected) in zip(found.values(), cases, strict=True):
        assert values == expected, f"{calculation} gave {values}, not {expected}"
