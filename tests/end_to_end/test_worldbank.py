"""The reference model on two World Bank cross-tabs. The answers were published with the data."""

from decimal import Decimal

import pytest

from support.bench import Bench

pytestmark = pytest.mark.extended

POPULATION, FERTILITY = "SP.POP.TOTL", "SP.DYN.TFRT.IN"


def run(shared, folder, edit=lambda text: text):
    bench = Bench(folder)
    bench.model(edit((shared / "models/worldbank/starloom.yaml").read_text()))
    finished = bench.cli("run", DATA=str(shared / "data"))
    assert finished.returncode == 0, finished.stderr
    return bench


@pytest.fixture(scope="module")
def worldbank(shared, tmp_path_factory):
    return run(shared, tmp_path_factory.mktemp("worldbank"))


def by_indicator(bench, aggregates):
    sql = f'SELECT "Indicator Code", {aggregates} FROM warehouse.Indicator GROUP BY 1'
    return {code: tuple(rest) for code, *rest in bench.query(sql)}


def test_rows_and_checksums(worldbank):
    assert by_indicator(worldbank, "count(*), sum(Value)") == {
        POPULATION: (14885, Decimal("3048405854781.0007385")),
        FERTILITY: (13523, Decimal("55163.58542389538178")),
    }


def test_most_decimal_places(worldbank):
    places = "max(length(rtrim(split_part(Value::text, '.', 2), '0')))"
    assert by_indicator(worldbank, places) == {POPULATION: (7,), FERTILITY: (14,)}


def test_years_and_rows_with_no_value(worldbank):
    found = by_indicator(worldbank, 'list(DISTINCT Year), list(DISTINCT "Country Code")')
    missing = {
        code: (set(range(1960, 2018)) - set(years), 264 - len(countries))
        for code, (years, countries) in found.items()
    }
    assert missing == {POPULATION: ({2017}, 1), FERTILITY: ({2016, 2017}, 10)}
    assert "INX" not in found[POPULATION][1]


def test_single_values(worldbank):
    chosen = """"Country Code" IN ('DEU', 'WLD') AND Year IN (1960, 2015)"""
    values = f'list(Value ORDER BY "Country Code", Year) FILTER (WHERE {chosen})'
    expected = {
        POPULATION: ["72814900", "81686611", "3034193297", "7355220411.68203"],
        FERTILITY: ["2.37", "1.5", "4.98490514633023", "2.45264555746006"],
    }
    assert by_indicator(worldbank, values) == {
        code: (list(map(Decimal, texts)),) for code, texts in expected.items()
    }


def test_eras(worldbank):
    sql = "SELECT Era, min(Year), max(Year) FROM warehouse.Indicator GROUP BY 1 ORDER BY 2"
    assert worldbank.query(sql) == [
        ("Early", 1960, 1989), ("Middle", 1990, 2009), ("Recent", 2010, 2016),
    ]  # fmt: skip


def test_with_empty_cells_kept(shared, tmp_path):
    option = "        value_column: Value\n"
    bench = run(
        shared, tmp_path, lambda text: text.replace(option, f"{option}        keep_nulls: true\n")
    )
    assert by_indicator(bench, "count(*)") == {POPULATION: (15312,), FERTILITY: (15312,)}
