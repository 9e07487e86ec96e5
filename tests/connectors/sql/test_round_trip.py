"""Random tables come back exactly."""

from itertools import count

import pytest
import sqlalchemy as sa
from hypothesis import Phase, given, settings, strategies as st
from sqlalchemy.dialects import mysql

from support.bench import Bench

pytestmark = pytest.mark.extended


def kinds(digits):
    bound = 10 ** (digits - 4) - 1
    return {
        "whole": (sa.BigInteger, st.integers(-(2**63), 2**63 - 1)),
        "exact": (sa.Numeric(digits, 4), st.decimals(-bound, bound, places=4)),
        "float": (sa.Double, st.floats(allow_nan=False, allow_infinity=False)),
        "text": (sa.Text, st.text(st.characters(codec="utf-8", exclude_characters="\0"))),
        "day": (sa.Date, st.dates()),
        "moment": (sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mariadb"), st.datetimes()),
        "clock": (sa.Time().with_variant(mysql.TIME(fsp=6), "mariadb"), st.times()),
        "bytes": (sa.LargeBinary, st.binary()),
    }


def round_trip(target, folder, digits):
    columns, numbers = kinds(digits), count()
    row = st.tuples(*(st.none() | values for _, values in columns.values()))

    @settings(max_examples=5, phases=[Phase.generate])
    @given(st.lists(row, min_size=15, max_size=30), st.integers(4, 40))
    def check(rows, batch_rows):
        name = f"t{next(numbers)}"
        rows = [(position, *values) for position, values in enumerate(rows)]
        fields = [sa.Column(column, type_) for column, (type_, _) in columns.items()]
        table = sa.Table(name, sa.MetaData(), sa.Column("id", sa.Integer), *fields)
        with target.database.connect() as connection:
            table.create(connection)
            connection.execute(table.insert().values(rows))
        bench = Bench(folder / name)
        target.load(bench, {"batch_rows": batch_rows}, T={"table": name})
        assert bench.rows() == rows

    check()


def test_sqlite(sqlite, tmp_path):
    round_trip(sqlite, tmp_path, digits=15)


def test_servers(server, tmp_path):
    round_trip(server, tmp_path, digits=38)
