"""The Chinook sample. The answers were computed with Python's sqlite3 and decimal."""

from datetime import datetime
from decimal import Decimal

import pytest

from support.bench import Bench

pytestmark = pytest.mark.extended

MODEL = """
    sources:
      shop: {type: sql, url: "sqlite:///FILE"}
    pipelines:
      Artist: {source: shop, table: Artist}
      Genre: {source: shop, table: Genre}
      Employee: {source: shop, table: Employee}
      MediaType: {source: shop, table: MediaType}
      Playlist: {source: shop, table: Playlist}
      PlaylistTrack: {source: shop, table: PlaylistTrack}
      Album:
        source: shop
        table: Album
        relationships: {Artist: {match: ArtistId}}
      Customer:
        source: shop
        table: Customer
        relationships: {Rep: {to: Employee, match: SupportRepId}}
      Track:
        source: shop
        table: Track
        relationships: {Album: {match: AlbumId}, Genre: {match: GenreId}}
      Invoice:
        source: shop
        table: Invoice
        relationships: {Customer: {match: CustomerId}}
      InvoiceLine:
        source: shop
        table: InvoiceLine
        relationships: {Invoice: {match: InvoiceId}, Track: {match: TrackId}}
        steps:
          - lookups:
              Date: Invoice.InvoiceDate
              Country: Invoice.BillingCountry
              Rep: Invoice.Customer.Rep.LastName
              Genre: Track.Genre.Name
              Artist: Track.Album.Artist.Name
            calculations: {Revenue: UnitPrice * Quantity, Year: year(Date)}
      Places:
        from: Invoice
        steps:
          - {type: aggregate, group_by: [BillingCountry, BillingState], aggregates: {Total: sum}}
      Lengths:
        from: Track
        steps:
          - type: classification
            column: Band
            rules:
              - {when: Milliseconds < 180000, then: 1}
              - {when: Milliseconds < 360000, then: 2}
            otherwise: 3
          - {type: aggregate, group_by: Band, aggregates: {Tracks: count(*)}}
      Albums:
        from: Album
        steps: {type: aggregate, group_by: ArtistId, aggregates: {Albums: count(*)}}
      Artist Albums:
        from: Artist
        relationships: {Albums: {match: ArtistId}}
        steps: {lookups: {Albums: Albums.Albums}}
      Track Sales:
        from: Track
        relationships: {Sold: {to: By TrackId, match: TrackId}}
        steps: {lookups: {Revenue: Sold.Revenue}}
"""
TOTAL = """
      By {0}:
        from: InvoiceLine
        steps: {{type: aggregate, group_by: {0}, aggregates: {{Revenue: sum}}}}
"""


@pytest.fixture(scope="module")
def chinook(shared, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("chinook"))
    totals = map(TOTAL.format, ["Year", "Country", "Rep", "Genre", "Artist", "TrackId"])
    file = shared.resolve() / "data/chinook/Chinook_Sqlite.sqlite"
    bench.model(MODEL.replace("FILE", str(file)) + "".join(totals))
    bench.run()
    return bench


def test_row_counts(chinook):
    expected = {
        "Album": 347, "Artist": 275, "Customer": 59, "Employee": 8, "Genre": 25, "Invoice": 412,
        "InvoiceLine": 2240, "MediaType": 5, "Playlist": 18, "PlaylistTrack": 8715, "Track": 3503,
    }  # fmt: skip
    assert {name: chinook.rows(name, "count(*)")[0][0] for name in expected} == expected


def test_revenue(chinook):
    assert chinook.types("Invoice")["Total"] == "DECIMAL(18,2)"
    assert chinook.rows("Invoice", "sum(Total)") == [(Decimal("2328.60"),)]
    assert chinook.rows("InvoiceLine", "sum(Revenue)") == [(Decimal("2328.60"),)]


@pytest.mark.parametrize(
    ("by", "groups", "top"),
    [
        (
            "Year",
            5,
            {2021: "449.46", 2022: "481.45", 2023: "469.58", 2024: "477.53", 2025: "450.58"},
        ),
        ("Country", 24, {"USA": "523.06", "Canada": "303.96", "France": "195.10"}),
        ("Genre", 24, {"Rock": "826.65", "Latin": "382.14", "Metal": "261.36"}),
        ("Artist", 165, {"Iron Maiden": "138.60", "U2": "105.93", "Metallica": "90.09"}),
        ("Rep", 3, {"Peacock": "833.04", "Park": "775.40", "Johnson": "720.16"}),
    ],
)
def test_revenue_by(chinook, by, groups, top):
    rows = sorted(chinook.rows(f"By {by}"), key=lambda row: -row[1])
    assert len(rows) == groups
    assert {name: str(revenue) for name, revenue in rows[: len(top)]} == top


def test_invoices(chinook):
    dates = "min(InvoiceDate), max(InvoiceDate), count(DISTINCT InvoiceDate)"
    assert chinook.rows("Invoice", dates) == [(datetime(2021, 1, 1), datetime(2025, 12, 22), 354)]
    assert chinook.rows("Places", "count(*), count(*) - count(BillingState)") == [(42, 17)]
    assert chinook.rows("Customer", "count_if(PostalCode LIKE '0%')") == [(6,)]


def test_tracks(chinook):
    assert chinook.rows("Lengths") == [(1, 480), (2, 2400), (3, 623)]
    assert chinook.rows("Track Sales", "count(*) - count(Revenue)") == [(1519,)]
    assert chinook.rows("Artist Albums", "count(*) - count(Albums)") == [(71,)]
    assert chinook.rows("Track", "count(*) - count(Composer), sum(Bytes)") == [(977, 117386255350)]
