"""Values whose type the source knew: Arrow arrays, and cells of every kind."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal as D
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from starloom.batches import ErrorCell, JsonCell, cells

from support.columns import BAD, Typed, type_arrays

pytestmark = pytest.mark.extended

DAY, NOON = date(2025, 3, 5), datetime(2025, 3, 5, 12)
NOON_UTC = NOON.replace(tzinfo=UTC)
FINE = pa.array(["2025-03-05 12:00:00.000000600"]).cast(pa.timestamp("ns"))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("arrow", "value", "type_"),
    [
        *[(t, 7, "integer") for t in (pa.int8(), pa.uint16(), pa.int32(), pa.uint64())],
        (pa.uint64(), 2**64 - 1, "decimal(20,0)"),
        (pa.float16(), 0.5, "float"),
        *[(t, 0.1, "float") for t in (pa.float32(), pa.float64())],
        *[
            (t(5, 2), D("1.25"), "decimal(18,2)")
            for t in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)
        ],
        (pa.decimal128(38, 10), D("1.25"), "decimal(38,10)"),
        (pa.decimal256(60, 2), D("1.25"), "decimal(18,2)"),
        (pa.bool_(), True, "boolean"),
        *[(t, "41", "text") for t in (pa.string(), pa.large_string(), pa.string_view())],
        (pa.string(), "", "text"),
        (pa.dictionary(pa.int8(), pa.string()), "a", "text"),
        *[
            (t, b"\xff\0", "binary")
            for t in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2))
        ],
        *[(t, DAY, "date") for t in (pa.date32(), pa.date64())],
        *[(t, time(8, 30), "time") for t in (pa.time32("s"), pa.time32("ms"), pa.time64("ns"))],
        *[(pa.timestamp(unit), NOON, "timestamp") for unit in ("s", "ms", "us", "ns")],
        *[(pa.timestamp("ns", zone), NOON_UTC, "timestamptz") for zone in ("Asia/Tokyo", "+02:00")],
        (pa.json_(), '{"a": 1}', "json"),
        (pa.null(), None, "null"),
    ],
    ids=str,
)
def test_an_arrow_type_keeps_its_values(arrow, value, type_):
    array = pa.array([value, None], arrow)
    assert type_arrays([array[:0], array]) == Typed(type_, [value, None])
    if value is not None:
        assert type_arrays([array], type_).values == [value, None]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("array", "type_", "value"),
    [
        (FINE, "text", "2025-03-05 12:00:00.0000006"),
        (pa.array([UUID(int=1).bytes], pa.uuid()), "text", "00000000-0000-0000-0000-000000000001"),
        (pa.array([timedelta(hours=255, seconds=10)]), "text", "255:00:10"),
        (pa.array([[D("1.10"), None]]), "json", "[1.10,null]"),
        (pa.array([{"a": DAY}]), "json", '{"a":"2025-03-05"}'),
        (pc.run_end_encode(pa.array([7])), "integer", 7),
        (pa.array([1], pa.int8()).cast(pa.bool8()), "boolean", True),
        (pa.array([D("1200")], pa.decimal128(5, -2)), "decimal(18,0)", 1200),
        (pa.array([D("9" * 50)]), "text", "9" * 50),
    ],
)
def test_arrow_types_that_starloom_lacks(array, type_, value):
    assert type_arrays([array]) == Typed(type_, [value])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("values", "type_", "expected"),
    [
        ([1, D("2.5")], "decimal(18,1)", [1, D("2.5")]),
        ([1, 0.1 + 0.2], "float", [1, 0.1 + 0.2]),
        ([DAY, NOON], "timestamp", [datetime(2025, 3, 5), NOON]),
        ([5, "XL"], "text", ["5", "XL"]),
        ([1, True], "text", ["1", "true"]),
        ([NOON, NOON_UTC], "text", None),
        ([[1], [2]], "json", ["[1]", "[2]"]),
        ([[1], 2], "text", ["[1]", "2"]),
    ],
)
def test_mixed_values_meet_without_loss(values, type_, expected):
    for arrays in ([cells(values)], [cells([v]) for v in values], [pa.array([v]) for v in values]):
        typed = type_arrays(arrays)
        assert typed.type == type_
        assert expected is None or typed.values == expected


@pytest.mark.quick
def test_a_long_integer_does_not_become_a_float():
    typed = type_arrays([pa.array([2**53 + 1]), pa.array([0.5])])
    assert typed == Typed("text", ["9007199254740993", "0.5"])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("array", "declared", "values"),
    [
        (pa.array([1.0, 1.5, float("nan")]), "integer", [1, BAD, BAD]),
        (pa.array([0.1, 0.125]), "decimal(9,2)", [D("0.1"), BAD]),
        (pa.array([D("1.50"), D("1.234")]), "decimal(9,2)", [D("1.5"), BAD]),
        (pa.array([2**53, 2**53 + 1]), "float", [2.0**53, BAD]),
        (pa.array([2**63], pa.uint64()), "integer", [BAD]),
        (pa.array([0, 1, 2]), "boolean", [False, True, BAD]),
        (pa.array([datetime(2025, 3, 5), NOON]), "date", [DAY, BAD]),
        (pa.array([NOON_UTC]), "timestamp", [BAD]),
        (pa.array([NOON]), "timestamptz", [NOON_UTC]),
        (FINE, "timestamp", [NOON]),
        (pa.array(["0041", ""]), "integer", [41, None]),
        (pa.array(["", "abc"]), "text(2)", ["", BAD]),
        (pa.array([DAY]), "json", [BAD]),
        (cells([JsonCell("a"), 1]), "json", ['"a"', "1"]),
        (cells(["0041", 2], numbers_in_text=False), "integer", [41, 2]),
    ],
)
def test_a_declared_type_refuses_what_it_would_change(array, declared, values):
    assert type_arrays([array], declared).values == values


def test_strings_of_a_format_with_numbers_may_be_dates_but_are_numbers_only_on_request():
    def typed(values, **options):
        return type_arrays([cells(values, numbers_in_text=False)], **options).values

    assert typed(["41", ""]) == ["41", ""]
    assert typed(["2025-03-05", ""]) == [DAY, None]
    assert typed(["1,5", 2.25], decimal_separator=",") == [D("1.5"), D("2.25")]


@pytest.mark.quick
def test_a_date_format_explains_numbers_in_a_declared_date():
    assert type_arrays([pa.array([20250305])], "date", date_format="%Y%m%d").values == [DAY]


@pytest.mark.quick
def test_an_error_cell_is_bad_unless_it_is_a_null_value():
    array = cells([1, ErrorCell("#N/A"), ErrorCell("#REF!")])
    assert type_arrays([array], null_values="#N/A") == Typed("integer", [1, None, BAD])


@pytest.mark.quick
def test_options_apply_to_typed_values():
    assert type_arrays([pa.array([1, -999])], null_values=[-999]).values == [1, None]
    assert type_arrays([pa.array([" a "])], trim=True).values == ["a"]
    tokyo = type_arrays([pa.array([NOON])], timezone="Asia/Tokyo")
    assert tokyo.values == [NOON_UTC - timedelta(hours=9)]
