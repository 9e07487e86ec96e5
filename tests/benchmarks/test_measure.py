import sys

import pytest

from benchmarks.measure import Cost, measure, median


def test_the_peak_is_the_commands_own():
    held_here = b"x" * 200 * 2**20
    cost = measure([sys.executable, "-IS", "-c", "print(len(b'x' * 100 * 2**20))"])
    assert 100 < cost.peak_mb < 150 < len(held_here) / 2**20


def test_a_failure_shows_the_output():
    with pytest.raises(RuntimeError, match="no luck"):
        measure([sys.executable, "-IS", "-c", "raise SystemExit('no luck')"])


def test_median():
    assert median([Cost(1, 9, 5), Cost(2, 7, 6), Cost(3, 8, 4)]) == Cost(2, 8, 5)
