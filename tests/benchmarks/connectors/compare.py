"""Rows a second and peak memory of each connector, at one size and at ten times that."""

import argparse
import json
import sys
import tempfile
from contextlib import ExitStack
from decimal import Decimal
from functools import cache, partial
from pathlib import Path

import duckdb

from benchmarks.connectors import inputs
from benchmarks.environments import BIN, WORK, python_with
from benchmarks.measure import hardware, measure, median
from support.databases import postgres_server

HERE = Path(__file__).parent
DATA = WORK / "data/connectors"
ROWS = {
    "csv": 200_000, "jsonl": 200_000, "parquet": 200_000, "xml": 50_000, "excel": 10_000,
    "rest": 20_000, "sql": 200_000,
}  # fmt: skip
FILES = {
    "csv": ("csv", "csv"), "jsonl": ("json", "jsonl"), "parquet": ("parquet", "parquet"),
    "xml": ("xml", "xml"), "excel": ("excel", "xlsx"),
}  # fmt: skip
PEERS = {"jsonl": "DuckDB's read_json", "xml": "lxml loop", "excel": "read_excel, calamine"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--rounds", type=int, default=1, help="the median of this many is shown")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    arguments = parser.parse_args()
    DATA.mkdir(parents=True, exist_ok=True)
    print(hardware(), end="\n\n")
    print(
        "| Input | Rows | Program | Seconds | CPU seconds | Rows a second | Peak MB | Time ratio |"
    )
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    with ExitStack() as servers:
        database = cache(lambda: servers.enter_context(postgres_server()))
        makers = {name: partial(inputs.file, *kind, DATA) for name, kind in FILES.items()}
        makers["sql"] = lambda rows: inputs.postgres(database(), rows)
        makers["rest"] = lambda rows: servers.enter_context(inputs.api(DATA, rows))
        for name in arguments.only:
            for factor in (1, 10):
                rows = round(ROWS[name] * arguments.scale) * factor
                report(name, rows, contenders(name, makers[name](rows), rows), arguments.rounds)


def against_peer(name, scale=1, rounds=1):
    """The costs of a whole run and of its peer in `PEERS`, at the larger size.

    Both must give the expected checksum.
    """
    DATA.mkdir(parents=True, exist_ok=True)
    rows = round(ROWS[name] * scale) * 10
    programs = contenders(name, inputs.file(*FILES[name], DATA, rows), rows)
    return costs_of([programs["starloom run"], programs[PEERS[name]]], rounds)


def contenders(name, given, rows):
    found = {
        "starloom run": partial(starloom_run, given, rows),
        "connector alone": partial(read_only, given, rows),
    }
    if name == "sql":
        found |= {
            f"dlt, {way}": partial(dlt, way, given, rows) for way in ("pyarrow", "connectorx")
        }
    if name == "jsonl":
        found[PEERS[name]] = partial(duckdb_reader, given, rows)
    if name == "xml":
        found[PEERS[name]] = partial(lxml, given, rows)
    if name == "excel":
        for way in ("openpyxl", "calamine"):
            found[f"read_excel, {way}"] = partial(pandas, way, given, rows)
    return found


def costs_of(programs, rounds):
    """The programs take turns."""
    turns = [[afresh(program) for program in programs] for _ in range(rounds)]
    return [median(each) for each in zip(*turns, strict=True)]


def report(name, rows, programs, rounds):
    """The ratio is to the time of the first program."""
    costs = costs_of(programs.values(), rounds)
    for program, cost in zip(programs, costs, strict=True):
        print(
            f"| {name} | {rows:,} | {program} | {cost.wall_seconds:.2f} | {cost.cpu_seconds:.2f} "
            f"| {round(rows / cost.wall_seconds, -2):,.0f} | {cost.peak_mb:.0f} "
            f"| {cost.wall_seconds / costs[0].wall_seconds:.2f} |",
            flush=True,
        )


def afresh(program):
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        return program(Path(folder))


def starloom_run(given, rows, folder):
    pipeline = {"source": "input", "table": given.table}
    model = {"sources": {"input": given.source}, "pipelines": {"sales": pipeline}}
    (folder / "starloom.yaml").write_text(json.dumps(model))
    cost = measure([BIN / "starloom", "run"], folder)
    check(folder / "starloom.duckdb", rows)
    return cost


def read_only(given, rows, folder):
    script = HERE / "read_only.py"
    return measure([sys.executable, script, json.dumps(given.source), given.table, rows], folder)


def dlt(backend, given, rows, folder):
    command = [*peer("with_dlt.py"), backend, given.source["url"], given.table]
    cost = measure(command, folder, {"DLT_DATA_DIR": str(folder)})
    check(folder / "dlt.duckdb", rows)
    return cost


def duckdb_reader(given, rows, folder):
    file = Path(given.source["path"], given.table)
    cost = measure([sys.executable, HERE / "with_duckdb.py", file], folder)
    # It reads the amounts as floats.
    check(folder / "peer.duckdb", rows, inputs.CHECK.replace("amount", "amount::decimal(12, 2)"))
    return cost


def lxml(given, rows, folder):
    return in_memory([*peer("with_lxml.py"), Path(given.source["path"], given.table)], rows, folder)


def pandas(engine, given, rows, folder):
    return in_memory([*peer("with_pandas.py"), engine, given.source["path"]], rows, folder)


def in_memory(command, rows, folder):
    """Measure a peer that stores only its checksum."""
    cost = measure(command, folder)
    found = tuple(map(Decimal, (folder / "checksum.txt").read_text().split()))
    assert found == inputs.expected(rows), found
    return cost


def peer(script):
    return python_with(HERE / "requirements.txt"), HERE / script


def check(warehouse, rows, query=inputs.CHECK):
    with duckdb.connect(warehouse, read_only=True) as connection:
        [found] = connection.sql(query).fetchall()
    assert found == inputs.expected(rows), found


if __name__ == "__main__":
    main()
