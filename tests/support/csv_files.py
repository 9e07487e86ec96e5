"""The csv reader alone, without the cost of a run."""

import io
from unittest.mock import patch

from starloom import ReadRequest
from starloom.reading import cells
from starloom_csv import text
from starloom_csv.source import CsvSource


def read(folder, content, **options):
    """The rows of a whole file, each joined by commas, and what the source said of it."""
    (folder / "a.csv").write_text(content, encoding="utf-8")
    source, rows, warnings = CsvSource(path=str(folder), **options), [], []
    [part] = source.parts("a.csv", None)
    for batch in source.read(ReadRequest(part=part, warn=warnings.append)):
        own = [name for name in batch.column_names if name not in cells.NOTES]
        columns = [cells.plain_text(batch[name]).fill_null("").to_pylist() for name in own]
        rows += map(",".join, zip(*columns, strict=True))
    return rows, " ".join(warnings)


def split(content, block_bytes=2**16, warn=lambda message: None, **options):
    """The header's names and the rows, as texts. A bad row is its line number and its problem."""
    data = content if isinstance(content, bytes) else content.encode()
    names, rows = [], []
    with patch.multiple(text, _FIRST_BLOCK_BYTES=block_bytes, _BLOCK_BYTES=block_bytes):
        for batch in CsvSource(**options).read_file(io.BytesIO(data), ReadRequest(warn=warn)):
            own = [name for name in batch.column_names if name not in cells.NOTES]
            names = max(names, own, key=len)
            columns = [cells.plain_text(batch[name]).to_pylist() for name in own]
            notes = batch.drop_columns(own).to_pylist()
            for note, *values in zip(notes, *columns, strict=True):
                problem = note.get(cells.PROBLEM)
                rows.append((note[cells.ROW], problem) if problem else values)
    return names, rows
