"""A CSV file whose history is kept, loaded once a day."""

from datetime import UTC, datetime, timedelta


def day(number, hours=0):
    return datetime(2025, 3, 1, tzinfo=UTC) + timedelta(days=number - 1, hours=hours)


def history_model(bench, name="T", before=(), after=(), pipeline=None, others=None, **step):
    steps = [*before, {"type": "history", **step}, *after]
    own = {"source": "s", "table": "t.csv", "key": "id", "steps": steps, **(pipeline or {})}
    bench.model(
        sources={"s": {"type": "csv", "path": "."}}, pipelines={name: own, **(others or {})}
    )


def load(bench, number, text, **options):
    """`text` has the file's lines, with spaces between them."""
    bench.write("t.csv", text.replace(" ", "\n") + "\n")
    return bench.run(as_of=day(number), **options)


def revisions(bench, columns, table='warehouse."T"'):
    """Rows of `columns`, each followed by the days on which it starts and ends."""
    return bench.query(
        f"SELECT {columns}, day(RevisionStart), day(RevisionEnd) FROM {table} "
        "ORDER BY 1, RevisionStart, RevisionEnd"
    )
