"""Finds the totals, balances and group headings among a table's rows.

`stream` is the entry point. `search` passes the rows to `balances`, `headings` and `sums`. `shapes`
picks the candidates for a total, `sums` checks their arithmetic, and `classification` decides which
are proven.
"""
