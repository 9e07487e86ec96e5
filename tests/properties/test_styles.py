"""One table, written in any style and split over files, gives its rows or a stop with a cause."""

import csv
import io
import os
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise
from random import Random

import pytest

from support.bench import Bench

pytestmark = pytest.mark.extended

SEEDS = int(os.environ.get("STARLOOM_STYLES", "30"))
HEADER = ["No", "Day", "Item", "Units", "Amount"]
ITEMS = ["Pipe", "Nut, hex", 'Hose 3/4"', "Öl; 5 l"] * 3 + ["Total", "Total Energy", "Summe"]
CAUSES = ("`date_format`", "`decimal_separator`", "`totals", "`header`", "`skip_footer`")
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y"]
MARKS = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " "), (",", "\u202f")]
FRAMES = [
    ("{}", "-{}"),
    ("+{}", "-{}"),
    ("{}", "({})"),
    ("{}", "{}-"),
    ("${}", "-${}"),
    ("${}", "(${})"),
    ("{}\u00a0$", "\u2212{}\u00a0$"),
]
TITLES = [[], [["Purchases"], []], [["Ledger export"], ["All branches, first half year"], []]]


def random_rows(random):
    """Some rows happen to be the sum of those before them, and some are called Total."""
    rows = []
    for number in range(1, random.randint(4, 14)):
        day = date(2025, 1, 1) + timedelta(random.randrange(365))
        units, amount = (
            random.choice([1, 7, 40, 1250]),
            Decimal(random.randint(-9999, 300000)) / 100,
        )
        if len(rows) > 1 and random.random() < 0.25:
            units, amount = (sum(row[each] for row in rows) for each in (3, 4))
        rows.append((number, day, random.choice(ITEMS), units, amount))
    return rows


@dataclass
class Dialect:
    """Files with one delimiter come from one place, and so spell values alike."""

    delimiter: str
    marks: tuple
    dates: str

    def number(self, value, places):
        point, grouping = self.marks
        return f"{abs(value):,.{places}f}".translate({ord("."): point, ord(","): grouping})

    def text(self, random, rows):
        frames = random.choice(FRAMES)

        def figures(units, amount):
            return [self.number(units, 0), frames[amount < 0].format(self.number(amount, 2))]

        lines = [
            [n, day.strftime(self.dates), item, *figures(*rest)] for n, day, item, *rest in rows
        ]
        if len(rows) > 1 and random.random() < 0.5:
            sums = (sum(row[each] for row in rows) for each in (3, 4))
            label = random.choice(["Total", "Summe", "Razem", ""])
            lines.append([*random.choice([[label, "", ""], ["", "", label]]), *figures(*sums)])
        header = [random.choice([str, str.upper])(name) for name in HEADER]
        writer = csv.writer(
            out := io.StringIO(),
            delimiter=self.delimiter,
            lineterminator=random.choice(["\n", "\r\n"]),
            quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        )
        writer.writerows([*random.choice(TITLES), header, *lines, *[[]] * random.randint(0, 1)])
        return out.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16"]))


def outcome(bench):
    result = bench.project.run()
    if result.status == "ok":
        return list(bench.types().values()), bench.rows()
    message = str(result.errors[0])
    assert any(cause in message for cause in CAUSES), message
    return None


def play(folder, seed):
    """Returns whether the table was read."""
    random = Random(seed)
    rows = random_rows(random)
    dialects = [
        Dialect(each, random.choice(MARKS), random.choice(DATES))
        for each in random.sample(",;\t|", 2)
    ]
    cuts = [0, *sorted(random.sample(range(1, len(rows)), random.randint(0, 2))), len(rows)]
    files = [
        (f"part_{start}.csv", random.choice(dialects).text(random, rows[start:end]))
        for start, end in pairwise(cuts)
    ]
    load = random.choice([{}, {"load": "incremental", "key": "No"}])
    at_once, by_turns = Bench(folder / "at once"), Bench(folder / "by turns")
    for bench in (at_once, by_turns):
        bench.table({"type": "csv"}, "*.csv", **load)
    for name, content in files:
        at_once.write(name, content)
    found = outcome(at_once)
    assert found in (None, (["BIGINT", "DATE", "VARCHAR", "BIGINT", "DECIMAL(18,2)"], rows))
    if len(files) > 1:
        for name, content in random.sample(files, len(files)):
            by_turns.write(name, content)
            latest = outcome(by_turns)
        assert latest == found
    return found is not None


@pytest.mark.parametrize("first", range(0, SEEDS, 10))
def test_a_table_in_any_style_gives_its_rows_or_a_stop(tmp_path, first):
    were_read = [play(tmp_path / str(seed), seed) for seed in range(first, first + 10)]
    assert sum(were_read) >= 5
