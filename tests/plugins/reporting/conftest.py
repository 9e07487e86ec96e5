import pytest

from support.bench import Bench
from support.shop import ROLES, open_shop


@pytest.fixture(scope="module")
def shop(tmp_path_factory, request):
    """For tests that only read it."""
    warehouse = None
    if request.config.getoption("warehouse") == "postgres":
        url = request.getfixturevalue("running_postgres").fresh().url
        warehouse = {"type": "postgres", "url": url}
    return open_shop(Bench(tmp_path_factory.mktemp("shop"), warehouse), ROLES)
