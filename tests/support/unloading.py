"""Customers in a CSV file, and a search for a value in all that Starloom keeps."""

from support.history import day
from support.mirrors import warehouse_of

HISTORY = {"type": "history"}
HEAD = "id,name,email,country"
ANN, BRUNO, CARLA = "1,Ann,ann@x.org,NZ", "2,Brunhilde,bru@x.org,NZ", "3,Carla,carla@x.org,DE"
BY_CUSTOMER = {"Customer": {"match": "customer"}}


def shop(bench, customer=None, top=None, **others):
    pipelines = {
        "Customer": {"source": "s", "table": "customers.csv", "key": "id"} | (customer or {})
    }
    sources = {"s": {"type": "csv", "path": "in"}}
    bench.model(sources=sources, pipelines=pipelines | others, **(top or {}))


def orders(bench, *steps, **options):
    """Order 10 is Ann's, and 11 and 12 are Brunhilde's."""
    bench.write("in/orders.csv", "no,customer,amount\n10,1,5\n11,2,7\n12,2,9\n")
    own = {"source": "s", "table": "orders.csv", "key": "no", "relationships": BY_CUSTOMER}
    return own | {"steps": list(steps)} | options


def load(bench, number, *lines, **options):
    bench.write("in/customers.csv", "\n".join([HEAD, *lines, ""]))
    return bench.run(as_of=day(number), **options)


def unload(bench, pipeline="Customer", **options):
    """One that must succeed. Returns place → rows."""
    result = bench.project.unload(pipeline, **{"as_of": day(20)} | options)
    assert result.status == "ok", "\n".join(map(str, result.errors))
    return {each.place: each.rows for each in result.removed}


def refused(bench, pipeline="Customer", code=1, **options):
    """The errors of one that must fail, and change nothing."""
    before = bench.stored_bytes()
    result = bench.project.unload(pipeline, **{"as_of": day(20)} | options)
    assert (result.status, result.exit_code) == ("failed", code), result.errors
    assert bench.stored_bytes() == before
    return "\n".join(map(str, result.errors))


def places_with(bench, *values):
    """The files, the sources aside, and the tables in which one of the values is."""
    wanted = [each.lower() for each in values]
    files = (p for p in bench.folder.rglob("*") if p.is_file() and p.parent.name != "in")
    found = [
        path.name
        for path in files
        if any(each.encode() in path.read_bytes().lower() for each in wanted)
    ]
    listing = "SELECT table_schema, table_name FROM information_schema.tables"
    tables = _tables(bench.warehouse) if bench.warehouse else bench.query(listing)
    for schema, name in tables:
        rows = bench.query(f'SELECT t::text FROM "{schema}"."{name}" AS t')
        found += [f"{schema}.{name}"] * any(each in str(rows).lower() for each in wanted)
    return sorted(found)


def _tables(warehouse):
    with warehouse_of(warehouse).connect("UTC") as connection:
        return [(each.schema, each.name) for each in connection.catalog if not each.definition]
