"""Loads a PostgreSQL table into DuckDB: with_dlt.py BACKEND URL TABLE"""

import sys

import dlt
from dlt.sources.sql_database import sql_table

backend, url, table = sys.argv[1:]
options = {"conn": url, "return_type": "arrow_stream"} if backend == "connectorx" else {}
rows = sql_table(
    url.replace("postgresql:", "postgresql+psycopg2:"),
    table=table,
    backend=backend,
    backend_kwargs=options,
    chunk_size=100_000,
)
pipeline = dlt.pipeline(
    "sales",
    pipelines_dir="pipelines",
    destination=dlt.destinations.duckdb("dlt.duckdb"),
    dataset_name="warehouse",
)
pipeline.run(rows, table_name="sales", write_disposition="replace", loader_file_format="parquet")
