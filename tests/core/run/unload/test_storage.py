"""After `unload --history`, the files of a warehouse on a server do not have the values."""

import pyarrow.parquet as pq
import pytest

from support.bench import Bench
from support.databases import database_at
from support.history import revisions
from support.unloading import ANN, BRUNO, CARLA, HISTORY, load, orders, places_with, shop, unload

FILES_WITH = """
    SELECT count(*) FROM pg_database, LATERAL (SELECT 'base/' || oid) AS home(path),
        pg_ls_dir(path) AS name
    WHERE datname = current_database()
        AND position('{}'::bytea IN pg_read_binary_file(path || '/' || name)) > 0
"""


def erase_a_customer(bench, files_with):
    made = {"names": "string_agg(name, ' ' ORDER BY name)"}
    total = [{"type": "aggregate", "group_by": "country", "aggregates": made}, HISTORY]
    shop(
        bench,
        {"on_bad_row": "reject"},
        Past={"from": "Customer", "steps": HISTORY},
        Total={"from": "Customer", "steps": total},
        Order=orders(bench, {"lookups": {"buyer": "Customer.name"}}, HISTORY),
    )
    load(bench, 1, ANN, BRUNO, CARLA)
    load(bench, 2, ANN, "2,Brunhilde,hilde@y.org,NZ", CARLA, f"{BRUNO},extra", f"{BRUNO},more")
    assert files_with("Brunhilde")
    assert unload(bench, where="email = 'bru@x.org'", history=True)["history.Past"] == 2
    assert (files_with("Brunhilde"), places_with(bench, "Brunhilde")) == (0, [])
    assert files_with("Carla")
    load(bench, 21, ANN)
    assert revisions(bench, "name", 'warehouse."Past"') == [("Ann", 1, None), ("Carla", 1, 21)]


@pytest.mark.server
def test_postgres(tmp_path, new_warehouse):
    bench = Bench(tmp_path, new_warehouse("postgres"))
    database = database_at(bench.warehouse["url"])
    erase_a_customer(
        bench, lambda text: database.execute("CHECKPOINT", FILES_WITH.format(text))[0][0]
    )


@pytest.mark.trino
def test_trino(tmp_path, new_warehouse, running_trino):
    if not running_trino.folder:
        pytest.skip("the files of this cluster are out of reach")
    bench = Bench(tmp_path, new_warehouse("trino"))

    def files_with(text):
        home = running_trino.folder / "iceberg" / f"{bench.warehouse['schema_prefix']}_starloom"
        return sum(text in _content(path) for path in home.rglob("*") if path.is_file())

    erase_a_customer(bench, files_with)


def _content(path):
    if path.suffix == ".parquet":
        return str(pq.read_table(path).to_pylist())
    return path.read_bytes().decode(errors="replace")
