"""What both jobs share. Only new files are read, and only their rows are checked and rewritten."""

import json
import sys
from pathlib import Path

import duckdb

SCHEMA = json.loads((Path(__file__).parents[1] / "schema.json").read_text())

landing, work = map(Path, sys.argv[1:3])
work.mkdir(parents=True, exist_ok=True)
con = duckdb.connect(
    work / "warehouse.duckdb",
    config={"preserve_insertion_order": False, "autoinstall_known_extensions": False},
)
sql = con.execute


def check(table, key):
    nulls = " OR ".join(f"{column} IS NULL" for column in key)
    if bad := sql(
        f"SELECT {', '.join(key)} FROM {table} GROUP BY ALL HAVING count(*) > 1 OR {nulls} LIMIT 1"
    ).fetchone():
        sys.exit(f"{table}: duplicate or null key {bad}")


def build(table, key, query):
    sql(f"CREATE OR REPLACE TABLE {table} AS {query}")
    check(table, key)


def load(tables):
    """Begin the transaction. Return whether this is the first run, and the changed tables."""
    sql("BEGIN")
    sql("CREATE TABLE IF NOT EXISTS loaded_files (name VARCHAR)")
    loaded = {name for (name,) in sql("FROM loaded_files").fetchall()}
    first_run, changed = not loaded, set()
    sql("CREATE TEMP TABLE touched (orderkey BIGINT)")

    for table in tables:
        spec = SCHEMA[table]
        key = spec["key"]
        for n, path in enumerate(sorted((landing / table).glob("*.csv"))):
            if path.name in loaded:
                continue
            read = f"""FROM read_csv('{path}', header = true, auto_detect = false,
                                     columns = {spec["columns"]})"""
            if first_run and n == 0:
                build(table, key, read)
            else:
                sql(f"CREATE OR REPLACE TEMP TABLE batch AS {read}")
                check("batch", key)
                sql(
                    f"DELETE FROM {table} t USING batch b WHERE "
                    + " AND ".join(f"t.{c} = b.{c}" for c in key)
                )
                sql(f"INSERT INTO {table} FROM batch")
                if table in ("lineitem", "orders"):
                    sql(f"INSERT INTO touched SELECT DISTINCT {key[0]} FROM batch")
            sql(f"INSERT INTO loaded_files VALUES ('{path.name}')")
            changed.add(table)
    return first_run, changed
