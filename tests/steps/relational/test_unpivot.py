from decimal import Decimal

import pytest

from support.inline import assert_complaints, exposed, inline

COLUMNS = "id bigint; note text; Jan bigint; Feb decimal(4,2); Mar null"
ROWS = [(1, "a", 5, "0.25", None), (2, "b", None, None, None)]


def unpivot(bench, given, **options):
    bench.model(pipelines={"T": given | {"steps": {"type": "unpivot", **options}}})


@pytest.mark.parametrize("choice", [{"columns": ["jan", "[fm]??"]}, {"keep": "NOTE"}])
def test_columns_become_rows_and_the_key_is_never_rotated(bench, choice):
    unpivot(bench, inline(COLUMNS, ROWS, key="id"), **choice, pivot_column="M", value_column="V")
    bench.run()
    assert list(bench.types()) == ["id", "note", "M", "V"]
    assert bench.rows() == [(1, "a", "Feb", Decimal("0.25")), (1, "a", "Jan", 5)]


def test_keep_nulls(bench):
    unpivot(bench, inline(COLUMNS, ROWS), columns=["Jan", "Mar"], keep_nulls=True, drop="Feb")
    bench.run()
    assert bench.rows(columns="id, Attribute, Value") == [
        (1, "Jan", 5), (1, "Mar", None), (2, "Jan", None), (2, "Mar", None),
    ]  # fmt: skip


def test_odd_names_stay_text_and_new_columns_may_reuse_rotated_names(bench):
    names = ["a.b (%)", "axb (%)", "[x]", "x", 'it\'s "q"', "Value", "Attribute"]
    given = inline("; ".join(f"{name} text" for name in names), ["1234567"])
    unpivot(bench, given, columns=["a.b (*", "[x]", "it's*", "Value", "Attribute"])
    bench.run()
    assert sorted(bench.rows(), key=lambda row: row[3]) == [
        ("2", "4", "a.b (%)", "1"), ("2", "4", "[x]", "3"), ("2", "4", 'it\'s "q"', "5"),
        ("2", "4", "Value", "6"), ("2", "4", "Attribute", "7"),
    ]  # fmt: skip


def test_keep_passes_over_the_columns_that_say_where_a_row_came_from(bench):
    bench.write("t.csv", "name,2024,2025\na,1,2\n")
    steps = [{"type": "unpivot", "keep": "name"}, {"rename": {"_file": "File"}}]
    bench.table({"type": "csv"}, "t.csv", steps=steps)
    bench.run()
    assert bench.rows(columns="File, Attribute, Value") == [
        ("t.csv", "2024", 1), ("t.csv", "2025", 2),
    ]  # fmt: skip


def test_no_place_is_rounded_away_and_a_value_that_cannot_fit_fails(bench):
    columns, fine = "a decimal(38,7); b decimal(38,14)", "0.12345678901234"
    unpivot(bench, inline(columns, [("1.5", fine)]), columns="*")
    bench.run()
    assert bench.rows() == [("a", Decimal("1.5")), ("b", Decimal(fine))]
    unpivot(bench, inline(columns, [(10**30, fine)]), columns="*")
    assert str(10**30) in bench.fail("data")


def test_wrong_options(bench):
    both = {"columns": "Jan", "pivot_column": "x", "value_column": "X"}
    cases = [
        ({}, "either `columns` or `keep`"),
        ({"columns": "Jan", "keep": "id"}, "either `columns` or `keep`"),
        ({"columns": "Jann"}, "Did you mean 'Jan'?"),
        ({"keep": "noet"}, "Did you mean 'note'?"),
        ({"columns": "19??"}, "No column matches '19??'"),
        ({"columns": "id"}, "part of the key"),
        ({"keep": "*"}, "no column to rotate"),
        ({"keep": "id"}, "'note' is text, but 'Jan' is integer"),
        ({"columns": "Jan", "value_column": "Note"}, "already a column 'Note'"),
        (both, "already a column 'X'"),
        ({"columns": "Jan", "drop": "Attribute"}, "'Attribute' is part of the key"),
    ]
    given = {"In": inline(COLUMNS, ROWS, key="id")}
    assert_complaints(bench, given, [({"type": "unpivot", **each}, text) for each, text in cases])


def test_the_values_of_a_sensitive_column_stay_sensitive(bench):
    step = {"type": "unpivot", "columns": ["Jan", "Feb"]}
    assert "sensitive column 'Value'" in exposed(bench, inline(COLUMNS, ROWS), "Jan", step)
