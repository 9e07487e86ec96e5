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
_ORDER = {
    "o_orderkey": "BIGINT", "o_custkey": "BIGINT", "o_orderstatus": "VARCHAR",
    "o_totalprice": "DECIMAL(15,2)", "o_orderdate": "DATE",
}  # fmt: skip
ANALYTICS = {
    "part_sales": {
        "l_partkey": "BIGINT", "quantity": "BIGINT", "net": "DECIMAL(38,4)", "line_count": "BIGINT",
    },
    "order_shipping": {"l_orderkey": "BIGINT", "first_shipped": "DATE", "last_shipped": "DATE"},
    "customer_orders": _ORDER | {"order_number": "BIGINT", "spent": "DECIMAL(38,2)"},
    "monthly_orders": {
        "order_month": "DATE", "total": "DECIMAL(38,2)", "total_so_far": "DECIMAL(38,2)",
    },
    "order_history": _ORDER,
}  # fmt: skip
_WITH_HISTORY = ("dim_customer", "order_history")
_SCHEMA_OF = """
    SELECT table_schema FROM information_schema.tables
    WHERE table_name = ? AND table_schema NOT IN ('staging', 'history')
"""


def checksums(file, is_current, tables=TABLES):
    """`is_current` is the condition that marks the latest revision."""
    found = {}
    with duckdb.connect(file, read_only=True) as connection:
        for table in tables:
            ((schema,),) = connection.execute(_SCHEMA_OF, [table]).fetchall()
            found[table] = checksum(connection.table(f"{schema}.{table}"), table, is_current)
    return found


def checksum(rows, table, is_current):
    """`rows` is a DuckDB relation."""
    values = [f"{column}::{kind}" for column, kind in (TABLES | ANALYTICS)[table].items()]
    values += [is_current] if table in _WITH_HISTORY else []
    return rows.aggregate(f"count(*), sum(hash({', '.join(values)}))").fetchall()
