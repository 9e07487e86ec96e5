"""Which files a source reads, and how they are unpacked."""

import gzip
import io
import os
from datetime import UTC, datetime
from unittest.mock import patch

import pytest

from starloom import DataError, ModelError, SourceError, SourceOffline
from starloom.batches import limits
from starloom_csv.source import CsvSource

from support.packing import PACKERS, zipped

pytestmark = pytest.mark.extended

NOW = datetime(2025, 3, 5, tzinfo=UTC)
CONTENT = b"id\n1\n"
FILES = [
    "in/a.csv", "in/B.CSV", "in/~$a.csv", "in/.a.csv", "in/notes.md", "in/c [final].csv",
    "in/2024/x.csv", "in/2025/x.csv", "in/2025/deep/y.csv.gz", "in/.git/x.csv",
    "v1.2/a.csv", "[old] x/a.csv",
]  # fmt: skip


@pytest.fixture
def source(bench):
    for name in FILES:
        bench.write(name, CONTENT)
    return lambda path, **options: CsvSource(path=f"{bench.folder}/{path}", **options)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("path", "table", "found"),
    [
        ("in", "a.csv", ["a.csv"]),
        ("in/", "./a.csv", ["a.csv"]),
        ("in", "../v1.2/a.csv", ["../v1.2/a.csv"]),
        ("in", "*.csv", ["B.CSV", "a.csv", "c [final].csv"]),
        ("in", "[ab].csv", ["B.CSV", "a.csv"]),
        ("in", "c [final].csv", ["c [final].csv"]),
        ("in", "20??/x.csv", ["2024/x.csv", "2025/x.csv"]),
        ("in", "**/[xy].*", ["2024/x.csv", "2025/deep/y.csv.gz", "2025/x.csv"]),
        ("in", "none/*.csv", []),
        ("", "in", ["in/B.CSV", "in/a.csv", "in/c [final].csv"]),
        ("", "[old] x/*.csv", ["[old] x/a.csv"]),
        ("v1.2", "a.csv", ["a.csv"]),
        ("[old] x", "*.csv", ["a.csv"]),
        ("in/a.csv", "a.csv", ["a.csv"]),
        ("in/a.csv", "anything", ["a.csv"]),
        ("in/c [final].csv", "c", ["c [final].csv"]),
        ("[old] x/*.csv", "all", ["a.csv"]),
        ("in/?.csv", "all", ["B.CSV", "a.csv"]),
        ("in/?.csv", "a.csv", ["a.csv"]),
        ("in/20*", "x.csv", ["2024/x.csv", "2025/x.csv"]),
    ],
)
def test_path_and_table_name_the_files(source, path, table, found):
    assert [part.name for part in source(path).parts(table, NOW)] == found


@pytest.mark.quick
def test_a_folders_tables_are_its_files_of_the_format_less_those_excluded(source):
    tables = source("in", exclude=["b.*", "2024/*", "c [final].csv"]).tables()
    assert tables == ["2025/deep/y.csv.gz", "2025/x.csv", "a.csv"]
    assert source("in/a.csv").tables() == ["a.csv"]


@pytest.mark.quick
def test_folders_may_be_parted_as_the_system_does(source):
    files = source("", exclude="in/2024/*".replace("/", os.sep))
    for table in ("in/20*/x.csv", "in/2025/x.csv"):
        found = files.parts(table.replace("/", os.sep), NOW)
        assert [part.name for part in found] == ["in/2025/x.csv"]


@pytest.mark.quick
def test_what_is_missing(source):
    with pytest.raises(SourceError, match=r"no file 'aa.csv'.*Did you mean 'a.csv'"):
        source("in").parts("aa.csv", NOW)
    for path in ("gone", "gone.csv", "gone/*.csv"):
        with pytest.raises(SourceOffline, match="no file or folder"):
            source(path).parts("*.csv", NOW)
    with pytest.raises(ModelError, match="nosuch"):
        CsvSource(path="nosuch://x").parts("a.csv", NOW)


@pytest.mark.quick
def test_a_folder_that_cannot_be_listed_is_not_taken_for_empty(source):
    def scandir(path, real=os.scandir):
        if path.endswith("2025"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    with patch("os.scandir", scandir), pytest.raises(SourceError, match="Permission denied"):
        source("in").parts("*/*.csv", NOW)


@pytest.mark.quick
@pytest.mark.posix
def test_links_are_followed_but_not_in_circles(source, bench):
    (bench.folder / "v1.2/b.csv").symlink_to(bench.folder / "in/a.csv")
    (bench.folder / "v1.2/again").symlink_to(bench.folder / "v1.2")
    assert source("v1.2").tables() == ["a.csv", "b.csv"]


@pytest.mark.quick
def test_a_version_changes_with_the_file(source, bench):
    before = source("in").parts("a.csv", NOW)
    assert source("in").parts("a.csv", NOW) == before
    bench.write("in/a.csv", b"id\n22\n")
    assert source("in").parts("a.csv", NOW) != before


@pytest.mark.parametrize("ending", PACKERS)
def test_packed_files(source, bench, ending):
    def read(content, seeks=False):
        bench.write(f"a.csv.{ending}", content)
        with patch.object(CsvSource, "seeks", seeks), source("").open(f"a.csv.{ending}") as file:
            if seeks:
                file.seek(-2, io.SEEK_END)
            return file.read()

    packed = PACKERS[ending](CONTENT)
    assert (read(packed), read(packed, seeks=True)) == (CONTENT, b"1\n")
    for damaged in (packed[:-6], b"not packed at all"):
        with pytest.raises(DataError, match="damaged"):
            read(damaged)
    with (
        patch.object(limits, "EXPANSION_ALLOWANCE", limits.MEGABYTE),
        pytest.raises(DataError, match="expands to more than 200 times"),
    ):
        read(PACKERS[ending](bytes(4 * limits.MEGABYTE)))


@pytest.mark.quick
def test_an_archive_of_several_files_is_read_as_a_folder(bench):
    bench.write("all.zip", zipped(a=CONTENT, b="id\n2\n", big=bytes(2 * limits.MEGABYTE)))
    bench.table({"type": "csv"}, "all.zip")
    assert "zip://::" in bench.fail("source")
    bench.table({"type": "csv", "path": "zip://::all.zip"}, "?.csv")
    bench.run()
    assert bench.rows() == [(1,), (2,)]
    archive = CsvSource(path=f"zip://::{bench.folder}/all.zip")
    with (
        patch.object(limits, "EXPANSION_ALLOWANCE", limits.MEGABYTE),
        pytest.raises(DataError, match="expands"),
        archive.open("big.csv") as file,
    ):
        file.read()


def test_a_glob_of_files_as_people_keep_them(bench):
    bench.write("in/2025-01.csv", "Id,Sum\n1,2.5\n\n2,3\n")
    bench.write("in/2025-02.csv.gz", gzip.compress(b"Report\n\n SUM ;id\n4;3\n"))
    bench.write("in/2025-03.csv", "Id,Sum\n")
    bench.write("in/~$2025-01.csv", b"\xff")
    source = {"type": "csv", "path": "in", "file_pattern": r"(?P<year>\d{4})-(?P<month>\d\d)"}
    bench.table(source, "*", columns=["Id", "Sum", "year", "month", "_file", "_row"])
    bench.run()
    assert bench.rows() == [
        (1, 2.5, 2025, "01", "2025-01.csv", 2),
        (2, 3, 2025, "01", "2025-01.csv", 4),
        (3, 4, 2025, "02", "2025-02.csv.gz", 4),
    ]
    bench.write("in/draft.csv", "Id,Sum\n9,9\n")
    assert "draft.csv: Its name does not match `file_pattern`" in bench.fail("source")
    bench.table(source | {"file_pattern": "(?P<sum>.)"}, "*")
    assert "both in the file and a group" in bench.fail("model")


@pytest.mark.quick
@pytest.mark.posix
def test_a_link_stands_for_its_target(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "in").mkdir()
    target = tmp_path / "real/a.csv"
    target.write_bytes(CONTENT)
    (tmp_path / "in/a.csv").symlink_to(target)
    (tmp_path / "in/year").symlink_to(target.parent)
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    source = CsvSource(path=str(tmp_path / "in"))
    [before] = source.parts("**/*.csv", NOW)
    os.utime(target, (1, 1))
    assert source.parts("*.csv", NOW)[0].version != before.version
    assert [part.name for part in source.parts("y*/*.csv", NOW)] == ["year/a.csv"]


@pytest.mark.quick
def test_a_part_exists_even_if_nothing_selects_it(bench):
    bench.write("in/a.csv", CONTENT)
    bench.write("in/2025/b.csv", CONTENT)
    source = CsvSource(path=f"{bench.folder}/in/b*.csv", exclude="a.csv")
    names = ["a.csv", "2025/b.csv", "2025", "gone.csv", "a.csv/x.csv"]
    assert [name for name in names if source.has_part(name)] == ["a.csv", "2025/b.csv"]


@pytest.mark.parametrize(
    ("kind", "name", "content"),
    [
        ("csv", "t.txt", "id\tname\r\n1\tZoë\r\n"),
        ("json", "t.json", '[{"id": 1, "name": "Zoë"}]'),
        ("json", "t.jsonl", '{"id": 1, "name": "Zoë"}\n'),
    ],
)
def test_utf_16_with_a_byte_order_mark_needs_no_option(bench, kind, name, content):
    bench.write(name, content.encode("utf-16"))
    bench.table({"type": kind}, name)
    bench.run()
    assert bench.rows() == [(1, "Zoë")]
