"""Files on a web server and in an S3 store, both on the loopback address."""

import gzip
import threading
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from starloom import ReadRequest, SourceError, SourceOffline
from starloom.run.load.fingerprints import LoadFingerprints
from starloom.run.load.spec import LoadSpec
from starloom_csv.source import CsvSource

from support.servers import free_port

pytestmark = pytest.mark.extended

NOW = datetime(2025, 3, 5, tzinfo=UTC)
SECRET = "s3cr3t/t0ken"


def count_rows(path, table, **storage_options):
    source = CsvSource(path=path, storage_options=storage_options)
    return {
        part.name: sum(map(len, source.read(ReadRequest(table, part=part))))
        for part in source.parts(table, NOW)
    }


class Handler(SimpleHTTPRequestHandler):
    """Python's own file server, which gives no ranges, with some faults added."""

    def send_head(self):
        folder = self.path.split("/")[1]
        if folder.isdigit():
            return self.send_error(int(folder))
        if folder == "exact":
            self.path = "/export" if self.path == "/exact/a%2Fb.csv?sig=%2F%2B" else "/gone"
        if folder == "locked" and SECRET not in f"{self.path} {self.headers['Authorization']}":
            return self.send_error(401)
        self.path = self.path.removeprefix("/locked").removeprefix("/cut")
        self.promises_more = folder == "cut"
        return super().send_head()

    def send_header(self, name, value):
        is_wrong = name == "Content-Length" and getattr(self, "promises_more", False)
        super().send_header(name, 999 if is_wrong else value)

    def log_message(self, *_):
        pass


@pytest.fixture
def web(bench):
    bench.write("www/data/a.csv", "id\n1\n")
    bench.write("www/data/b #2.csv", "id\n2\n3\n")
    bench.write("www/data/c.csv.gz", gzip.compress(b"id\n4\n"))
    bench.write("www/export", "id\n5\n")
    with zipfile.ZipFile(bench.folder / "www/d.zip", "w") as archive:
        archive.writestr("d.csv", "id\n6\n")
    handler = partial(Handler, directory=bench.folder / "www")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.quick
def test_files_on_a_web_server(web):
    assert count_rows(f"{web}/data", "a.csv") == {"a.csv": 1}
    assert count_rows(f"{web}/data/", "*.csv*") == {"a.csv": 1, "b #2.csv": 2, "c.csv.gz": 1}
    assert count_rows(f"{web}/data/*.gz", "all") == {"c.csv.gz": 1}
    assert count_rows(web, "*/a.csv") == {"data/a.csv": 1}
    assert count_rows(web, "d.zip") == {"d.zip": 1}
    assert count_rows(f"{web}/data/b%20%232.csv", "any") == {"b #2.csv": 2}
    assert count_rows(f"{web}/export?format=csv", "any") == {"export": 1}
    assert count_rows(f"{web}/exact/a%2Fb.csv?sig=%2F%2B", "any") == {"a%2Fb.csv": 1}
    assert count_rows(f"{web}/locked/data?sig={SECRET}", "a.csv") == {"a.csv": 1}
    assert count_rows(f"{web}/locked/data", "a.csv", headers={"Authorization": SECRET})
    assert all(part.version for part in CsvSource(path=f"{web}/data").parts("*", NOW))


@pytest.mark.quick
def test_a_file_of_many_blocks_needs_no_ranges(web, bench):
    bench.write("www/big.csv", b"text\n" + (b"x" * 999 + b"\n") * 12_000)
    assert count_rows(web, "big.csv") == {"big.csv": 12_000}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("path", "table", "error", "message"),
    [
        ("data", "gone.csv", SourceError, "no file 'gone.csv'"),
        ("gone.csv", "t", SourceError, "gone.csv"),
        ("401/a.csv", "t", SourceError, "status 401.*storage_options"),
        ("403", "*.csv", SourceError, "status 403"),
        ("500", "a.csv", SourceOffline, "status 500"),
        ("503/", "*.csv", SourceOffline, "status 503"),
        ("cut/data/a.csv", "t", SourceOffline, "Cannot reach"),
        (None, "a.csv", SourceOffline, "Cannot reach"),
        (None, "*.csv", SourceOffline, "Cannot reach"),
    ],
)
def test_a_web_servers_failures_have_their_category_and_no_secret(web, path, table, error, message):
    url = f"{web}/{path}" if path else f"http://127.0.0.1:{free_port()}/"
    with pytest.raises(SourceError, match=message) as caught:
        count_rows(f"{url}?sig={SECRET}", table, headers={"Authorization": SECRET})
    assert caught.type is error
    assert "t0ken" not in caught.value.message


def test_a_run_from_a_signed_url_stores_no_secret(web, bench):
    bench.table({"type": "csv", "path": f"{web}/locked/data/a.csv?sig={SECRET}"}, "a")
    bench.run()
    assert bench.rows() == [(1,)]
    stored = [bench.folder / "starloom.duckdb", *bench.folder.glob(".starloom/**/*.*")]
    assert not any(b"t0ken" in path.read_bytes() for path in stored)


def test_a_renewed_signature_is_no_new_definition(web, bench):
    def run(query):
        source = {"type": "csv", "path": f"{web}/data/?{query}"}
        bench.table(source, "a.csv", load="incremental", key="id")
        bench.run()
        return LoadFingerprints(LoadSpec.of(bench.project._read(None), "T")).definition

    first = run("v=1&se=2025-03-05&sig=first")
    assert run("v=1&se=2025-04-05&st=2025-03-05&sig=second") == first
    assert run("v=2&se=2025-04-05&sig=second") != first


def s3_options(port):
    return {
        "endpoint_url": f"http://127.0.0.1:{port}",
        "key": "dummy-key",
        "secret": SECRET,
        "client_kwargs": {"region_name": "us-east-1"},
        "config_kwargs": {"retries": {"total_max_attempts": 1}},
    }


@pytest.mark.server
def test_files_in_an_s3_store(bench, monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    port = free_port()
    options = s3_options(port)
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    try:
        keys = {"aws_access_key_id": "dummy-key", "aws_secret_access_key": SECRET}
        client = boto3.client("s3", "us-east-1", endpoint_url=options["endpoint_url"], **keys)
        with closing(client):
            client.create_bucket(Bucket="shop")
            client.put_object(Bucket="shop", Key="in/", Body=b"")
            client.put_object(Bucket="shop", Key="in/a.csv", Body=b"id\n1\n")
            client.put_object(Bucket="shop", Key="in/x/b.csv.gz", Body=gzip.compress(b"id\n2\n"))
        bench.table({"type": "csv", "path": "s3://shop/in", "storage_options": options}, "**")
        bench.run()
        assert bench.rows() == [(1,), (2,)]
        assert count_rows("s3://shop/in/a.csv", "any", **options) == {"a.csv": 1}
        assert count_rows("s3://shop", "in/*.csv", **options) == {"in/a.csv": 1}
        with pytest.raises(SourceError, match=r"Did you mean 'a\.csv'"):
            count_rows("s3://shop/in", "aa.csv", **options)
        with pytest.raises(SourceOffline, match="no file or folder"):
            count_rows("s3://other/in", "*.csv", **options)
    finally:
        server.stop()
    with pytest.raises(SourceOffline, match="Cannot reach 's3://shop/in'"):
        count_rows("s3://shop/in", "*.csv", **s3_options(free_port()))
