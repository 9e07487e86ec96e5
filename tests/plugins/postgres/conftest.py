import pytest

from support.bench import Bench
from support.databases import database_at


@pytest.fixture
def bench(tmp_path, new_warehouse, running_postgres):
    return Bench(tmp_path, new_warehouse("postgres"))


@pytest.fixture
def server(bench):
    return database_at(bench.warehouse["url"])
