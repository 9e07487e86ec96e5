from datetime import UTC, datetime, timedelta

import pytest

from support.http import Reply
from support.inline import assert_complaints, inline
from support.services import AzureMaps
from support.texts import added, text_model

pytestmark = pytest.mark.extended

LEEDS = (53.8, -1.55, "Somewhere in Leeds", "Address", "High", "Good")
LYON = (45.75, 4.85, "Somewhere in Lyon", "PopulatedPlace", "High", "Ambiguous, UpHierarchy")
NOTHING = (None,) * 6


@pytest.fixture
def maps():
    with AzureMaps() as server:
        yield server


@pytest.mark.quick
def test_free_text_and_no_match_is_an_answer_that_is_kept(bench, maps):
    texts = ["4 Hill Rd, Leeds", " 4  Hill Rd\r\n\nLeeds ", "Lyon", "Atlantis"]
    text_model(bench, texts, maps.step("geocode", into="Ship", language="fr-FR"))
    assert bench.run().warnings == []
    assert added(bench) == [LEEDS, LEEDS, LYON, NOTHING]
    assert list(bench.types())[2:5] == ["Ship Latitude", "Ship Longitude", "Ship Matched Address"]
    bench.run(full=True)
    assert len(maps.paid) == 3
    assert maps.requests[0].headers["Accept-Language"] == "fr-FR"


@pytest.mark.quick
def test_parts_go_in_their_fields_with_the_country_as_a_code(bench, maps):
    rows = [
        ["4 Hill Rd", "Leeds", None, "0041", "UK"],
        [None, "Lyon", "ARA", " ", "Frankreich"],
        [None, "Lyon", None, None, "Gaul"],
        [None, None, None, None, None],
    ]
    parts = dict(zip(["street", "city", "region", "postal_code", "country"], "abcde", strict=True))
    columns = "a text; b text; c text; d text; e text"
    whole = maps.step("geocode", column="a", country="e", into="Whole")
    bench.model(
        pipelines={"T": inline(columns, rows, steps=[maps.step("geocode", **parts), whole])}
    )
    bench.run()
    assert sorted(maps.paid, key=str) == [
        {"addressLine": "4 Hill Rd", "locality": "Leeds"}
        | {"postalCode": "0041", "countryRegion": "GB"},
        {"locality": "Lyon", "adminDistrict": "ARA", "countryRegion": "FR"},
        {"query": "4 Hill Rd, UK"},
        {"query": "Lyon, Gaul"},
    ]


@pytest.mark.parametrize("status", [200, 207])
def test_a_failed_item_without_an_id_fails_alone(bench, maps, status):
    def edit(body):
        for item in body["batchItems"]:
            if item.get("features") == []:
                del item["features"]
        return Reply(body, status)

    maps.edit = edit
    texts = ["Hill Rd, Leeds", "poison", "Lyon", "Atlantis"]
    text_model(bench, texts, maps.step("geocode", on_failure="skip"))
    (warning,) = bench.run().warnings
    assert "1 input:\n  id = 2: Azure Maps refused it (Bad Request): The address" in warning.message
    assert added(bench) == [LEEDS, NOTHING, LYON, NOTHING]
    assert len(maps.requests) == 1


def test_an_answer_never_goes_to_another_row_when_one_is_missing(bench, maps):
    def edit(body):
        del body["batchItems"][0], body["batchItems"][0]["optionalId"]
        return body

    maps.edit = edit
    text_model(bench, ["Hill Rd, Leeds", "Lyon"], maps.step("geocode", on_failure="skip"))
    assert "2 inputs" in bench.run().warnings[0].message
    assert added(bench) == [NOTHING, NOTHING]


def test_the_documented_rate_is_kept_by_default(bench, maps):
    text_model(bench, [f"Lyon {number}" for number in range(1500)], maps.step("geocode"))
    bench.run()
    assert maps.arrivals[-1] - maps.arrivals[0] > 1
    assert len(maps.paid) == 1500


@pytest.mark.parametrize(("options", "paid"), [({}, 2), ({"expires_after": "never"}, 1)])
def test_answers_expire_after_180_days(bench, maps, options, paid):
    text_model(bench, ["Lyon"], maps.step("geocode", **options))
    bench.run()
    for days, expected in [(179, 1), (181, paid)]:
        bench.run(as_of=datetime.now(UTC) + timedelta(days))
        assert len(maps.paid) == expected


@pytest.mark.quick
def test_mistakes(bench):
    step = {"type": "geocode"}
    cases = [
        (step, "Give `column`"),
        (step | {"column": "a", "city": "a"}, "cannot go with `city`"),
        (step | {"city": "b"}, "no column 'b'"),
        (step | {"postal_code": "a"}, "finds only cities"),
        (step | {"city": "a", "provider": "azure"}, "needs `api_key`"),
        (step | {"city": "a"}, "adds 'Latitude', and there is such a column already"),
    ]
    given = {"In": inline("a text; latitude int", [["a", 1]])}
    named = [(each | {"into": "At"}, complaint) for each, complaint in cases[:-1]]
    assert_complaints(bench, given, [*named, cases[-1]])
