from datetime import UTC, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from support.loading import load_all

PARQUET = {"type": "parquet"}


def test_every_type_is_exact(bench):
    moment = datetime(2025, 3, 5, 18, tzinfo=UTC)
    columns = {
        "unsigned": (2**64 - 1, pa.uint64(), 2**64 - 1),
        "single": (0.1, pa.float32(), 0.1),
        "money": (Decimal("1.50"), pa.decimal128(38, 2), Decimal("1.50")),
        "huge": (Decimal("9" * 50), pa.decimal256(60, 0), "9" * 50),
        "nanos": (1, pa.timestamp("ns"), "1970-01-01 00:00:00.000000001"),
        "zoned": (moment, pa.timestamp("ns", "Europe/Berlin"), moment),
        "clock": (time(1, 2), pa.time32("ms"), time(1, 2)),
        "span": (90_000 * 10**9 + 1, pa.duration("ns"), "25:00:00.000000001"),
        "code": ("41", pa.dictionary(pa.int8(), pa.string()), "41"),
        "bytes": (b"\0\1", pa.binary(2), b"\0\1"),
        "s": ({"t": {"u": 1}}, pa.struct({"t": pa.struct({"u": pa.int8()})}), 1),
        "times": ([1], pa.list_(pa.timestamp("ns")), '["1970-01-01 00:00:00.000000001"]'),
        "map": ([(1, [0.1])], pa.map_(pa.int8(), pa.list_(pa.float32())), '{"1":[0.1]}'),
    }
    arrays = {name: pa.array([value, None], type_) for name, (value, type_, _) in columns.items()}
    pq.write_table(pa.table(arrays), bench.folder / "a.parquet")
    load_all(bench, PARQUET, T="a.parquet", Json={"table": "a.parquet", "types": {"s": "json"}})
    assert bench.rows() == [tuple(value for *_, value in columns.values()), (None,) * len(columns)]
    assert (bench.types()["s_t_u"], bench.types()["map"]) == ("BIGINT", "JSON")
    assert bench.rows("Json", "s") == [('{"t":{"u":1}}',), (None,)]


def test_spark_folders_int96_and_records(bench):
    bench.write("out/_SUCCESS", b"")
    never = datetime(9999, 12, 31)
    table = pa.table(
        {"end": [never], "fine": pa.array([1], "timestamp[ns]"), "l": [[{"n": 1}, {"n": 2}]]}
    )
    pq.write_table(table, bench.folder / "out/0.parquet", use_deprecated_int96_timestamps=True)
    load_all(bench, PARQUET, T="out/*", Items={"table": "out", "options": {"records": "l"}})
    assert bench.rows() == [(never, "1970-01-01 00:00:00.000000001", '[{"n":1},{"n":2}]')]
    assert bench.rows("Items") == [(1,), (2,)]


def test_only_wanted_columns_are_read(bench):
    path = bench.folder / "a.parquet"
    pq.write_table(pa.table({"spoilt": ["x" * 99], "To": [{"City": "Ulm"}]}), path)
    data = path.read_bytes()
    path.write_bytes(data[:4] + b"\xff" * 20 + data[24:])
    load_all(bench, PARQUET, T={"table": "a.parquet", "columns": "to_city"})
    assert bench.rows() == [("Ulm",)]
    bench.table(PARQUET, "a.parquet")
    assert "damaged" in bench.fail("data")
    path.write_bytes(data)
    bench.table(PARQUET, "a.parquet", columns="to_citty")
    assert "Did you mean 'To_City'?" in bench.fail("model")


def test_partition_folders_give_columns(bench):
    table = pa.table({"year": [2024, 2025], "city": ["Ulm/Donau", None], "n": [1, 2]})
    pq.write_to_dataset(table, bench.folder / "out", partition_cols=["year", "city"])
    pq.write_to_dataset(table, bench.folder / "out/_temporary", partition_cols=["year"])
    own = {"table": "out", "options": {"file_pattern": r"year=\d\d(?P<year>\d\d)"}}
    years = {"table": "out", "columns": "year"}
    load_all(bench, PARQUET, T="out", Glob="out/**/*.parquet", Own=own, Years=years)
    assert bench.rows() == bench.rows("Glob") == [(1, 2024, "Ulm/Donau"), (2, 2025, None)]
    assert bench.rows("Own", "year") == [(24,), (25,)]
    assert bench.rows("Years") == [(2024,), (2025,)]
    bench.write("out/_delta_log/0.json", "{}")
    for name in ("out", "out/year=2*/*/*"):
        bench.table(PARQUET, name)
        assert "Delta Lake" in bench.fail("source")
