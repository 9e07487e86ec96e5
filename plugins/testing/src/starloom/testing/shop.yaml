# What semantic targets are tried on: each kind of measure and of role, and names that need care.
name: ../Shop
warehouse: {type: duckdb, path: shop.duckdb}
dates: Days
pipelines:
  Days:
    sql: SELECT DATE '2001-02-03' AS Day, 2001 AS Year, 2 AS Month
    key: Day
    hierarchies: {Calendar: [Year, Month, Day]}
  ../Buyers:
    sql: SELECT 1 AS Id, 'a' AS Name, 'b' AS Country, 'c' AS Phone, 'd' AS Login
    key: Id
    description: |
      Who buys: "retail" & <trade>.
      Not staff.
    fields:
      Name: {label: Buyer's "name" <&>}
  Wages:
    sql: SELECT 1 AS Id, 'a' AS Grade, 1.50 AS Pay
    key: Id
    measures:
      Outlay: sum(Pay)
  Sales:
    sql: >
      SELECT 1 AS Id, 1 AS Buyer, DATE '2001-02-03' AS Sold, DATE '2001-02-03' AS Sent,
      1.50 AS Amount, 2 AS Quantity
    key: Id
    relationships:
      Buyers: {to: ../Buyers, match: Buyer, report: true}
      Days: {match: Sold, report: true}
      Sending: {to: Days, match: Sent, report: true, active: false}
    measures:
      Turnover: {expression: sum(Amount), format: "#,##0.00"}
      Receipts: count(*)
      Shoppers: count(DISTINCT Buyer)
      Dearest: max(Amount)
      Typical: median(Amount)
      Basket: "[Turnover] / [Receipts]"
      Wholesale: {measure: Turnover, where: Quantity > 10}
      Dispatched: {measure: Turnover, using: Sending}
      Accrued: {measure: Turnover, to_date: year}
      Yesteryear: {measure: Turnover, offset: -1 year}
      Closing: {expression: sum(Quantity), over_time: last}
roles:
  a filter on rows:
    members: ana
    rows: {../Buyers: Country = 'NZ'}
  a filter that depends on the reader:
    members: ana
    rows: {../Buyers: "Login = #User#"}
  hidden columns:
    members: ana
    hide: ["[../Buyers].Phone", "[../Buyers].Login"]
  a hidden table:
    members: ana
    hide: Wages
