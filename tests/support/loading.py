"""Many small tables in one run."""


def load_all(bench, source, **pipelines):
    """Each pipeline is its table, or its options. Gives the run's warnings as one text."""
    options = {name: {"table": p} if isinstance(p, str) else p for name, p in pipelines.items()}
    bench.model(
        sources={"s": source}, pipelines={name: {"source": "s", **p} for name, p in options.items()}
    )
    return "\n".join(map(str, bench.run().warnings))


def rejects(bench, columns='"row", reason'):
    return bench.query(f"SELECT {columns} FROM _starloom.rejects ORDER BY ALL")
