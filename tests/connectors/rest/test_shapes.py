"""Answers in the shapes of well-known services."""

import pytest

from starloom import SourceError
from starloom.plugin.request import Test

from support.apis import ids
from support.http import Reply

ROWS = [{"id": number} for number in range(1, 6)]
TWO, ALL = ROWS[:2], [1, 2, 3, 4, 5]
PAGE = {"type": "page"}

FIRST_PAGES = {
    "World Bank": ("2", [{"page": 1, "pages": 3, "per_page": 2, "total": 5}, TWO]),
    "Pipedrive": (
        "data",
        {"data": TWO, "additional_data": {"pagination": {"more_items_in_collection": True}}},
    ),
    "Zoho": ("items", {"items": TWO, "page_context": {"page": 1, "has_more_page": True}}),
    "DynamoDB": ("Items", {"Items": TWO, "Count": 2, "LastEvaluatedKey": {"id": 2}}),
    "ArcGIS": ("features", {"features": TWO, "exceededTransferLimit": True}),
    "FHIR": ("entry", {"id": "b", "link": [{"relation": "next", "url": "/b"}], "entry": TWO}),
    "Django, without `records`": (None, {"count": 5, "next": "/b", "results": TWO}),
}


@pytest.mark.parametrize(("records", "answer"), FIRST_PAGES.values(), ids=FIRST_PAGES)
def test_a_first_page_does_not_pass_for_all(api, rest, records, answer):
    api.on("/rows", Reply(answer))
    with pytest.raises(SourceError, match=r"shows that there are more\. Set `paging`"):
        ids(rest(records=records))


def test_an_envelope_with_all_its_rows_may_be_one_row(api, rest):
    api.on("/rows", {"id": 7, "count": 2, "next": None, "results": TWO})
    assert ids(rest()) == [7]


def test_the_total_of_a_pair_is_checked(api, rest):
    api.on("/rows", *(Reply([{"total": 5}, rows]) for rows in (TWO, ROWS[2:], [], TWO, [])))
    assert ids(rest(records="2", paging=PAGE)) == ALL
    with pytest.raises(SourceError, match="Only 2 of 5"):
        ids(rest(records="2", paging=PAGE))


def test_links_in_a_list_are_followed(api, rest):
    own, following = {"rel": "self", "href": "/rows"}, {"rel": "next", "href": "/rows?b"}
    api.on("/rows", {"data": TWO, "links": [own, following]}, {"data": ROWS[2:], "links": [own]})
    assert ids(rest(records="data", paging={"type": "link", "next": "links"})) == ALL


@pytest.mark.parametrize(
    "said",
    [{"result": "error"}, {"status": "OVER_QUERY_LIMIT"}, {"status": False}, {"success": "false"}],
)
def test_an_empty_page_with_an_error_is_not_the_end(api, rest, said):
    api.on("/rows", {"data": TWO}, {"data": [], **said})
    with pytest.raises(SourceError, match="but with an error"):
        ids(rest(records="data", paging=PAGE))


def test_pages_that_count_from_0_do_not_lose_the_first(api, rest):
    def answer(request):
        number = int(request.query["page"])
        return {"content": ROWS[2 * number :][:2], "first": number == 0, "last": number == 2}

    api.on("/rows", answer)
    with pytest.raises(SourceError, match="Set `start: 0`"):
        ids(rest(records="content", paging=PAGE))
    assert ids(rest(records="content", paging=PAGE | {"start": 0})) == ALL


def test_the_only_page_of_django(api, rest):
    api.on("/rows", {"count": 5, "next": None, "results": ROWS}, Reply(status=404))
    assert ids(rest(records="results", paging=PAGE)) == ALL


def test_the_filtered_count_comes_before_the_total(api, rest):
    api.on("/rows", {"recordsTotal": 5, "recordsFiltered": 2, "data": TWO})
    assert ids(rest(records="data")) == [1, 2]


def test_an_empty_list_that_is_left_out(api, rest):
    path = "QueryResponse.Invoice"
    api.on("/rows", {"QueryResponse": {}}, {"QueryResponse": {}}, {"QueryResponse": {"Bill": TWO}})
    with pytest.raises(SourceError, match="leaves out a list that is empty"):
        ids(rest(records=path))
    assert ids(rest(records=path, ignore_fields=path)) == []
    with pytest.raises(SourceError, match=r"it has lists at 'QueryResponse\.Bill'"):
        ids(rest(records=path, ignore_fields=path))


@pytest.mark.parametrize("paging", [None, PAGE])
def test_a_total_that_ignores_the_cursor(api, rest, paging):
    def read(since, counts_all):
        def answer(request):
            rows = ROWS[int(request.query.get("since", 0)) :]
            given = rows[:2] if request.query.get("page", "1") == "1" else []
            return {"data": given, "total": len(ROWS if counts_all else rows)}

        api.on("/rows", answer)
        source = rest(records="data", cursor_param="since", paging=paging)
        return ids(source, cursor=Test("id", ">", (since,)))

    assert read("3", counts_all=True) == [4, 5]
    for since in ("0", "1"):
        with pytest.raises(SourceError, match="'total'"):
            read(since, counts_all=False)
