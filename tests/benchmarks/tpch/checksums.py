"""Row counts and checksums that do not depend on the order of rows, or on the types chosen."""

import json
from pathlib import Path

import duckdb

SCHEMA = json.loads((Path(__file__).parent / "peers/schema.json").read_text())
TABLES = {
    "fact_sales": SCHEMA["lineitem"]["columns"]
    | {
        "o_custkey": "BIGINT",
        "o_orderdate": "DATE",
        "o_orderstatus": "VARCHAR",
        "net": "DECIMAL(18,4)",
    },
    "agg_monthly": {
        "order_month": "DATE",
        "l_returnflag": "VARCHAR",
        "net": "DECIMAL(38,4)",
        "line_count": "BIGINT",
    },
    "dim_customer": SCHEMA["customer"]["columns"] | {"n_name": "VARCHAR", "r_name": "VARCHAR"},
    "dim_part": SCHEMA["part"]["columns"],
    "dim_supplier": SCHEMA["supplier"]["columns"] | {"n_name": "VARCHAR"},
}
_SCHEMA_OF = """
    SELECT table_schema FROM information_schema.tables
    WHERE table_name = ? AND table_schema NOT IN ('staging', 'history')
"""


def checksums(file, is_current):
    """`is_current` is the condition that marks a customer's latest revision."""
    found = {}
    with duckdb.connect(file, read_only=True) as connection:
        for table, columns in TABLES.items():
            ((schema,),) = connection.execute(_SCHEMA_OF, [table]).fetchall()
            values = [f"{column}::{kind}" for column, kind in columns.items()]
            values += [is_current] if table == "dim_customer" else []
            query = f"SELECT count(*), sum(hash({', '.join(values)})) FROM {schema}.{table}"
            found[table] = connection.execute(query).fetchone()
    return found
