"""Loads of awkward shapes: many small files, a very wide table, and slow sources."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import duckdb

from benchmarks.environments import BIN, fresh
from benchmarks.measure import measure

FILES, ROWS_IN_A_FILE = 3000, 10
COLUMNS, WIDE_ROWS = 1000, 200
DELAYS = (3, 4, 5)


def small_files(program):
    work = fresh("shapes")
    (work / "in").mkdir()
    for number in range(FILES):
        ids = range(number * ROWS_IN_A_FILE, (number + 1) * ROWS_IN_A_FILE)
        lines = (f"{id_},2025-01-{id_ % 28 + 1:02},item {id_ % 97},{id_ % 500}.25\n" for id_ in ids)
        (work / f"in/{number:04}.csv").write_text("id,day,item,amount\n" + "".join(lines))
    cost = _run(program, work, {"in": {"type": "csv", "path": "in"}}, T=("in", "*.csv"))
    rows = FILES * ROWS_IN_A_FILE
    assert _query(work, "count(*), sum(id)", "T") == (rows, sum(range(rows)))
    return cost


def wide_table(program):
    """The cost of the second run, after one value has changed."""
    work, names = fresh("shapes"), [f"c{number}" for number in range(1, COLUMNS)]
    for first_value in (1, 7):
        rows = [[id_, *((id_ * n) % 1000 for n in range(1, COLUMNS))] for id_ in range(WIDE_ROWS)]
        rows[0][1] = first_value
        lines = (",".join(map(str, row)) for row in [["id", *names], *rows])
        (work / "wide.csv").write_text("\n".join(lines) + "\n")
        steps = [{"calculations": {"twice": "2 * c1"}}]
        cost = _run(program, work, {"in": {"type": "csv"}}, steps, T=("in", "wide.csv"))
    assert _query(work, "sum(twice)", "T") == (2 * (7 + sum(range(WIDE_ROWS))),)
    return cost


def slow_sources(delays):
    """The cost of a run with one source for each delay, in seconds."""
    work = fresh("shapes")
    with _slow_api() as url:
        sources = {f"after {n}": {"type": "rest", "url": f"{url}/{n}"} for n in delays}
        cost = _run(BIN / "starloom", work, sources, **{name: (name, "rows") for name in sources})
    assert [_query(work, "sum(id)", name) for name in sources] == [(n,) for n in delays]
    return cost


@contextmanager
def _slow_api():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(seconds := int(self.path.split("/")[1]))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps([{"id": seconds}]).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _run(program, work, sources, steps=(), **tables):
    pipelines = {
        name: {"source": source, "table": table, "key": "id", "steps": steps}
        for name, (source, table) in tables.items()
    }
    (work / "starloom.yaml").write_text(json.dumps({"sources": sources, "pipelines": pipelines}))
    return measure([program, "run"], work)


def _query(work, values, table):
    with duckdb.connect(work / "starloom.duckdb", read_only=True) as connection:
        return connection.table(f'warehouse."{table}"').aggregate(values).fetchall()[0]
