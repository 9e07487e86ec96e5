# The second job, which is mostly aggregates, windows and history.
version: 1
name: TPC-H analytics

sources:
  landing: {type: csv, path: landing}

pipelines:
  orders: {source: landing, table: orders/*.csv, key: o_orderkey, load: incremental}
  lineitem:
    source: landing
    table: lineitem/*.csv
    key: [l_orderkey, l_linenumber]
    load: incremental

  part_sales:
    from: lineitem
    steps:
      - type: aggregate
        group_by: l_partkey
        aggregates:
          quantity: sum(l_quantity)
          net: sum(l_extendedprice * (1 - l_discount))
          line_count: count(*)

  order_shipping:
    from: lineitem
    steps:
      - type: aggregate
        group_by: l_orderkey
        aggregates: {first_shipped: min(l_shipdate), last_shipped: max(l_shipdate)}

  customer_orders:
    from: orders
    steps:
      - calculations:
          order_number: row_number() over (partition by o_custkey order by o_orderdate, o_orderkey)
          spent: sum(o_totalprice) over (partition by o_custkey order by o_orderdate, o_orderkey)
        drop: [o_orderpriority, o_clerk, o_shippriority, o_comment]

  monthly_orders:
    from: orders
    steps:
      - calculations: {order_month: "cast(date_trunc('month', o_orderdate) as date)"}
      - type: aggregate
        group_by: order_month
        aggregates: {total: sum(o_totalprice)}
        calculations: {total_so_far: sum(total) over (order by order_month)}

  order_history:
    from: orders
    steps:
      - drop: [o_orderpriority, o_clerk, o_shippriority, o_comment]
      - type: history
