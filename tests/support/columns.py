"""Types one column as a load does, without the cost of a run."""

from dataclasses import dataclass

import pyarrow as pa

from starloom import DataType, ValueOptions
from starloom.batches import text_cells
from starloom.reading.values.column import ColumnReader
from starloom.reading.values.evidence import Conventions
from starloom.reading.values.inference import ValueOrigin

BAD = "<bad>"


@dataclass
class Typed:
    type: str
    values: list
    """With BAD in place of each value that makes a bad row."""


def type_arrays(arrays, declared=None, **options):
    reader = ColumnReader("c", declared=declared and DataType.parse(declared))
    origin = ValueOrigin(("", "", None), ValueOptions(**options))
    for array in arrays:
        reader.read(array, origin)
    reader.inference.settle(conventions := Conventions([], {}))
    decision, values = reader.decision, []
    for array in arrays:
        typed, problems = reader.read(array, origin)
        assert typed.type == reader.type.arrow()
        problems = [None] * len(array) if problems is None else problems.to_pylist()
        values += [BAD if p else v for v, p in zip(typed.to_pylist(), problems, strict=True)]
    assert reader.decision == decision
    reader.inference.check_settled(conventions, is_sensitive=False)
    return Typed(str(reader.type), values)


def type_texts(texts, declared=None, size=1000, **options):
    batches = [pa.array(texts[i : i + size], pa.string()) for i in range(0, len(texts), size)]
    return type_arrays(list(map(text_cells, batches)), declared, **options)
