from decimal import Decimal, localcontext
from unittest.mock import patch

import pytest
from hypothesis import given, settings, strategies as st

from starloom import DataError
from starloom.batches import cells
from starloom.reading.values.interpreter import Interpreter

from support.columns import BAD, type_arrays, type_texts

pytestmark = pytest.mark.extended

sizes = st.sampled_from([1, 2, 3, 1000])
numbers = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["", "-"]),
    st.integers(0, 99) | st.integers(0, 10**20) | st.integers(0, 10**40),
    st.just("") | st.text("0019", min_size=1, max_size=42).map(".{}".format),
    st.just("") | st.integers(-40, 40).map("e{:+}".format),
)
odd_numbers = st.sampled_from(
    ["", " ", "0", "-0", "007", "+1", "1.", ".5", "1,234", "1.234", "1,5", "1.50", "123 456 789",
     "0x1F", "(2.5)", "nan", str(10**18), str(2**53 + 1), str(2**63), "1e+3", "$5", "€1.5",
     "5%", "-", "-3", "(5)", "#N/A"]
)  # fmt: skip
moments = st.sampled_from(
    ["", "2025-03-05", "2025-02-30", "0000-01-01", "05/03/2025", "25/03/2025", "03/25/2025",
     "2025-03-05 08", "2025-03-05T08:00", "2025-03-05 08:00:00.5", "2025-03-05 08:00:00.1234567",
     "2025-03-05 08:00:00Z", "2025-03-05T08+01:00", "2025-03-05T08:00:00-0530", "2025-03-05 24:00"]
)  # fmt: skip


def columns_of(values):
    return st.lists(values, min_size=1, max_size=4)


def outcome(*arguments, typing=type_texts):
    try:
        return repr(typing(*arguments))
    except DataError as error:
        return error.message


@settings(max_examples=150)
@given(
    st.tuples(
        columns_of(odd_numbers | st.integers(-99, 99).map(str)),
        st.sampled_from([None, None, "integer", "decimal(5,2)", "float"]),
    )
    | st.tuples(columns_of(moments), st.sampled_from([None, "date", "timestamp", "timestamptz"])),
    sizes,
)
def test_neither_the_quick_way_nor_batch_boundaries_change_the_result(case, size):
    with patch.object(Interpreter, "_read_quickly", return_value=None):
        slowly = outcome(*case, 1000)
    assert outcome(*case, size) == slowly
    with patch("starloom.reading.values.kernels.FEW", 0):
        assert outcome(*case, size) == slowly


@settings(max_examples=150)
@given(
    st.tuples(
        columns_of(columns_of(st.integers(-99, 99) | st.decimals(-9, 9, places=1) | odd_numbers)),
        st.sampled_from([None, None, "integer", "decimal(5,2)"]),
    )
    | st.tuples(
        columns_of(columns_of(moments | st.dates() | st.sampled_from([None, 20250305]))),
        st.sampled_from([None, None, "date", "timestamp"]),
    )
)
def test_the_quick_way_changes_nothing_where_a_format_has_types_of_its_own(case):
    batches, declared = case
    arrays = [cells(values, numbers_in_text=False) for values in batches]
    with patch.object(Interpreter, "_read_quickly", return_value=None):
        slowly = outcome(arrays, declared, typing=type_arrays)
    assert outcome(arrays, declared, typing=type_arrays) == slowly


@pytest.mark.quick
@given(st.lists(st.integers(1 - 10**15, 10**15 - 1), min_size=1), st.integers(0, 15))
def test_the_quick_way_is_exact_up_to_its_last_digit(units, scale):
    values = [Decimal(each).scaleb(-scale) for each in [*units, 10**15 - 1]]
    texts = [format(value, "f") for value in values]
    assert type_texts(texts, f"decimal(15,{scale})", decimal_separator=".").values == values
    with patch("starloom.reading.values.kernels.FEW", 0):
        assert type_texts(texts, f"decimal(15,{scale})", decimal_separator=".").values == values


@given(columns_of(numbers), sizes)
def test_inference_keeps_every_digit(texts, size):
    typed = type_texts(texts, size=size, decimal_separator=".")
    assert [Decimal(str(value)) for value in typed.values] == list(map(Decimal, texts))


@given(columns_of(numbers), st.sampled_from([(38, 0), (38, 20), (38, 38), (18, 2), (4, 2)]), sizes)
def test_a_declared_decimal_takes_exactly_what_fits(texts, declared, size):
    precision, scale = declared

    def expected(text):
        with localcontext(prec=200):
            units = Decimal(text).scaleb(scale)
            return Decimal(text) if units == int(units) and abs(units) < 10**precision else BAD

    typed = type_texts(texts, f"decimal({precision},{scale})", size, decimal_separator=".")
    assert typed.values == list(map(expected, texts))
