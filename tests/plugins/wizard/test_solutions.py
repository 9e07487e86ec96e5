import csv
import json
import subprocess
import sys
import zipfile
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from starloom import ModelError, SourceError

from support.bench import Bench
from support.repository import ROOT

pytestmark = pytest.mark.extended

REPORT = ["Revenue", "Revenue YTD", "Revenue LY", "Units", "Orders", "Buyers"]
BY = ["Date.Year", "Customer.Country", "Customer.Name", "Product.Category", "Product.Name"]
MUSIC_SHOP = """
    CREATE TABLE Employee (EmployeeId INT, FirstName TEXT, LastName TEXT, ReportsTo INT);
    CREATE TABLE Customer (CustomerId INT, FirstName TEXT, LastName TEXT, City TEXT, Country TEXT,
        SupportRepId INT);
    CREATE TABLE Artist (ArtistId INT, Name TEXT);
    CREATE TABLE Album (AlbumId INT, Title TEXT, ArtistId INT);
    CREATE TABLE Genre (GenreId INT, Name TEXT);
    CREATE TABLE MediaType (MediaTypeId INT, Name TEXT);
    CREATE TABLE Track (TrackId INT, Name TEXT, AlbumId INT, MediaTypeId INT, GenreId INT,
        UnitPrice NUMERIC);
    CREATE TABLE Invoice (InvoiceId INT, CustomerId INT, InvoiceDate DATETIME);
    CREATE TABLE InvoiceLine (InvoiceLineId INT, InvoiceId INT, TrackId INT, UnitPrice NUMERIC,
        Quantity INT);
    INSERT INTO Employee VALUES (1, 'Clerk', 'One', NULL);
    INSERT INTO Customer VALUES (1, 'Buyer', 'One', 'Nelson', 'NZ', 1);
    INSERT INTO Artist VALUES (1, 'Band');
    INSERT INTO Album VALUES (1, 'First', 1);
    INSERT INTO Genre VALUES (1, 'Folk');
    INSERT INTO MediaType VALUES (1, 'Tape');
    INSERT INTO Track VALUES (7, 'Song', 1, 1, 1, 1.1);
    INSERT INTO Invoice VALUES (1, 1, '2024-03-01 18:00:00');
    INSERT INTO InvoiceLine VALUES (1, 1, 7, 1.1, 3);"""


def deploy(wizard, solution, *arguments):
    wizard.command("init", "model", "--solution", solution, *arguments)
    assert [each for each in wizard.run().warnings if each.pipeline] == []
    return sorted(path.stem for path in wizard.folder.glob("pipelines/*"))


def test_training_has_its_own_data(wizard):
    assert deploy(wizard, "training") == ["Budget", "Customers", "Products", "Sales", "Support"]

    def read(name):
        return csv.DictReader((wizard.folder / "data" / name).read_text().splitlines())

    shipped = {row["Order No"] for row in read("orders.csv") if row["Status"] == "Shipped"}
    categories, expected = {row["SKU"]: row["Category"] for row in read("products.csv")}, Counter()
    for line in (each for each in read("order_lines.csv") if each["Order No"] in shipped):
        gross = int(line["Quantity"]) * Decimal(line["Unit Price"])
        expected[categories[line["SKU"]]] += gross * (1 - Decimal(line["Discount"]))
    assert dict(wizard.report("Revenue", "Product.Category")) == expected
    assert dict(wizard.report("Actual", "Budget.Category")) == expected
    assert wizard.report(REPORT, BY)


def test_chinook_meets_the_same_layer_and_report(wizard):
    modules = deploy(wizard, "CHINOOK", "--from", wizard.sqlite(MUSIC_SHOP), "--module", "sales")
    assert modules == ["Customers", "Products", "Sales", "Staff"]
    revenue = Decimal("3.30")
    assert wizard.report(REPORT, BY)[0] == (
        2024, "NZ", "Buyer One", "Folk", "Song", revenue, revenue, None, 3, 1, 1,
    )  # fmt: skip
    wizard.command("init", "other", "--solution", "training", "--module", "Sales")
    (other := Bench(wizard.home / "other")).run()
    assert wizard.types("Sales") == other.types("Sales")


@pytest.mark.slow
def test_the_real_chinook(wizard, shared):
    deploy(wizard, "chinook", "--from", shared / "data/chinook/Chinook_Sqlite.sqlite")
    asked = ["report", "--measure", "Revenue", "--by", "Customer.Country", "--format", "json"]
    found = {
        r["Customer.Country"]: Decimal(r["Revenue"]) for r in json.loads(wizard.cli(*asked).stdout)
    }
    assert (sum(found.values()), found["USA"]) == (Decimal("2328.60"), Decimal("523.06"))
    assert dict(wizard.report("Revenue", "Product.Artist"))["Iron Maiden"] == Decimal("138.60")
    assert wizard.report("Entries") == [(8715,)]


@pytest.mark.parametrize(
    ("module", "deployed"),
    [
        ("support", ["Customers", "Support"]),
        ("Budget", ["Budget", "Customers", "Products", "Sales"]),
    ],
)
@pytest.mark.slow
def test_a_module_brings_what_it_needs_and_no_more(wizard, module, deployed):
    assert deploy(wizard, "training", "--module", module) == deployed
    assert wizard.command("refresh", "--model", "model").out == "No drift was found.\n"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--solution trainig", "Did you mean 'training'"),
        ("--solution training --module Sale", "Did you mean 'Sales'"),
        ("--solution training --from data", "brings its own data"),
        ("--solution chinook", "needs its source"),
        ("--module Sales", "Give --solution too"),
        ("", "Give --from"),
    ],
)
def test_a_wrong_call(wizard, arguments, message):
    with pytest.raises(ModelError, match=message):
        wizard.command("init", "model", *arguments.split())
    assert not wizard.folder.exists()


@pytest.mark.quick
def test_another_database_is_refused_and_the_folder_restored(wizard):
    wizard.write(".gitignore", "*.log")
    database = wizard.sqlite("CREATE TABLE other (id INT)")
    with pytest.raises(SourceError, match="cannot read its source"):
        deploy(wizard, "chinook", "--from", database, "--option", "password=s3cret")
    assert {path.name: path.read_text() for path in wizard.folder.iterdir()} == {
        ".gitignore": "*.log"
    }


@pytest.mark.quick
def test_no_file_is_overwritten(wizard):
    mine = wizard.write("data/orders.csv", "mine")
    with pytest.raises(ModelError, match=r"orders\.csv exists"):
        deploy(wizard, "training")
    assert [path for path in wizard.folder.rglob("*") if path.is_file()] == [mine]
    assert mine.read_text() == "mine"


@pytest.mark.slow
def test_a_third_partys_solution_deploys_like_ours(wizard):
    site = Bench(wizard.home / "site")
    site.write("till-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: till\nVersion: 1\n")
    site.write("till-1.dist-info/entry_points.txt", "[starloom]\ntill = till\n")
    site.write(
        "till.py",
        """
        import json, starloom

        class Till(starloom.Solution):
            "A cash register."
            type = "till"
            modules = {"Cash": starloom.Module("Takings.", ("Base",)), "Base": starloom.Module("")}

            def files(self, modules, source):
                pipelines = {name: {"source": "s", "table": "cash.csv"} for name in modules}
                model = {"sources": {"s": source}, "pipelines": pipelines}
                return {"starloom.yaml": json.dumps(model)}

        @starloom.hookimpl
        def starloom_solutions():
            return [Till]
        """,
    )
    wizard.files(cash="net\n5\n")
    shell, path = Bench(wizard.home), {"PYTHONPATH": str(site.folder)}
    listed = json.loads(shell.cli("init", "--list", "--json", **path).stdout)
    assert {each["solution"]: each["description"] for each in listed}["till"] == "A cash register."
    made = shell.cli(
        "init", "model", "--solution", "till", "--module", "cash", "--from", "data", **path
    )
    assert made.returncode == 0, made.stderr
    wizard.run()
    assert wizard.rows("Cash") == wizard.rows("Base") == [(5,)]


@pytest.mark.slow
def test_the_wheel_has_the_solutions_files(tmp_path):
    uv = Path(sys.executable).with_name("uv")
    build = [uv, "build", "--wheel", "--out-dir", tmp_path, ROOT / "plugins/wizard"]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = set(wheel.namelist())
    source = ROOT / "plugins/wizard/src"
    needed = [*source.rglob("*.csv"), *source.rglob("*.yaml")]
    assert needed
    assert {path.relative_to(source).as_posix() for path in needed} <= packed
