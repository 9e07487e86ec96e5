import json
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies as st

from support.bench import Bench

pytestmark = pytest.mark.extended

COLUMNS = ["n", "whole", "money", "words", "day", "flag"]
ROWS = st.tuples(
    st.none() | st.integers(-(2**63), 2**63 - 1),
    st.decimals(-(10**20), 10**20, places=6),
    st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"])).map(lambda text: f"x{text}"),
    st.none() | st.dates(),
    st.booleans(),
)


def _json(row):
    texts = [str(v) if n == "money" else json.dumps(v, default=str) for n, v in row.items()]
    return "{" + ",".join(f'"{name}":{text}' for name, text in zip(row, texts, strict=True)) + "}"


def _xml(row):
    return "".join(f"<{n}>{'' if v is None else escape(str(v))}</{n}>" for n, v in row.items())


@settings(max_examples=6)
@given(st.lists(ROWS, min_size=4, max_size=30))
def test_random_tables_come_back(tmp_path_factory, rows):
    bench = Bench(tmp_path_factory.mktemp("random"))
    rows = [(n, *row) for n, row in enumerate(rows)]
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    bench.write("a.json", f"[{','.join(map(_json, records))}]".encode())
    bench.write("a.jsonl", "\n".join(map(_json, records)).encode())
    bench.write("a.xml", f"<t>{''.join(f'<r>{_xml(each)}</r>' for each in records)}</t>".encode())
    pq.write_table(pa.Table.from_pylist(records), bench.folder / "a.parquet", row_group_size=3)
    formats = {"json": "json", "jsonl": "json", "xml": "xml", "parquet": "parquet"}
    bench.model(
        sources={kind: {"type": kind} for kind in formats.values()},
        pipelines={end: {"source": kind, "table": f"a.{end}"} for end, kind in formats.items()},
    )
    bench.run()
    assert {end: bench.rows(end) for end in formats} == dict.fromkeys(formats, rows)
