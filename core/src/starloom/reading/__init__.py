"""Turns what a source gives into typed Arrow columns.

`cells` holds values that have no type yet, `records` flattens nested records into cells, and
`values` finds each column's type and converts it. Connectors use these through `starloom.batches`.
"""
