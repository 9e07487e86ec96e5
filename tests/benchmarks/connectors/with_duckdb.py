"""Loads JSON Lines with DuckDB's own reader: with_duckdb.py FILE"""

import sys

import duckdb

with duckdb.connect("peer.duckdb") as connection:
    connection.execute("CREATE SCHEMA warehouse")
    connection.execute("CREATE TABLE warehouse.sales AS FROM read_json(?)", sys.argv[1:])
