"""The DuckDB warehouse: one file, which each run replaces as a whole."""

import starloom


@starloom.hookimpl
def starloom_warehouses() -> "list[type[starloom.Warehouse]]":
    from starloom_duckdb.warehouse import DuckDBWarehouse

    return [DuckDBWarehouse]
