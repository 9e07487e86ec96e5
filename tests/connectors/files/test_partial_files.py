"""Files that are empty, cut short or being written are never loaded as the whole table."""

import gzip
import io
import json
import os
import threading
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import fsspec
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.local import LocalFileSystem

from starloom import DataError, Part, ReadRequest, SourceError
from starloom.files import versions
from starloom.files.versions import FileChanged
from starloom_csv.source import CsvSource
from starloom_excel.source import ExcelSource
from starloom_structured.json.source import JsonSource
from starloom_structured.parquet.source import ParquetSource
from starloom_structured.xml.source import XmlSource

from support.packing import PACKERS, zipped

pytestmark = pytest.mark.extended

NOW = datetime(2025, 3, 5, tzinfo=UTC)
SOURCES = {
    "csv": CsvSource, "json": JsonSource, "jsonl": JsonSource, "xml": XmlSource,
    "parquet": ParquetSource, "xlsx": ExcelSource,
}  # fmt: skip


def content(ending, ids=(1, 2), text="old"):
    rows, file = [{"id": id_, "text": text} for id_ in ids], io.BytesIO()
    if ending == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), file)
    elif ending == "xlsx":
        book = openpyxl.Workbook()
        for row in [("id", "text"), *((id_, text) for id_ in ids)]:
            book.active.append(row)
        book.save(file)
    elif ending == "xml":
        elements = "".join(f"<r><id>{id_}</id><text>{text}</text></r>" for id_ in ids)
        return f"<rows>{elements}</rows>".encode()
    elif ending == "json":
        return json.dumps(rows).encode()
    elif ending == "jsonl":
        return "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    else:
        return "".join(["id,text\n", *(f"{id_},{text}\n" for id_ in ids)]).encode()
    return file.getvalue()


def count_rows(source, table, **asked):
    parts = source.parts(table, NOW)
    return sum(len(b) for p in parts for b in source.read(ReadRequest(table, part=p, **asked)))


def model(bench, ending, **pipeline):
    bench.table({"type": SOURCES[ending].type, "path": "in"}, f"*.{ending}", **pipeline)


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("starloom.run.load.retry._FIRST_WAIT", 0)


@pytest.mark.parametrize("ending", SOURCES)
@pytest.mark.parametrize("load", ["full", "incremental"])
def test_a_file_that_becomes_zero_bytes_stops_the_run(bench, ending, load):
    bench.write(f"in/o_1.{ending}", content(ending, [1]))
    bench.write(f"in/o_2.{ending}", content(ending, [2]))
    model(bench, ending, load=load, key="id")
    bench.run()
    bench.write(f"in/o_2.{ending}", b"")
    message = bench.fail("source")
    assert f"o_2.{ending}: It is empty" in message
    assert "Wait until it is written, delete it, or list it under `exclude`" in message
    assert ("allow_empty" in message) == (ending in ("csv", "json", "jsonl"))

    model(bench, ending, load=load, key="id", allow_empty=True)
    if "allow_empty" in message:
        bench.run()
        assert (1,) in bench.rows(columns="id")
        assert load != "full" or bench.rows(columns="id") == [(1,)]
    else:
        bench.fail("source")


@pytest.mark.quick
@pytest.mark.parametrize("ending", SOURCES)
@pytest.mark.parametrize(
    ("blank", "fault"),
    [
        (b"\xef\xbb\xbf", "only white space"),
        (" \r\n".encode("utf-16"), "only white space"),
        (b"\n" * 100_000, "only white space"),
        (b"\0" * 100_000, "only NUL bytes"),
    ],
    ids=["mark", "utf-16", "lines", "nuls"],
)
def test_a_blank_file_is_no_table(bench, ending, blank, fault):
    path = bench.write(f"t.{ending}", blank)
    with pytest.raises(SourceError, match=fault):
        count_rows(SOURCES[ending](path=str(path)), path.name, allow_empty="NUL" in fault)


@pytest.mark.quick
@pytest.mark.parametrize("packing", PACKERS)
def test_a_packed_file_with_nothing_inside_is_no_table(bench, packing):
    for nothing in [b"", PACKERS[packing](b""), *[zipped()] * (packing == "zip")]:
        source = CsvSource(path=str(bench.write(f"t.csv.{packing}", nothing)))
        with pytest.raises(SourceError, match="It is empty"):
            count_rows(source, "t")
        assert count_rows(source, "t", allow_empty=True) == 0


@pytest.mark.quick
def test_content_may_follow_many_blank_lines(bench):
    path = bench.write("t.jsonl.gz", gzip.compress(b"\n" * 100_000 + content("jsonl")))
    assert count_rows(JsonSource(path=str(path)), "t") == 2


@pytest.mark.quick
@pytest.mark.parametrize("text", ["i", "id,te", "id,text", "sep=;\n"])
def test_a_file_that_ends_before_its_header_does_is_no_table(bench, text):
    with pytest.raises(SourceError, match=r"header.*`allow_empty: true`"):
        count_rows(CsvSource(path=str(bench.write("t.csv", text))), "t")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("ending", "text"),
    [("csv", "id,text\n"), ("csv", "id,text\r"), ("csv", "id\n "), ("json", "[]"), ("xml", "<a/>")],
)
def test_a_table_may_have_no_rows(bench, ending, text):
    path = bench.write(f"t.{ending}", text.encode())
    assert count_rows(SOURCES[ending](path=str(path)), "t") == 0


def test_a_sample_warns_of_an_empty_file(bench):
    bench.write("in/o_1.csv", b"")
    bench.write("in/o_2.csv", content("csv"))
    model(bench, "csv")
    profile = bench.project.profile("T")
    assert len(profile.rows) == 2
    assert "o_1.csv: A run will stop at this file" in profile.warnings[0].message


@pytest.mark.parametrize(
    "name", ["t.json", "t.xml", "t.parquet", "t.xlsx", *(f"t.csv.{each}" for each in PACKERS)]
)
def test_a_file_cut_at_any_byte_is_refused(bench, name):
    _, ending, *packing = name.split(".")
    whole = PACKERS[packing[0]](content(ending)) if packing else content(ending)
    for size in [*range(1, len(whole), len(whole) // 100 + 1), len(whole) - 1]:
        source = SOURCES[ending](path=str(bench.write(name, whole[:size])))
        with pytest.raises((DataError, SourceError)):
            count_rows(source, name)


@pytest.mark.parametrize(
    ("ending", "cut"),
    [
        ("jsonl", b'{"id": 3, "te'),
        ("jsonl", b'{"id": 30'),
        ("csv", b"30"),
        ("csv", b'3,"some te'),
    ],
)
def test_a_last_line_that_breaks_off_is_not_just_a_bad_row(bench, ending, cut):
    bench.write(f"in/t.{ending}", content(ending) + cut)
    model(bench, ending, on_bad_row="reject")
    assert "seems cut short" in bench.fail("data")
    bench.write(f"in/t.{ending}", content(ending) + cut + b"\n")
    bench.run()
    assert bench.rows(columns="id") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("last", "pipeline"),
    [
        (b"2", {"options": {"skip_footer": 1}}),
        (b"END", {"options": {"stop_at": "END"}}),
        (b"2 rows exported", {"on_bad_row": "reject"}),
    ],
)
def test_a_footer_needs_no_line_end(bench, last, pipeline):
    bench.write("in/t.csv", content("csv") + last)
    model(bench, "csv", **pipeline)
    bench.run()
    assert bench.rows(columns="id") == [(1,), (2,)]


def overwrite(path, data):
    """In place, with a time that differs whatever the clock's resolution."""
    stamp = path.stat().st_mtime + 1
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
    os.utime(path, (stamp, stamp))


def replace_keeping_its_time(path, data):
    new, old = path.with_name("new"), path.stat()
    new.write_bytes(data)
    os.utime(new, ns=(old.st_atime_ns, old.st_mtime_ns))
    new.replace(path)


def after_first_batch(monkeypatch, type_, actions):
    """Each read of a file does the next of the actions, once it has given a batch."""
    read_file, actions = type_.read_file, iter(actions)

    def interrupted(self, file, request):
        batches = read_file(self, file, request)
        yield next(batches)
        next(actions, lambda: None)()
        yield from batches

    monkeypatch.setattr(type_, "read_file", interrupted)


def test_a_large_file_that_is_overwritten_is_read_again(bench, monkeypatch):
    ids = range(900_000)
    path = bench.write("in/t.csv", content("csv", ids))
    after_first_batch(monkeypatch, CsvSource, [lambda: overwrite(path, content("csv", ids, "new"))])
    model(bench, "csv")
    bench.run()
    assert bench.query("SELECT text, count(*) FROM warehouse.T GROUP BY ALL") == [("new", 900_000)]


@pytest.mark.parametrize("ending", SOURCES)
@pytest.mark.parametrize(
    "change", [overwrite, pytest.param(replace_keeping_its_time, marks=pytest.mark.posix)]
)
def test_each_format_is_read_again(bench, monkeypatch, ending, change):
    path = bench.write(f"in/t.{ending}", content(ending))
    newer = content(ending, [7, 8, 9], "newer")
    after_first_batch(monkeypatch, SOURCES[ending], [lambda: change(path, newer)])
    model(bench, ending, load="incremental", key="id")
    bench.run()
    assert bench.rows() == [(7, "newer"), (8, "newer"), (9, "newer")]


@pytest.mark.parametrize("skip", [False, True])
def test_a_file_that_keeps_changing_stops_the_run(bench, monkeypatch, skip):
    path = bench.write("t.csv", content("csv"))
    after_first_batch(monkeypatch, CsvSource, [lambda: overwrite(path, content("csv"))] * 3)
    pipelines = {"T": {"source": "s", "table": "t.csv"}}
    bench.model(sources={"s": {"type": "csv"}}, pipelines=pipelines, skip_offline_sources=skip)
    assert "t.csv: It changed while it was read" in bench.fail("source")


@pytest.mark.quick
@pytest.mark.parametrize(
    "change",
    [
        lambda path: overwrite(path, content("json", text="new")),
        lambda path: overwrite(path, content("json")[:9]),
        lambda path: overwrite(path, b""),
        lambda path: path.unlink(),
    ],
    ids=["rewritten", "unfinished", "emptied", "deleted"],
)
@pytest.mark.parametrize("table", ["t.json", "*.json"])
def test_a_change_since_the_listing_is_the_cause_of_any_failure(bench, change, table):
    path, source = bench.write("t.json", content("json")), JsonSource(path=str(bench.folder))
    [part] = source.parts(table, NOW)
    change(path)
    with pytest.raises(FileChanged):
        list(source.read(ReadRequest(table, part=part)))


@pytest.mark.quick
def test_a_file_without_a_version_is_watched_too(bench):
    path = bench.write("t.csv", content("csv"))
    batches = CsvSource(path=str(path)).read(ReadRequest("t", part=Part("t.csv")))
    next(batches)
    overwrite(path, content("csv", text="new"))
    with pytest.raises(FileChanged):
        list(batches)


class RoundingFileSystem(LocalFileSystem):
    """Its listings give coarser times than it gives for one file."""

    protocol = "rounding"
    listings = 0

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("rounding://"))

    def ls(self, path, detail=True, **_):
        RoundingFileSystem.listings += 1
        return [e | {"mtime": int(e["mtime"])} for e in LocalFileSystem().ls(path, detail=True)]


@pytest.mark.quick
def test_a_listing_may_spell_versions_in_its_own_way(bench, monkeypatch):
    fsspec.register_implementation("rounding", RoundingFileSystem, clobber=True)
    monkeypatch.setattr(RoundingFileSystem, "listings", 0)
    paths = [bench.write(f"in/{n}.csv", content("csv")) for n in range(5)]
    source = CsvSource(path=f"rounding://{bench.folder}/in")
    assert count_rows(source, "*.csv") == 10
    assert RoundingFileSystem.listings == 2
    after_first_batch(monkeypatch, CsvSource, [lambda: overwrite(paths[0], content("csv"))])
    with pytest.raises(FileChanged):
        count_rows(source, "*.csv")


@pytest.fixture
def serve(monkeypatch):
    """Serves one file, whose time and content a function gives for each request."""
    monkeypatch.setattr(versions, "_TICK_SECONDS", 0)
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            stamp, body = answers[0](self.command)
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            if stamp:
                self.send_header("Last-Modified", formatdate(stamp, usegmt=True))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/t.csv"
        yield lambda answer: answers.append(answer) or CsvSource(path=url)
        server.shutdown()


def test_a_server_may_give_each_answer_a_new_time(serve):
    clock = count(1)
    assert count_rows(serve(lambda method: (next(clock), content("csv"))), "t") == 2


def test_a_download_without_a_time_may_differ_each_time(serve):
    sizes = count(1)
    assert count_rows(serve(lambda _: (None, content("csv", text="x" * next(sizes)))), "t") == 2


@pytest.mark.quick
def test_a_file_on_a_server_changes_during_its_download(serve):
    methods = set()
    source = serve(lambda method: (methods.add(method) or len(methods), content("csv")))
    with pytest.raises(FileChanged):
        count_rows(source, "t")
    assert count_rows(source, "t") == 2


@pytest.mark.quick
def test_a_file_on_a_server_is_still_growing(serve):
    clock = count(1)
    with pytest.raises(FileChanged):
        count_rows(serve(lambda _: (now := next(clock), content("csv", range(now)))), "t")


@pytest.mark.quick
def test_an_empty_download_is_no_table(serve):
    with pytest.raises(SourceError, match="It is empty"):
        count_rows(serve(lambda _: (1, b"")), "t")
