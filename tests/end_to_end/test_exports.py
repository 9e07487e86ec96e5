"""Exports of banks, accounting packages and statistics offices."""

import re

import pytest

from support.exports import EXPORTS

pytestmark = pytest.mark.extended

each_export = pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export.name)


def check(export, rows):
    columns = {name: [row[name] for row in rows if row[name] is not None] for name in rows[0]}
    assert len(rows) == export.rows
    assert {name: sum(columns[name]) for name in export.sums} == export.sums
    assert {name: max(columns[name]) for name in export.dates} == export.dates


@each_export
def test_an_export_is_read_right_once_the_options_that_it_names_are_set(bench, export):
    export.write(bench.folder)
    source = {"type": export.type, **export.signs}
    for message, options in export.stops:
        bench.table(source, export.name)
        assert re.search(message, bench.fail("data"), re.DOTALL)
        source |= options
    bench.table(source, export.name)
    check(export, bench.project.profile("T").rows.to_pylist())
    check(export, bench.project.preview("T").steps[-1].rows.to_pylist())
    bench.run()
    check(export, [dict(zip(bench.types(), row, strict=True)) for row in bench.rows()])


@pytest.mark.quick
@pytest.mark.parametrize("export", [each for each in EXPORTS if each.signs], ids=lambda e: e.name)
def test_signs_among_numbers_stop_a_calculation_until_they_are_explained(bench, export):
    export.write(bench.folder)
    source = {"type": export.type}
    for _, options in export.stops:
        source |= options
    column = list(export.sums)[-1].replace("]", "]]")
    bench.table(source, export.name, steps=[{"calculations": {"Next": f"[{column}] + 1"}}])
    [error] = bench.project.run().errors
    assert re.search("is text because of .*`null_values`", error.message)
