"""dlt: new CSV files -> Arrow (DuckDB reader) -> Parquet -> schema `raw`. Started by run.py."""

import json
import os

import dlt
from dlt.sources.filesystem import filesystem, read_csv_duckdb

os.environ["NORMALIZE__PARQUET_NORMALIZER__ADD_DLT_LOAD_ID"] = (
    "true"  # dbt's watermark; off by default for Arrow
)
os.environ["DATA_WRITER__BUFFER_MAX_ITEMS"] = "122880"
os.environ["LOAD__DELETE_COMPLETED_JOBS"] = "true"
os.environ["LOAD__TRUNCATE_STAGING_DATASET"] = "true"

pipeline = dlt.pipeline(
    "tpch",
    dataset_name="raw",
    destination=dlt.destinations.duckdb(f"{os.environ['BENCH_WORK']}/warehouse.duckdb"),
)
# A merge writes every row twice, so the backfill appends (it must then be one file per table).
disposition = os.environ.get("BENCH_DISPOSITION", "append" if pipeline.first_run else "merge")
resources = []
for table, spec in json.loads(os.environ["BENCH_SCHEMA"]).items():
    files = filesystem(
        f"{os.environ['BENCH_LANDING']}/{table}",
        file_glob="*.csv",
        incremental=dlt.sources.incremental("modification_date"),
    ).with_name(f"{table}_files")
    rows = (
        files
        | read_csv_duckdb(chunk_size=122880, use_pyarrow=True, header=True, dtype=spec["columns"])
    ).with_name(table)
    resources.append(rows.apply_hints(primary_key=spec["key"], write_disposition=disposition))
print(pipeline.run(resources, loader_file_format="parquet"))
print(pipeline.last_trace)
