"""Against a real server."""

import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest
import requests

from starloom import Test
from starloom_rest.source import RestSource

from support.apis import ids, programs
from support.servers import free_port

pytestmark = pytest.mark.slow

ROWS = [(n, f"{n:04}", None if n % 7 else 'Łódź, "x"', 2**53 + n) for n in range(1, 251)]
BY_TOKEN = {"type": "token", "param": "_next", "next": "next", "size": 40, "size_param": "_size"}


@pytest.fixture(scope="session")
def datasette(tmp_path_factory):
    path = tmp_path_factory.mktemp("datasette") / "shop.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "CREATE TABLE items (id INTEGER PRIMARY KEY, code TEXT, city TEXT, big INT)"
        )
        database.executemany("INSERT INTO items VALUES (?, ?, ?, ?)", ROWS)
    port = free_port()
    command = [programs() / "datasette", path, "-h", "127.0.0.1", "-p", str(port)]
    command += ["--setting", "max_returned_rows", "60", "--setting", "default_page_size", "50"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            url = f"http://127.0.0.1:{port}"
            for _ in range(600):
                with suppress(requests.ConnectionError):
                    requests.get(f"{url}/-/versions.json", timeout=30)
                    break
                time.sleep(0.1)
            yield url
        finally:
            server.terminate()


def test_every_kind_of_paging_gives_the_table(datasette, bench):
    def query(offset):
        return {"sql": f"SELECT * FROM items ORDER BY id LIMIT {offset}"}

    ways = {
        "Token": ("shop/items.json", {"paging": BY_TOKEN}),
        "Link": ("shop/items.json", {"paging": {"type": "link", "next": "next_url"}}),
        "Header": ("shop/items.json", {"paging": {"type": "link"}}),
        "Page": (
            "shop.json",
            {"params": query("30 OFFSET (:page - 1) * 30"), "paging": {"type": "page"}},
        ),
        "Capped": (
            "shop.json",
            {
                "params": query(":n OFFSET :offset"),
                "paging": {"type": "offset", "size": 1000, "size_param": "n"},
            },
        ),
    }
    source = {"type": "rest", "url": datasette, "records": "rows", "params": {"_shape": "objects"}}
    pipelines = {
        name: {"source": "s", "table": table, "key": "id", "options": options}
        for name, (table, options) in ways.items()
    }
    bench.model(sources={"s": source}, pipelines=pipelines)
    assert bench.run().warnings == []
    for name in ways:
        assert bench.rows(name) == ROWS


def test_a_cursor_narrows_the_read(datasette):
    source = RestSource(
        url=f"{datasette}/shop?_shape=objects",
        records="rows",
        paging=BY_TOKEN,
        cursor_param="id__gte",
    )
    assert ids(source, "items.json", cursor=Test("id", ">=", ("200",))) == list(range(200, 251))


def test_a_wrong_table_and_a_page_of_html(datasette, bench):
    bench.table({"type": "rest", "url": datasette}, "shop/itmes.json")
    assert "404 Not Found" in bench.fail("source")
    bench.table({"type": "rest", "url": datasette}, "shop/items")
    assert "not valid JSON" in bench.fail("source")
