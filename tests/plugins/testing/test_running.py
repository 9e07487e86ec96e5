"""`run_step` and `run_calculation`."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from starloom import DataError, ModelError
from starloom.testing import run_calculation, run_step
from starloom_relational.unnest import UnnestStep

from support.memory import records
from support.services import AzureLanguage

pytestmark = pytest.mark.extended


@pytest.mark.quick
def test_values_of_every_type_pass_through_and_come_in_key_order():
    moment = datetime(2025, 3, 1, 8, 30)
    values = {
        "text": "0041",
        "decimal": Decimal("1.10"),
        "float": 0.1,
        "boolean": True,
        "date": date(2025, 3, 1),
        "time": time(8, 30),
        "timestamp": moment,
        "timestamptz": moment.replace(tzinfo=UTC),
        "binary": b"\x00",
        "null": None,
    }
    found = run_step({}, [{"id": 2, **values}, {"id": 1}], key="ID")
    assert found == [{"id": 1, **dict.fromkeys(values)}, {"id": 2, **values}]


@pytest.mark.quick
def test_a_list_is_json_and_an_installed_class_may_stand_for_its_name():
    found = run_step(
        {"type": UnnestStep, "column": "tags"}, [{"id": 1, "tags": ["a", "b"]}], key="id"
    )
    assert found == records("id Index tags", (1, 1, "a"), (1, 2, "b"))


@pytest.mark.quick
def test_a_step_reads_other_pipelines():
    step = {"type": "union", "with": "More", "key": "n"}
    assert run_step(step, [{"n": 2}], pipelines={"More": [{"n": 1}]}) == [{"n": 1}, {"n": 2}]


@pytest.mark.quick
def test_an_arrow_table_may_have_no_rows():
    nothing = pa.table({"n": pa.array([], pa.int32())})
    assert run_step({"type": "aggregate", "aggregates": {"n": "count"}}, nothing) == [{"n": 0}]


def test_an_external_lookup_asks_its_service():
    with AzureLanguage() as service:
        (row,) = run_step(service.step("sentiment", column="Text"), [{"Text": "good"}])
    assert row["Sentiment"] == "positive"


@pytest.mark.quick
def test_a_calculation_gives_values_in_the_order_of_the_rows():
    rows = records("n", (5,), (1,), (5,))
    assert run_calculation({"type": "running_total", "column": "n"}, rows) == [5, 6, 11]


@pytest.mark.parametrize(
    ("step", "rows", "error", "words"),
    [
        ({"type": "unnst"}, [{"n": 1}], ModelError, "Did you mean 'unnest'"),
        ({"drop": "m"}, [{"n": 1}], ModelError, "no column 'm'"),
        ({}, [], ModelError, "at least one row"),
        ({}, [{"n": 1}, {"n": 1}], DataError, "in the given rows"),
        ({"types": {"m": "integer"}}, [{"n": 1, "m": "x"}], DataError, "do not fit"),
    ],
)
def test_errors_are_raised(step, rows, error, words):
    with pytest.raises(error, match=words):
        run_step(step, rows, key="n")
