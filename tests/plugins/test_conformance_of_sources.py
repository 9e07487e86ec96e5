"""Our sources pass the suite that any plugin's do."""

import csv
import json
import re
import sqlite3
import sys
from contextlib import closing
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import starloom
from starloom.testing import SourceSuite

from support.http import Reply, Server
from support.memory import records
from support.repository import ROOT
from support.workbooks import write_xlsx

pytestmark = pytest.mark.extended

COLUMNS = ["id", "name", "changed"]
ORDERS = records(
    " ".join(COLUMNS),
    (1, "Zoë", "2025-01-31"),
    (2, "O'Neil", "2025-02-01"),
    (3, None, "2025-02-01"),
    (4, "zoë", None),
    (5, "Bo", "2025-03-09"),
)
TABLES = {"orders": ORDERS, "none": []}
SECRET = "a-secret-for-tests-90b2"


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *(row.values() for row in rows)])


def write_xml(path, rows):
    root = ElementTree.Element("orders")
    for row in rows:
        ElementTree.SubElement(root, "order", {k: str(v) for k, v in row.items() if v})
    ElementTree.ElementTree(root).write(path)


def write_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows, pa.Table.from_pylist(ORDERS).schema), path)


class Files(SourceSuite):
    @pytest.fixture
    def options(self, tmp_path):
        self.write(tmp_path / self.table, ORDERS)
        self.write(tmp_path / self.empty_table, [])
        return self.given

    def change(self, folder):
        self.write(folder / self.table, ORDERS[1:])


class TestCsv(Files):
    given, table, empty_table = {"type": "csv"}, "orders.csv", "none.csv"
    write = staticmethod(write_csv)


class TestJson(Files):
    given, table, empty_table = {"type": "json"}, "orders.json", "none.json"
    write = staticmethod(lambda path, rows: path.write_text(json.dumps(rows)))


class TestXml(Files):
    given, table, empty_table = {"type": "xml", "records": "order"}, "orders.xml", "none.xml"
    write = staticmethod(write_xml)


class TestParquet(Files):
    given, table, empty_table = {"type": "parquet"}, "orders.parquet", "none.parquet"
    write = staticmethod(write_parquet)


class TestExcel(SourceSuite):
    given, table, empty_table = {"type": "excel", "path": "shop.xlsx"}, "orders", "none"

    @pytest.fixture
    def options(self, tmp_path):
        self.write(tmp_path, ORDERS)
        return self.given

    def change(self, folder):
        self.write(folder, ORDERS[1:])

    def write(self, folder, rows):
        sheets = {"orders": [COLUMNS, *(row.values() for row in rows)], "none": [COLUMNS]}
        write_xlsx(folder / "shop.xlsx", sheets)


class TestCalendar(SourceSuite):
    given, table = {"type": "calendar", "first": "2024-12-28", "last": "2025-01-03"}, "days"

    @pytest.fixture
    def options(self):
        self.changing = dict(self.given)
        return self.changing

    def change(self, folder):
        self.changing["last"] = "2025-01-04"


class TestSql(SourceSuite):
    given, table, empty_table, cursor = {"type": "sql"}, "orders", "none", "changed"
    SHAPE = "(id INTEGER PRIMARY KEY, name TEXT, changed DATE)"

    @pytest.fixture
    def options(self, tmp_path):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
            for table in TABLES:
                database.execute(f"CREATE TABLE {table} {self.SHAPE}")
            database.executemany("INSERT INTO orders VALUES (:id, :name, :changed)", ORDERS)
        return self.given | {"url": "sqlite:///shop.db", "password": SECRET}


class Api(SourceSuite):
    table, empty_table, cursor = "orders", "none", "changed"

    @pytest.fixture
    def options(self):
        def guarded(answer, *arguments):
            def reply(request):
                if request.headers["Authorization"] == f"Bearer {SECRET}":
                    return answer(*arguments, request.query)
                return Reply({"error": {"message": f"Not {request.headers}"}}, 401)

            return reply

        with Server() as api:
            api.on("/$metadata", guarded(lambda query: Reply(METADATA)))
            for table, rows in TABLES.items():
                api.on(f"/{table}", guarded(self.answer, rows))
            yield self.given | {"url": api.url, "auth": {"type": "bearer", "token": SECRET}}


class TestRest(Api):
    given = {"type": "rest", "cursor_param": "since"}

    def answer(self, rows, query):
        return [row for row in rows if (row["changed"] or "9") >= query.get("since", "")]


METADATA = """<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">
<edmx:DataServices><Schema Namespace="Shop" xmlns="http://docs.oasis-open.org/odata/ns/edm">
  <EntityType Name="Order">
    <Key><PropertyRef Name="id"/></Key>
    <Property Name="id" Type="Edm.Int64" Nullable="false"/>
    <Property Name="name" Type="Edm.String"/>
    <Property Name="changed" Type="Edm.Date"/>
  </EntityType>
  <EntityContainer Name="All">
    <EntitySet Name="orders" EntityType="Shop.Order"/>
    <EntitySet Name="none" EntityType="Shop.Order"/>
  </EntityContainer>
</Schema></edmx:DataServices></edmx:Edmx>"""


class TestOData(Api):
    """SQLite judges the filter, which is SQL but for its operators and dates."""

    given = {"type": "odata"}
    OPERATORS = {"eq": "IS", "ne": "IS NOT", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

    def answer(self, rows, query):
        where = re.sub(r"\d{4}-\d\d-\d\d", r"'\g<0>'", query.get("$filter", "true"))
        where = re.sub(r"\w+", lambda word: self.OPERATORS.get(word[0], word[0]), where)
        judge = f"SELECT {where} FROM (SELECT :id AS id, :name AS name, :changed AS changed)"
        with closing(sqlite3.connect(":memory:")) as database:
            rows = [row for row in rows if database.execute(judge, row).fetchone()[0]]
        chosen = query.get("$select", ",".join(COLUMNS)).split(",")
        return {"value": [{name: row[name] for name in chosen} for row in rows]}


class TestSinger(SourceSuite):
    given, table, empty_table = {"type": "singer"}, "orders", "none"

    @pytest.fixture
    def options(self, tmp_path):
        text = {"type": ["null", "string"]}
        schema = {"properties": {"id": {"type": "integer"}, "name": text, "changed": text}}
        streams = [
            {"tap_stream_id": name, "stream": name, "schema": schema, "key_properties": ["id"]}
            for name in TABLES
        ]
        script = {
            "catalog": json.dumps({"streams": streams}),
            "lines": [
                *({"type": "RECORD", "stream": "orders", "record": row} for row in ORDERS),
                {"type": "STATE", "value": {"after": 5}},
            ],
        }
        (tmp_path / "script.json").write_text(json.dumps(script))
        command = [sys.executable, "-IS", ROOT / "tests/connectors/singer/scripted_tap.py"]
        return self.given | {"command": command, "config": {"api_key": SECRET}}


@pytest.mark.quick
def test_every_type_is_tried():
    tried = {suite.given["type"] for name, suite in globals().items() if name.startswith("Test")}
    assert tried == set(starloom.offered("source"))
