"""The second job in plain DuckDB SQL, in one transaction. Usage: run_analytics.py LANDING WORK

History is kept up by hand. The aggregates and windows are made anew, as most people would.
"""

from loading import build, check, con, load, sql

ORDER = "o_orderkey, o_custkey, o_orderstatus, o_totalprice, o_orderdate"

first_run, changed = load(["orders", "lineitem"])
if "lineitem" in changed:
    build(
        "part_sales",
        ["l_partkey"],
        """SELECT l_partkey, sum(l_quantity) AS quantity,
                  sum(l_extendedprice * (1 - l_discount)) AS net, count(*) AS line_count
           FROM lineitem GROUP BY ALL""",
    )
    build(
        "order_shipping",
        ["l_orderkey"],
        """SELECT l_orderkey, min(l_shipdate) AS first_shipped, max(l_shipdate) AS last_shipped
           FROM lineitem GROUP BY ALL""",
    )
if "orders" in changed:
    sql(
        f"""CREATE OR REPLACE TABLE customer_orders AS
        SELECT {ORDER}, row_number() OVER w AS order_number, sum(o_totalprice) OVER w AS spent
        FROM orders WINDOW w AS (PARTITION BY o_custkey ORDER BY o_orderdate, o_orderkey)"""
    )
    build(
        "monthly_orders",
        ["order_month"],
        """SELECT *, sum(total) OVER (ORDER BY order_month) AS total_so_far FROM (
               SELECT date_trunc('month', o_orderdate)::DATE AS order_month,
                      sum(o_totalprice) AS total
               FROM orders GROUP BY ALL)""",
    )
if first_run:
    sql(
        f"""CREATE TABLE order_history AS
        SELECT {ORDER}, localtimestamp AS valid_from, NULL::TIMESTAMP AS valid_to FROM orders"""
    )
elif "orders" in changed:
    sql(
        f"""CREATE TEMP TABLE revised AS
        SELECT {ORDER} FROM orders WHERE o_orderkey IN (FROM touched)
        EXCEPT SELECT {ORDER} FROM order_history
        WHERE valid_to IS NULL AND o_orderkey IN (FROM touched)"""
    )
    check("revised", ["o_orderkey"])
    sql("""UPDATE order_history SET valid_to = localtimestamp
           WHERE valid_to IS NULL AND o_orderkey IN (SELECT o_orderkey FROM revised)""")
    sql("INSERT INTO order_history SELECT *, localtimestamp, NULL FROM revised")
sql("COMMIT")
con.close()
