"""One table of sales, at any size, as each connector would find it."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal

import duckdb
import xlsxwriter

from support.http import Reply, Server

PAGE_ROWS = 1_000
# DuckDB and PostgreSQL both run this.
SALES = """
    SELECT n AS id, n * 7919 % 50000 AS customer, 'Product ' || n * 31 % 1000 AS product,
        CAST(n % 100000 * 0.01 AS decimal(12, 2)) AS amount,
        DATE '2020-01-01' + CAST(n % 2000 AS integer) AS day,
        TIMESTAMP '2020-01-01' + n * INTERVAL '1 second' AS changed,
        n % 3 = 0 AS paid, CASE WHEN n % 10 > 0 THEN md5(CAST(n AS text)) END AS note
    FROM generate_series(1, CAST({rows} AS bigint)) AS numbers(n)
"""
CHECK = "SELECT count(DISTINCT id), count(*), sum(amount), count(note) FROM warehouse.sales"


@dataclass(frozen=True)
class Input:
    source: dict
    table: str


def expected(rows):
    """The answer to CHECK."""
    cents = sum(n % 100_000 for n in range(1, rows + 1))
    return rows, rows, Decimal(cents) / 100, rows - rows // 10


def file(type_, suffix, folder, rows):
    """Written once, and kept."""
    path = folder / f"sales_{rows}.{suffix}"
    if not path.exists():
        draft = path.with_stem("draft")
        write = {"xml": _write_xml, "xlsx": _write_workbook}.get(suffix, _copy)
        write(duckdb.sql(SALES.format(rows=rows)), draft)
        draft.rename(path)
    options = {"records": "sale"} if type_ == "xml" else {}
    if type_ == "excel":
        return Input({"type": type_, "path": str(path)}, "Sales")
    return Input({"type": type_, "path": str(folder), **options}, path.name)


def postgres(database, rows):
    table = f"sales_{rows}"
    database.execute(
        f"CREATE TABLE {table} AS {SALES.format(rows=rows)}", f"VACUUM ANALYZE {table}"
    )
    return Input({"type": "sql", "url": database.url}, table)


@contextmanager
def api(folder, rows):
    """Its pages are made beforehand, so that the server costs little."""
    lines = (folder / file("json", "jsonl", folder, rows).table).read_bytes().splitlines()
    pages = [b",".join(lines[start : start + PAGE_ROWS]) for start in range(0, rows, PAGE_ROWS)]
    answers = [Reply(b"[" + page + b"]") for page in [*pages, b""]]
    with Server() as server:
        server.on("/sales", lambda request: answers[int(request.query["page"]) - 1])
        yield Input({"type": "rest", "url": server.url, "paging": {"type": "page"}}, "sales")


def _copy(sales, path):
    format_ = path.suffix[1:].replace("jsonl", "json")
    sales.query("sales", f"COPY sales TO {json.dumps(str(path))} (FORMAT {format_})")


def _write_xml(sales, path):
    fields = ", ".join(f"'<{name}>' || {name} || '</{name}>'" for name in sales.columns)
    elements = sales.select(f"concat('<sale>', {fields}, '</sale>')").fetchall()
    path.write_text("\n".join(["<sales>", *(element for (element,) in elements), "</sales>"]))


def _write_workbook(sales, path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Sales")
        spellings = {"day": "yyyy-mm-dd", "changed": "yyyy-mm-dd hh:mm:ss"}
        formats = {name: book.add_format({"num_format": each}) for name, each in spellings.items()}
        names = sales.columns
        sheet.write_row(0, 0, names)
        for row, values in enumerate(sales.fetchall(), 1):
            for column, (name, value) in enumerate(zip(names, values, strict=True)):
                sheet.write(row, column, value, formats.get(name))
