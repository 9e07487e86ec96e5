"""Totals and subtotals among a table's rows."""
