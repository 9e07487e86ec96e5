"""Rows a second and peak memory of each connector, at one size and at ten times that."""

import argparse
import json
import sys
import tempfile
from contextlib import ExitStack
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


def contenders(name, given, rows):
    found = {
        "starloom run": partial(starloom_run, given, rows),
        "connector alone": partial(read_only, given, rows),
    }
    if name == "sql":
        found |= {
            f"dlt, {way}": partial(dlt, way, given, rows) for way in ("pyarrow", "connectorx")
        }
    if name == "excel":
        for way in ("openpyxl", "calamine"):
            found[f"read_excel, {way}"] = partial(pandas, way, given, rows)
    return found


def report(name, rows, programs, rounds):
    """The programs take turns. The ratio is to the time of the first."""
    turns = [[afresh(program) for program in programs.values()] for _ in range(rounds)]
    costs = [median(each) for each in zip(*turns, strict=True)]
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


def pandas(engine, given, rows, folder):
    return measure([*peer("with_pandas.py"), engine, given.source["path"], rows], folder)


def peer(script):
    return python_with(HERE / "requirements.txt"), HERE / script


def check(warehouse, rows):
    with duckdb.connect(warehouse, read_only=True) as connection:
        [found] = connection.sql(inputs.CHECK).fetchall()
    assert found == inputs.expected(rows), found


if __name__ == "__main__":
    main()
