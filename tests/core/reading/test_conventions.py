"""The decimal mark and the order of dates follow from the files, and not from the runs."""

from datetime import date
from decimal import Decimal as D
from itertools import permutations

import pytest

from support.bench import Bench

pytestmark = pytest.mark.extended

CSV = {"type": "csv"}
MAY_6, JUNE_5 = date(2025, 5, 6), date(2025, 6, 5)
MARCH_25, MAY_26 = date(2025, 3, 25), date(2025, 5, 26)
CASES = {
    "each dialect has its mark": (["No,A\n1,1.250\n", "No;A\n2;2,5\n"], [D("1.25"), D("2.5")]),
    "a file of the dialect shows the mark": (["No;A\n1;1.250\n", "No;A\n2;2,5\n"], [1250, 2.5]),
    "it overrules the usual point": (["No,A\n1,1.250\n", 'No,A\n2,"2,5"\n'], [1250, 2.5]),
    "another dialect shows nothing": (["No;A\n1;1.250\n", "No,A\n2,2.5\n"], "decimal_separator"),
    "each file shows its order": (
        ["No,A\n1,25/03/2025\n2,05/06/2025\n", "No,A\n3,05/26/2025\n4,05/06/2025\n"],
        [MARCH_25, JUNE_5, MAY_26, MAY_6],
    ),
    "another file shows it": (["No,A\n1,05/06/2025\n", "No,A\n2,05/26/2025\n"], [MAY_6, MAY_26]),
    "the others disagree": (
        ["No,A\n1,25/03/2025\n", "No,A\n2,05/06/2025\n", "No,A\n3,05/26/2025\n"],
        "05/06/2025 in a_1.csv",
    ),
    "another column shows it": (["No,A,B\n1,05/06/2025,05/26/2025\n"], [MAY_6]),
    "columns that differ show nothing": (
        ["No,A,B,C\n1,05/06/2025,05/26/2025,25/03/2025\n"],
        "date_format",
    ),
    "another column shows the mark": (["No;A;B\n1;1.250;2,5\n"], [1250]),
    "but not one that may be a list": (['No,A,B\n1,1.250,"2,5"\n'], "decimal_separator"),
}


def outcome(bench, **options):
    result = bench.project.run(**options)
    if result.status != "ok":
        return str(result.errors[0])
    return [value for _, value in bench.rows(columns="No, A")]


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=list(CASES))
def test_the_outcome_is_the_same_in_any_order_of_runs(tmp_path, files, expected):
    for number, order in enumerate(permutations(enumerate(files))):
        bench = Bench(tmp_path / str(number))
        bench.table(CSV, "*.csv", load="incremental", key="No")
        for position, text in order:
            bench.write(f"a_{position}.csv", text)
            found = outcome(bench)
        for each in (found, *([outcome(bench, full=True)] if number == 0 else [])):
            assert expected in each if isinstance(expected, str) else each == expected


@pytest.mark.quick
def test_what_a_replaced_file_showed_no_longer_counts(bench):
    bench.table(CSV, "*.csv")
    bench.write("a.csv", "No,A\n1,05/06/2025\n")
    bench.write("b.csv", "No,A\n2,25/03/2025\n")
    assert outcome(bench) == [JUNE_5, MARCH_25]
    bench.write("b.csv", "No,A\n2,05/26/2025\n")
    assert outcome(bench) == [MAY_6, MAY_26]
    (bench.folder / "b.csv").unlink()
    assert "`date_format`" in outcome(bench)


def test_an_archived_file_still_counts(bench):
    bench.table(CSV, "*.csv", load="incremental", key="No")
    archived = bench.write("a_1.csv", "No,A\n1,05/26/2025\n")
    bench.run()
    archived.unlink()
    bench.write("a_2.csv", "No,A\n2,05/06/2025\n")
    for full in (False, True, True):
        assert outcome(bench, full=full) == [MAY_26, MAY_6]


@pytest.mark.quick
def test_one_value_in_the_other_order_is_the_bad_one_wherever_it_stands(bench):
    bench.table(CSV, "a.csv", types={"A": "date"}, on_bad_row="reject")
    days = [date(2025, 7, day) for day in range(13, 24)]
    lines = ["No,A", "1,05/26/2025", "2,05/06/2025", *(f"{d.day},{d:%d/%m/%Y}" for d in days)]
    bench.write("a.csv", "\n".join(lines))
    assert outcome(bench) == [JUNE_5, *days]
    bench.write("a.csv", "\n".join(lines[:6]))
    assert "`date_format`" in outcome(bench)


def test_files_of_one_dialect_that_differ_are_named(bench):
    bench.table(CSV, "*.csv")
    bench.write("a.csv", "No,A\n1,25/03/2025\n")
    bench.run()
    bench.write("b.csv", "No,A\n2,05/26/2025\n")
    assert "month first in b.csv, day first in a.csv" in str(bench.run().warnings[0])


def test_evidence_far_into_a_later_file_has_earlier_rows_read_again(bench):
    bench.table(CSV, "*.csv")
    bench.write("a.csv", "No,A\n" + "1,05/06/2025\n" * 60_000)
    bench.write("b.csv", "No,A\n2,05/26/2025\n")
    bench.run()
    assert bench.rows(columns="DISTINCT A") == [(MAY_6,), (MAY_26,)]
