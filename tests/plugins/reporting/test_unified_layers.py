from datetime import date
from decimal import Decimal

import pytest

from support.reports import answers, reported, small_model

pytestmark = pytest.mark.extended

COLUMNS = {
    "Entry": "integer",
    "Posted": {"type": "date", "required": True, "description": "The day."},
    "Amount": "decimal(18,2)",
    "Memo": "text",
}
LEDGER = {
    "rows": "no,PostingDate,amount,clerk;1,2024-03-01,5,x;2,2025-03-01,2.5,y",
    "key": "no",
    "unified_layer": {"name": "general ledger", "map": {"Posted": "PostingDate", "Entry": "no"}},
    "relationships": {"Date": reported("PostingDate")},
    "measures": {"Actual": "sum(Amount)"},
}


def ledger(bench, layer=None, **changes):
    layers = {"General Ledger": layer or {"columns": COLUMNS, "description": "All entries."}}
    pipelines = {"Ledger": LEDGER | changes, "Copy": {"from": "Ledger", "columns": ["Entry"]}}
    return small_model(bench, pipelines, dates="Date", unified_layers=layers)


@pytest.mark.quick
def test_the_layer_fixes_names_types_and_descriptions(bench):
    ledger(bench, description="Ours.", fields={"Posted": {"description": "Ours."}}).run()
    assert bench.types("General Ledger") == {
        "Entry": "BIGINT",
        "Posted": "DATE",
        "Amount": "DECIMAL(18,2)",
        "Memo": "VARCHAR",
    }
    assert bench.rows("General Ledger")[1] == (2, date(2025, 3, 1), Decimal("2.50"), None)
    assert bench.rows("Copy") == [(1,), (2,)]
    table = bench.project.semantic_model().tables["General Ledger"]
    assert (table.description, table.field("Posted").description) == ("All entries.", "The day.")
    assert table.key == ("Entry",)
    assert answers(bench, "Actual", "Date.Year") == {2024: 5, 2025: Decimal("2.5")}
    for name in ("Ledger", "General Ledger"):
        assert answers(bench, "Actual", f"{name}.Entry") == {1: 5, 2: Decimal("2.5")}


def test_it_is_patched_and_follows_an_edit_of_the_layer(bench):
    ledger(bench, materialize="table").run()
    result = ledger(bench, materialize="table", rows=LEDGER["rows"] + ";3,2025-03-02,1,z").run()
    assert result.pipelines["Ledger"].detail == "patched"
    ledger(bench, {"columns": COLUMNS | {"Clerk": "text"}}, materialize="table").run()
    assert bench.rows("General Ledger", "Clerk") == [("x",), ("y",)]


def test_a_layer_can_live_in_a_file(bench):
    bench.write("common/gl.yaml", "columns:\n  Entry: integer\n  Posted: date\n  Amount: float\n")
    ledger(bench, "common/gl.yaml").run()
    assert list(bench.types("General Ledger")) == ["Entry", "Posted", "Amount"]
    bench.write("common/gl.yaml", "columns:\n  Entry: integer\n  Posted: dat\n")
    assert bench.errors() == ["common/gl.yaml:3: There is no type 'dat'. Did you mean 'date'?"]
    (error,) = ledger(bench, "common/other.yaml").errors()
    assert "other.yaml does not exist" in error


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ("General Ledger", "'General Ledger' requires 'Posted'"),
        ("Genral Ledger", "no unified layer 'Genral Ledger'. Did you mean 'General Ledger'?"),
        ({"name": "General Ledger", "map": {"Postd": "no"}}, "no column 'Postd'. Did you mean"),
        ({"name": "General Ledger", "map": {"Posted": "Date"}}, "no column 'Date'"),
    ],
)
def test_a_wrong_map_is_named(bench, use, message):
    (error,) = ledger(bench, unified_layer=use, relationships={}).errors()
    assert message in error


def test_no_value_is_rounded_to_fit(bench):
    ledger(bench, rows=LEDGER["rows"] + ";3,2025-03-02,1.005,z")
    assert "do not fit 'Amount', which is decimal(18,2)" in bench.fail("data")


def test_it_drops_nothing_that_reports_need(bench):
    (error,) = ledger(bench, relationships={"Date": reported("clerk")}).errors()
    assert "The unified layer drops 'clerk'" in error
    (error,) = ledger(bench, steps={"type": "history", "mode": "snapshot"}).errors()
    assert "would add up every revision" in error
