"""The manual's examples, run as they are written, against values worked out by hand."""

import re
import textwrap
from datetime import date, datetime
from decimal import Decimal as D
from hashlib import sha256

import pytest

import starloom_calculations

from support.bench import Bench
from support.repository import ROOT

pytestmark = pytest.mark.extended

PAGE = (ROOT / "docs/calculations.md").read_text()
EXAMPLES = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
TYPES = re.findall(r"\{type: (\w+),", "".join(EXAMPLES))


def digests(*texts):
    return [sha256(text.encode()).hexdigest() for text in texts]


def dates(*texts):
    return [text and date.fromisoformat(text) for text in texts]


def moments(*texts):
    return [text and datetime.fromisoformat(text) for text in texts]


def per_customer(zoe, andre):
    return [zoe] * 3 + [andre] * 2


EXPECTED = {
    "sum": per_customer(30, D("25.5")),
    "average": per_customer(15.0, 12.75),
    "min": per_customer(date(2025, 1, 31), date(2024, 1, 31)),
    "max": [20] * 5,
    "count": per_customer(3, 2),
    "distinct_count": [3] * 5,
    "share_of_total": [None, D("0.3333"), D("0.6667"), D("0.7843"), D("0.2157")],
    "running_total": [None, 10, 30, 20, D("25.5")],
    "moving_average": [20.0, 10.0, 15.0, 20.0, 12.75],
    "previous_value": dates(None, "2025-01-31", "2025-03-01", None, "2024-01-31"),
    "next_value": [10, 20, D("5.5"), None, 0],
    "first_value": per_customer(1, 4),
    "last_value": [10] * 5,
    "is_first_value": [True, False, False, True, False],
    "is_last_value": [False, False, True, False, True],
    "row_number": [5, 3, 1, 2, 4],
    "rank": [5, 3, 1, 1, 4],
    "dense_rank": [4, 2, 1, 1, 3],
    "ntile": [2, 1, 1, 2, 1],
    "percent_rank": [1.0, 0.25, 0.5, 0.5, 0.0],
    "json_value": ["1.10", None, None, "12345678901234567.89", None],
    "json_fragment": ['["new","gift"]', "[]", None, None, None],
    "json_length": [2, 0, None, None, None],
    "is_json": [False, False, False, True, None],
    "concatenate": ["Zoë", "Zoë / 10.00", "Zoë / 20.00", "André / 20.00", "André / 5.50"],
    "substring": ["10", "20", "", "", None],
    "left": per_customer("Zo", "An"),
    "right": per_customer("oë", "ré"),
    "trim": ["NZ-100-A", "NZ-2", "AU", "42", None],
    "upper": per_customer("ZOË", "ANDRÉ"),
    "lower": per_customer("zoë", "andré"),
    "replace": ["NZ/100/A", "NZ/20", "AU", "42", None],
    "split_part": ["A", None, None, None, None],
    "pad": ["001", "002", "003", "004", "005"],
    "length": per_customer(3, 5),
    "regex_extract": ["100", "20", None, None, None],
    "hash": per_customer(*digests("Zoë", "André")),
    "date_difference": [1, 0, 0, 5, None],
    "date_add": dates("2025-02-28", "2025-04-01", "2025-04-01", "2024-02-29", "2025-08-06"),
    "date_part": [5, 6, 6, 3, 7],
    "start_of_period": dates(*["2024-07-01"] * 3, "2023-07-01", "2025-07-01"),
    "end_of_period": dates("2025-01-31", "2025-03-31", "2025-03-31", "2024-01-31", "2025-07-31"),
    "convert_timezone": moments(
        "2025-02-28 10:00", "2025-03-30 01:30", "2025-03-30 03:30", "2024-07-31 00:30", None
    ),
    "sql": [None, 20, 40, 40, 11],
    "divide": [None, D("3.33"), D("6.67"), D("6.67"), D("1.83")],
    "coalesce": moments(
        "2025-02-28 09:00", "2025-03-30 00:30", "2025-03-30 01:30", "2024-07-30 22:30", "2025-07-06"
    ),
    "surrogate_key": digests(
        "3:Zoë10:2025-01-31",
        *["3:Zoë10:2025-03-01"] * 2,
        "5:André10:2024-01-31",
        "5:André10:2025-07-06",
    ),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Type → values, from one pipeline that has every example's calculation."""
    bench = Bench(tmp_path_factory.mktemp("examples"))
    bench.write("orders.csv", re.search(r"```csv\n(.*?)```", PAGE, re.DOTALL)[1])
    (head,) = {text.partition("calculations:\n")[0] for text in EXAMPLES}
    entries = [text.partition("calculations:\n")[2] for text in EXAMPLES]
    orders = """\
          Orders: {source: files, table: orders.csv, key: Id, types: {Extra: json}}
        sources:
          files: {type: csv}
    """
    bench.model("".join([head, "calculations:\n", *entries, textwrap.dedent(orders)]))
    bench.run()
    columns = list(zip(*bench.rows("Report"), strict=True))
    return dict(zip(TYPES, columns[7:], strict=True))


@pytest.mark.quick
def test_every_type_has_its_example():
    offered = {each.type for each in starloom_calculations.starloom_calculations()}
    assert offered == set(TYPES) == EXPECTED.keys()
    assert re.findall(r"^\| `(\w+)` \| [^|]* \|$", PAGE, re.MULTILINE) == TYPES


@pytest.mark.parametrize("name", EXPECTED)
def test_example(report, name):
    assert list(report[name]) == EXPECTED[name]
