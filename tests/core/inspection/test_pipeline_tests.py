"""`starloom test`."""

import json
import textwrap

import pytest

pytestmark = pytest.mark.extended

MODEL = """
timezone: Pacific/Auckland
sources:
  files: {type: csv}
pipelines:
  Item: {source: files, table: items.csv, key: SKU}
  Sale:
    source: files
    table: sales.csv
    key: No
    where: Qty <> 0
    relationships:
      Item: {match: SKU}
    steps:
      lookups: {Price: Item.Price}
      calculations: {Net: Qty * Price, Third: Qty / 3, Today: current_date}
    tests:
      It:
%s
  Total:
    from: Sale
    steps: {type: aggregate, group_by: SKU, aggregates: {Net: sum}}
    tests:
      From the result:
        given: {Sale: [{No: 1, SKU: 0041, Net: 2}, {No: 2, SKU: 0041, Net: 0.125}]}
        expect: {SKU: 0041, Net: 2.125}
"""
GIVEN = """
given:
  Item: [{SKU: 0041, Price: 2.5}]
  Sale: [{No: 1, SKU: 0041, Qty: 1}, {No: 2, SKU: 0042, Qty: 3}, {No: 3, SKU: 0041, Qty: 0}]
"""


def write(bench, test, has_files=True):
    if has_files:
        bench.write("items.csv", "SKU,Price,Note\n0001,1,x\n")
        bench.write("sales.csv", "No,SKU,Qty\n1,0001,1\n")
    bench.model(MODEL % textwrap.indent(test, " " * 8))
    return bench


@pytest.mark.parametrize("has_files", [True, False])
def test_passing_tests_need_no_source_and_write_nothing(bench, has_files):
    expect = """as_of: 2025-03-01T23:00:00Z
expect:
  - {Today: 2025-03-02}
  - {No: 1, Net: 2.50, Third: 0.333333333333}
"""
    before = sorted(write(bench, GIVEN + expect, has_files).folder.iterdir())
    finished = bench.cli("test")
    assert finished.stdout.splitlines() == [
        "ok      Sale: It",
        "ok      Total: From the result",
        "2 of 2 tests passed.",
    ]
    assert (finished.returncode, sorted(bench.folder.iterdir())) == (0, before)


@pytest.mark.quick
def test_a_difference_is_shown_row_by_row(bench):
    write(bench, GIVEN + "expect: [{No: 1, Net: 3, SKU: 0041}, {No: 7, Net: null}]")
    finished = bench.cli("test", "Sale")
    assert finished.returncode == 1
    assert finished.stdout.splitlines() == [
        "FAILED  Sale: It (starloom.yaml:17)",
        "  row 1 (No = 1, SKU = 0041): Net is 2.5, not 3",
        "  row 2 is missing: No = 7, Net = NULL",
        "  a row is not expected: No = 2, SKU = 0042, Net = NULL",
        "0 of 1 test passed.",
    ]
    found = json.loads(bench.cli("test", "--json").stdout)
    assert [each["has_passed"] for each in found["tests"]] == [False, True]


@pytest.mark.parametrize(
    ("expect", "kinds"),
    [
        ("[{No: 1, Net: 2.5}, {No: 2, Net: null}]", []),
        ("[{No: 1}, {No: 1}, {No: 2}]", ["missing"]),
        ("[{No: 1}]", ["unexpected"]),
        ("[]", ["unexpected", "unexpected"]),
        ("[{No: 1, SKU: 41}, {No: 2, Net: 0}]", ["changed", "changed"]),
        ("[{No: 1, Net: 2.51}, {No: 2, Qty: three}]", ["changed", "changed"]),
    ],
)
def test_what_counts_as_the_same(bench, expect, kinds):
    (result,) = write(bench, f"{GIVEN}expect: {expect}").project.test("Sale")
    assert ([each.kind for each in result.differences], result.error) == (kinds, None)


def test_a_pipeline_that_is_not_given_has_no_rows(bench):
    test = "given: {Sale: {No: 1, SKU: '0001', Qty: 1}}\nexpect: {Price: null}"
    assert write(bench, test).project.test("Sale")[0].has_passed


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (GIVEN + "expect: {Nett: 1}", "no column 'Nett'. Did you mean 'Net'?"),
        ("given: {Sale: {Qt: 1}}\nexpect: []", "rows for 'Sale': There is no column 'Qt'"),
        ("given: {Sale: [{No: 1}, {No: 1.0}]}\nexpect: []", "repeat its key, 'No'"),
        ("given: {Total: {Net: 1}}\nexpect: []", "Nothing in this test reads"),
    ],
)
def test_a_mistake_in_a_test(bench, test, message):
    finished = write(bench, test).cli("test", "Sale")
    assert (finished.returncode, message in finished.stdout) == (2, True)


def test_a_test_for_no_pipeline_is_found_by_validate(bench):
    (error,) = write(bench, "given: {Sail: []}\nexpect: []").errors()
    assert "no pipeline 'Sail'. Did you mean 'Sale'?" in error
