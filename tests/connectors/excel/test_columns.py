"""A column of a sheet gives the numbers that Python's own shortest spelling does."""

import random
from decimal import Decimal

from starloom.batches import as_cells, cells, plain_text
from starloom_excel.columns import column_of, plain

EDGES = [0.0, -0.0, 1e-5, 1e-7, 1e14, 1e15, 2.0**53, 2.0**53 + 2, 1e22, 0.1 + 0.2, 1 / 3, "", ""]


def random_column(seed):
    chance = random.Random(seed)
    size, places = 10 ** chance.randint(0, 15), chance.choice([0, 0, 1, 2, 6])
    values = [round(chance.uniform(-size, size), places) for _ in range(5)]
    return values + chance.sample(EDGES, chance.randint(0, 2))


def test_numbers_keep_their_shortest_spelling():
    for values in map(random_column, range(300)):
        texts = plain_text(column_of(values)).to_pylist()
        assert [text and Decimal(text) for text in texts] == [
            None if value == "" else Decimal(repr(value)) for value in values
        ]


def test_a_whole_column_gives_the_cells_of_its_single_values():
    for values in map(random_column, range(300)):
        for column in values, [*values, "41"], [*values, True]:
            found, expected = column_of(column), cells(plain(column))
            assert found.type == expected.type
            assert [cell if None not in cell.values() else None for cell in _listed(found)] == [
                cell if None not in cell.values() else None for cell in _listed(expected)
            ]


def _listed(array):
    return as_cells(array).to_pylist()
