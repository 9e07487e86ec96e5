from datetime import UTC, date, datetime, time
from decimal import Decimal as D

import pytest
from pydantic import ValidationError

from starloom import DataError, ValueOptions

from support.columns import BAD, Typed, type_texts

pytestmark = pytest.mark.extended

MARCH_5, MARCH_25 = date(2025, 3, 5), date(2025, 3, 25)
each_batch_size = pytest.mark.parametrize("size", [1, 1000])


@pytest.mark.quick
@each_batch_size
@pytest.mark.parametrize(
    ("texts", "type_", "values"),
    [
        ("1|-2|0| 41 |", "integer", [1, -2, 0, 41, None]),
        (" |7", "integer", [None, 7]),
        ("9007199254740993|-9223372036854775808", "integer", [9007199254740993, -(2**63)]),
        ("1|9223372036854775808", "decimal(19,0)", [1, 2**63]),
        ("1|" + "9" * 25, "decimal(25,0)", [1, 10**25 - 1]),
        ("3|2.5|.25", "decimal(18,2)", [3, D("2.5"), D("0.25")]),
        ("0.000045|12345678901234567.89", "decimal(23,6)", [D("45e-6"), D("12345678901234567.89")]),
        ("1.5|2.5e-7", "float", [1.5, 2.5e-7]),
        ("1e+3|9007199254740993", "decimal(18,0)", [1000, 9007199254740993]),
        ("1.234|5.678", "decimal(18,3)", [D("1.234"), D("5.678")]),
        ("1.234|2,5", "decimal(18,1)", [1234, D("2.5")]),
        ("1,234|2.5", "decimal(18,1)", [1234, D("2.5")]),
        ("1,234|1,234,567|12,34,567", "integer", [1234, 1234567, 1234567]),
        ("123 456 789|1\u202f234|1'234", "integer", [123456789, 1234, 1234]),
        ("(1,234.50)|2.50-|\u22123|(2,000)", "decimal(18,2)", [D("-1234.5"), D("-2.5"), -3, -2000]),
        ("TRUE|false|", "boolean", [True, False, None]),
        ("2025-03-05|2025/3/25|0001-01-01", "date", [MARCH_5, MARCH_25, date.min]),
        ("05/03/2025|25/03/2025", "date", [MARCH_5, MARCH_25]),
        ("3/5/2025|3/25/2025", "date", [MARCH_5, MARCH_25]),
        ("5. 3. 2025|25.03.2025", "date", [MARCH_5, MARCH_25]),
        ("03/03/2025", "date", [date(2025, 3, 3)]),
        ("5-Mar-2025|Tuesday, March 25th, 2025", "date", [MARCH_5, MARCH_25]),
        ("2025-03-05|2025-03-05T18:00", "timestamp", [datetime(2025, 3, 5, h) for h in (0, 18)]),
        ("3/25/2025 12:05 AM", "timestamp", [datetime(2025, 3, 25, 0, 5)]),
        ("2025-03-05 08:00:00.1234560", "timestamp", [datetime(2025, 3, 5, 8, 0, 0, 123456)]),
        ("2025-03-05T08:00:00+02:00", "timestamptz", [datetime(2025, 3, 5, 6, tzinfo=UTC)]),
        ("8:30|12:00:01.5 pm", "time", [time(8, 30), time(12, 0, 1, 500000)]),
        ("|", "null", [None, None]),
    ],
)
def test_a_whole_column_decides_its_type(texts, type_, values, size):
    assert type_texts(texts.split("|"), size=size) == Typed(type_, values)


@pytest.mark.quick
@each_batch_size
@pytest.mark.parametrize(
    "texts",
    [
        "41|0041", "41|+41", "1|0x1F", "1|12E3", "1|NA", "1.5|NaN", "1.5|2,5", "1.5|01.5",
        "5|5%", "1|1e+999", "1|" + "9" * 39, "192.168.100.200", "NO|YES", "true|1", " ", " a |b",
        "25/03/2025|03/25/2025", "2025-03-05|2025-02-30", "2025-03-05|0000-01-01",
        "2025-03-05 08:00:00|2025-03-05 08:00:00.0000006", "08:00|08:00:00.0000006", "08:00|24:00",
        "2025-03-05 08:00:00|2025-03-05 08:00:00Z", "2025-03-05T08:00Z|2025-03-05T08+01:00",
    ],
)  # fmt: skip
def test_what_no_type_holds_without_loss_stays_text(texts, size):
    assert type_texts(texts.split("|"), size=size) == Typed("text", texts.split("|"))


@pytest.mark.quick
@each_batch_size
@pytest.mark.parametrize(
    ("texts", "declared", "option"),
    [
        ("01/02/2025|03/04/2025", None, "date_format"),
        ("01/02/2025", "date", "date_format"),
        ("25/03/25", None, "date_format"),
        ("7|1,234", None, "decimal_separator"),
        ("1,234", "integer", "decimal_separator"),
        ("1,234|(2,500)", None, "decimal_separator"),
        ("1.234|5,678", None, "decimal_separator"),
    ],
)
def test_nothing_ambiguous_is_guessed(texts, declared, option, size):
    with pytest.raises(DataError, match=f"column 'c'.*`{option}`"):
        type_texts(texts.split("|"), declared, size)


@pytest.mark.quick
@each_batch_size
@pytest.mark.parametrize(
    ("declared", "texts", "values"),
    [
        ("integer", "0041|+7|14.00|12E3|(5)|1.5|x|0x1F", [41, 7, 14, 12000, -5, BAD, BAD, BAD]),
        ("integer", "9223372036854775807|9223372036854775808", [2**63 - 1, BAD]),
        ("decimal(4,2)", "1.5|99.990|1.239|100|nan", [D("1.5"), D("99.99"), BAD, BAD, BAD]),
        ("decimal(4,2)", "1.5" + "0" * 60 + "|" + "0" * 60 + "2", [D("1.5"), 2]),
        ("decimal(9,2)", "1.234|1,5", [1234, D("1.5")]),
        ("float", "0.1|-inf|9007199254740993|1e999", [0.1, float("-inf"), BAD, BAD]),
        ("boolean", "Y|no|1|F|2", [True, False, True, False, BAD]),
        ("date", "2025-03-05 00:00|2025-03-05 08:00|2025-02-30", [MARCH_5, BAD, BAD]),
        ("time", "08:00:00.0000019|25:00", [time(8, 0, 0, 1), BAD]),
        (
            "timestamp",
            "2025-03-05 08:00:00.0000019|2025-03-05 08:00:00+02:00",
            [datetime(2025, 3, 5, 8, 0, 0, 1), BAD],
        ),
        ("timestamptz", "2025-03-05 08:00", [datetime(2025, 3, 5, 8, tzinfo=UTC)]),
        ("text", "41|01/02/2025|", ["41", "01/02/2025", None]),
        ("text(2)", "äö|abc|   ", ["äö", BAD, BAD]),
        ("json", '{"a": 1}|{a}', ['{"a": 1}', BAD]),
        ("binary", "ab", [b"ab"]),
    ],
)
def test_a_declared_type_never_rounds_or_widens(declared, texts, values, size):
    assert type_texts(texts.split("|"), declared, size) == Typed(declared, values)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "texts", "values"),
    [
        ({"null_values": ["NA", "-"]}, "1|NA| - |", [1, None, None, None]),
        ({"null_values": {"C": "NA"}}, "a|NA", ["a", None]),
        ({"null_values": {"other": "NA"}}, "a|NA|", ["a", "NA", None]),
        ({"null_values": []}, "a|", ["a", ""]),
        ({"trim": True}, " a | ", ["a", None]),
        ({"decimal_separator": ","}, "1,234|1.234", [D("1.234"), 1234]),
        ({"decimal_separator": "."}, "1,234", [1234]),
        ({"thousands_separator": "."}, "1.234", [1234]),
        ({"thousands_separator": " "}, "1\u00a0234,5", [D("1234.5")]),
        ({"date_format": "%m/%d/%Y"}, "03/05/2025|2025-03-25", [MARCH_5, MARCH_25]),
        ({"date_format": "%d/%m/%y"}, "05/03/25|01/01/69", [MARCH_5, date(1969, 1, 1)]),
        ({"date_format": "%Y%m%d"}, "20250305", [MARCH_5]),
        ({"date_format": "%Y%m%d"}, "2025111", [2025111]),
        ({"date_format": ["%b %Y", "%Y-%m"]}, "Mar 2025|2025-03", [date(2025, 3, 1)] * 2),
        (
            {"timestamp_format": "%d.%m.%Y %Hh%M"},
            "05.03.2025 18h30",
            [datetime(2025, 3, 5, 18, 30)],
        ),
        (
            {"timezone": "Europe/Berlin"},
            "2025-03-05 08:00|2025-03-05 08:00Z|2025-03-30 02:30|2025-10-26 02:30",
            [*(datetime(2025, 3, 5, hour, tzinfo=UTC) for hour in (7, 8)), BAD, BAD],
        ),
    ],
)
def test_options(options, texts, values):
    assert type_texts(texts.split("|"), **options).values == values


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"date_format": "dd/mm/yyyy"}, "must place the year and the month"),
        ({"date_format": "%Y-%m-%q"}, "%q is not one of the codes"),
        ({"timestamp_format": "%F %H:%m"}, "%m twice"),
        ({"timestamp_format": "%F%z"}, "no hour"),
        ({"thousands_separator": "0"}, "cannot stand between digits"),
        ({"thousands_separator": ",", "decimal_separator": ","}, "must differ"),
        ({"null_values": [None]}, "in quotes"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(ValidationError, match=message):
        ValueOptions(**options)
