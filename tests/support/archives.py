"""CSV files that arrive and are archived, for a pipeline T that loads them incrementally."""


def model(bench, source=(), name="T", **pipeline):
    options = {"source": "s", "table": "*.csv", "key": "id", "load": "incremental", **pipeline}
    bench.model(sources={"s": {"type": "csv", **dict(source)}}, pipelines={name: options})


def write(bench, header="id,v", **files):
    """Each file's rows have spaces between them."""
    for name, rows in files.items():
        bench.write(f"{name}.csv", "\n".join([header, *rows.split()]) + "\n")


def archive(bench, *files):
    for name in files:
        (bench.folder / f"{name}.csv").unlink()


def shown(bench, columns="*", pipeline="T"):
    return " ".join(",".join(map(str, row)) for row in bench.rows(pipeline, columns))


def numbered(ids, rest="x"):
    return " ".join(f"{id_},{rest}" for id_ in ids)
