"""The order of file names. The expected orders are those that a person would give."""

import random
from datetime import date, timedelta
from itertools import combinations, permutations

import pytest

from starloom.files.order import FileOrder

pytestmark = pytest.mark.extended


def files(text):
    return [name if name.endswith((".gz", ".bak")) else f"{name}.csv" for name in text.split(" < ")]


def is_open(order, one, other):
    return not order.decides(one, other) and not order.decides(other, one)


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    [
        "s_9 < s_10 < S-11.csv.gz < s 100",
        "v1.9 < v1.10 < v2.0",
        "app_1.2.3 < app_1.2.10 < app_1.10.11 < app_2.1.10",
        "archive/o_01 < o_02 < archive/o_03",
        "run1/o_2 < run2/o_1",
        "a < b < C",
        "2025-03 < 2025-03a < 2025-03b < 2025-04",
        "2025-03 < 2025-03_v2 < 2025-03_v10",
        "2025-03 < 2025-03_2 < 2025-04",
        "2025_03 < 2025_03_2 < 2025_03_10 < 2025_04",
        "2025-02_old < 2025-03 < 2025-03_corrected < 2025-04_draft",
        "orders < orders (1) < orders (2)",
        "orders < orders.v2",
        "s_1_old < s_2",
        "full_2025-01-01 < delta_2025-01-02",
        "store2_2025-01 < store1_2025-02",
        "store_12_2025_01 < store_11_2025_02",
        "store_2002_2025-01 < store_2001_2025-02",
        "store2_2024 < store1_2025",
        "11_2024 < 12_2024 < 01_2025 < 01_2025_2 < 02_2025_1",
        "9-2024 < 10-2024 < 1-2025",
        "122024 < 012025",
        "Q4_2024 < Q1_2025 < 2025-Q2 < 2025-07",
        "Q4 FY24 < Q1 FY25",
        "H2 2024 < H1 2025",
        "week52_2024 < week53_2024 < week1_2025 < 2025-W02",
        "Dec 2024 < Jan 2025 < February 2025",
        "2024/dec < 2025/jan < 2025/sales_feb",
        "2024/dec/orders < 2025/jan/orders < 2025/feb/orders",
        "2024/12/31 < 2025/01/01",
        "year=2024/month=12/part-0 < year=2025/month=2/part-0 < year=2025/month=10/part-0",
        "jan < jan_2 < feb < mar < apr",
        "28-Feb-2025 < 5-Mar-2025 < March 6th, 2025 < 07MAR2025 < 2025-Mar-08",
        "b_20250228 < a_20250301",
        "31012025 < 01022025",
        "01312025 < 02012025",
        "31.01.2025 < 01.02.2025",
        "02-01-2025 < 01-02-2025 < 25-03-2025",
        "01-02-2025 < 02-01-2025 < 03-25-2025",
        "12-31-24 < 01-01-25",
        "b_2025-03-01T09-30-00 < a_2025-03-01T10-00-00 < b_2025-03-02T01-00-00",
        "b_20250301093000 < a_20250301100000",
        "2025-03-01 11.30 AM < 2025-03-01 12.10 PM < 2025-03-01 1.05 PM",
        "2025-03-01 < 2025-03-01_0900 < 2025-03-01_1000",
        "2025-03-01_0059 < 2025-03-01_0060 < 2025-03-01_0100",
        "01.01.2025-31.01.2025 < 01.01.2025-01.02.2025",
        "batch_999 < batch_1899 < batch_1900 < batch_2100",
        "batch_999 < batch_2000",
        "201912 < 201913",
        "2025_9 < 2025_12 < 2025_13 < 2025_100 < 2026_1",
        "n_99999 < n_100101 < n_100199",
        "n_20250131 < n_20250132",
    ],
)
def test_the_names_decide(text):
    names = files(text)
    order = FileOrder(reversed(names))
    assert order.names == names
    assert order.is_decided
    for earlier, later in combinations(names, 2):
        assert order.decides(earlier, later)
        assert not order.decides(later, earlier)


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    [
        "north < south",
        "new < old",
        "north_2025-01 < south_2025-01",
        "north_1 < south_2",
        "north/o_1 < south/o_1",
        "o_1 < resent/o_1",
        "s_1 < s_01",
        "orders < orders_2025-01-01",
        "2025-03 < 2025-03_old",
        "orders < orders - Copy",
        "orders < orders_v2_backup",
        "orders < orders.csv.bak",
        "orders < orders.csv.gz",
        "01-02-2025 < 02-01-2025",
        "24-03-25 < 25-03-24",
        "Dec-24 < Jan-25",
        "12_24 < 01_25",
        "dec < jan",
        "Q1_2025 < 2025-02",
        "3f2504e0-4f89-41d3-9a0c-0305e82c3301 < 7c9e6679-7425-40de-944b-e07fc1f90ae7",
    ],
)
def test_the_names_leave_it_open(text):
    names = files(text)
    order = FileOrder(names)
    assert is_open(order, *names)
    assert not order.is_decided
    assert "`file_order`" in order.advice(*names)
    assert FileOrder(names, ["alphabetical"]).is_decided
    for first, last in permutations(names):
        assert FileOrder(names, [first, last]).decides(first, last)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (["day_first"], "02-01-2025 < 01-02-2025"),
        (["month_first"], "01-02-2025 < 02-01-2025"),
        (["year_first"], "24-03-25 < 25-03-24"),
        (["day_first"], "25-03-24 < 24-03-25"),
        (["year_first"], "Dec-24 < Jan-25"),
        (["alphabetical"], "part_01_02 < part_02_01"),
        (["alphabetical"], "east_9 < east_10 < north_1 < South_1"),
        (["*_OLD*", "fixes/*"], "o_1 < o_2 < o_1_old < fixes/o_1 < fixes/o_2"),
        (["north*", "south*", "day_first"], "north_02-01-2025 < north_01-02-2025 < south_1"),
    ],
)
def test_a_rule_settles_it(rule, text):
    order = FileOrder(sorted(files(text)), rule)
    assert order.names == files(text)
    assert order.is_decided


@pytest.mark.quick
def test_a_pair_is_decided_where_all_conventions_agree():
    order = FileOrder(["01-02-2025", "02-01-2025", "03-03-2025"])
    assert order.decides("01-02-2025", "03-03-2025")
    assert order.advice("01-02-2025", "02-01-2025") == (
        "Say how the dates are written: set `file_order` to `day_first` ('01-02-2025' wins) or "
        "`month_first` ('02-01-2025' wins)."
    )


@pytest.mark.quick
def test_mixed_conventions_settle_nothing():
    order = FileOrder(["01-02-2025", "02-01-2025", "25-03-2025", "04-26-2025"])
    assert is_open(order, "01-02-2025", "02-01-2025")
    assert order.decides("25-03-2025", "04-26-2025")


@pytest.mark.quick
def test_a_mistyped_date_does_not_turn_the_others_into_numbers():
    order = FileOrder(["31012025", "01022025", "41022025"])
    assert order.decides("31012025", "01022025")
    assert is_open(order, "01022025", "41022025")


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m%d%Y", "%d%b%Y", "%B %d, %Y", "%Y/%m/%d"]
)
def test_ten_thousand_days(spelling):
    days = (date(2000, 1, 1) + timedelta(n) for n in range(10_000))
    names = [f"sales_{day:{spelling}}.csv" for day in days]
    order = FileOrder(sorted(names))
    assert order.names == names
    assert order.is_decided


PIECES = (
    "1", "2", "01", "02", "12", "13", "25", "31", "2024", "2025", "1899", "202501", "250301",
    "20250301", "01022025", "0930", "2025-03", "01-02-2025", "2025-03-01", "jan", "dec", "q1", "w2",
    "a", "b", "v", "old", "copy", "north", "pm", "é", "٣", "²", "\n", "\udc80", "[", "9" * 30, "",
)  # fmt: skip


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(100))
def test_any_names_have_one_consistent_order(seed):
    rng = random.Random(seed)
    pieces = rng.sample(PIECES, 5)
    names = [
        "".join(rng.choice(pieces) + rng.choice(["_", "-", ".", "/", ""]) for _ in range(size))
        for size in rng.choices(range(5), k=25)
    ]
    rule = rng.choice([[], [], ["day_first"], ["year_first"], ["alphabetical"], ["*1*", "[", "a*"]])
    order = FileOrder(names, rule)
    shuffled = FileOrder(rng.sample(names, len(names)), rule)
    assert order.names == shuffled.names
    assert sorted(order.names) == sorted(set(names))
    later = {a: {b for b in names if order.decides(a, b)} for a in names}
    assert later == {a: {b for b in names if shuffled.decides(a, b)} for a in names}
    for position, name in enumerate(order.names):
        assert later[name] <= set(order.names[position + 1 :])
        assert all(later[other] <= later[name] for other in later[name])
    open_pairs = [(a, b) for a, b in combinations(order.names, 2) if b not in later[a]]
    assert order.is_decided == (not open_pairs)
    assert all(order.advice(*pair) for pair in open_pairs[:3])


@pytest.mark.quick
def test_a_number_may_have_any_length():
    assert FileOrder(["9" * 5000, "1" * 5001]).decides("9" * 5000, "1" * 5001)
