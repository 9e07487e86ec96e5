import pytest
from hypothesis import given, settings, strategies as st

from starloom import SourceError

from support.apis import ids
from support.http import Reply

ROWS = [{"id": number} for number in range(1, 8)]
ALL = [1, 2, 3, 4, 5, 6, 7]


def by_page(request):
    return ROWS[(int(request.query["page"]) - 1) * 3 :][:3]


@settings(max_examples=30)
@given(
    kind=st.sampled_from(["page", "offset", "token", "link"]),
    count=st.integers(0, 9),
    size=st.integers(1, 5),
    cap=st.integers(1, 5),
)
def test_every_row_comes_once_whatever_the_server_caps_a_page_at(api, rest, kind, count, size, cap):
    def answer(request):
        limit = min(int(request.query["n"]), cap)
        at = int(request.query.get("at", 0))
        first = (at - 1) * limit if kind == "page" else at
        end = first + limit
        following = f"?n={size}&at={end}" if kind == "link" else end
        rows = [{"id": number} for number in range(count)][first:end]
        return {"data": {"items": rows}, "meta": {"next": following if end < count else None}}

    api.on("/rows", answer)
    paging = {"type": kind, "size": size, "size_param": "n"}
    paging |= {} if kind == "link" else {"param": "at"}
    paging |= {"next": "meta.next"} if kind in ("token", "link") else {}
    assert ids(rest(records="data.items", paging=paging)) == list(range(count))


@pytest.mark.parametrize("paging", [{"type": "link"}, {"type": "token", "param": "after"}])
def test_the_link_header_leads_on(api, rest, paging):
    links = f'<{api.url}/rows?after=0>; rel="first", </rows?after=a%2Bb>; rel="next"'
    api.on("/rows", Reply(ROWS[:4], headers={"Link": links}), ROWS[4:])
    assert ids(rest(paging=paging)) == ALL
    assert [request.query for request in api.requests] == [{}, {"after": "a+b"}]


def test_start_and_a_flag_for_the_last_page(api, rest):
    api.on("/rows", {"rows": ROWS[:4], "more": True}, {"rows": ROWS[4:], "more": False})
    assert ids(rest(records="rows", paging={"type": "page", "start": "0", "next": "more"})) == ALL
    assert [request.query for request in api.requests] == [{"page": "0"}, {"page": "1"}]


def test_a_parameter_goes_into_the_body_where_that_has_a_place_for_it(api, rest):
    api.on("/rows", {"rows": ROWS[:4], "next": "b"}, {"rows": ROWS[4:]})
    paging = {"type": "token", "param": "of.after", "next": "next", "size": 4, "size_param": "n"}
    assert ids(rest(records="rows", body={"q": "é", "of": {"after": None}}, paging=paging)) == ALL
    assert [(each.method, each.query, each.json) for each in api.requests] == [
        ("POST", {"n": "4"}, {"q": "é", "of": {"after": None}}),
        ("POST", {"n": "4"}, {"q": "é", "of": {"after": "b"}}),
    ]


def test_an_empty_page_with_a_token_is_not_the_last(api, rest):
    api.on("/rows", {"rows": [], "@x.next": 0}, {"rows": ROWS, "@x.next": ""})
    paging = {"type": "token", "param": "t", "next": "@x.next"}
    assert ids(rest(records="rows", paging=paging)) == ALL


def test_the_same_token_for_ever_is_a_loop_and_null_items_are_an_end(api, bench):
    paging = {"type": "token", "param": "t", "next": "next"}
    bench.table({"type": "rest", "url": api.url, "records": "items", "paging": paging}, "rows")
    api.on("/rows", lambda _: {"items": [{"id": len(api.requests)}], "next": "same"})
    assert "loop: page 2 leads back to page 2" in bench.fail("source")
    assert len(api.requests) == 2

    api.on("/rows", {"items": ROWS[:2], "next": "b"}, {"items": None, "next": None})
    bench.run()
    assert bench.rows() == [(1,), (2,)]


def test_links_in_a_circle(api, rest):
    api.on("/rows", {"rows": ROWS[:1], "next": "/more"})
    api.on("/more", {"rows": ROWS[1:], "next": "/rows"})
    with pytest.raises(SourceError, match="page 2 leads back to page 1"):
        ids(rest(records="rows", paging={"type": "link", "next": "next"}))


@pytest.mark.parametrize("kind", ["page", "offset"])
def test_a_server_that_ignores_the_parameter(api, rest, kind):
    api.on("/rows", lambda _: {"rows": ROWS, "served": len(api.requests)})
    with pytest.raises(SourceError, match=f"same rows as page 1.*parameter '{kind}'"):
        ids(rest(records="rows", paging={"type": kind}))


def test_new_tokens_without_rows_for_ever(api, rest, monkeypatch):
    monkeypatch.setattr("starloom_rest.loops.MOST_EMPTY_PAGES", 5)
    api.on("/rows", lambda _: {"rows": [], "next": len(api.requests)})
    with pytest.raises(SourceError, match="5 pages in a row are empty"):
        ids(rest(records="rows", paging={"type": "token", "param": "t", "next": "next"}))


def test_max_pages_fails_and_does_not_cut(api, rest):
    api.on("/rows", by_page)
    with pytest.raises(SourceError, match=r"after 2 pages.*max_pages"):
        ids(rest(paging={"type": "page", "max_pages": 2}))
    assert len(api.requests) == 2


def test_not_found_ends_the_pages_only_after_a_short_one(api, rest):
    api.on("/rows", lambda request: by_page(request) or Reply(status=404))
    assert ids(rest(paging={"type": "page"})) == ALL
    api.on("/rows", ROWS[:3], ROWS[3:6], Reply(status=404))
    with pytest.raises(SourceError, match=r"404.*set `next`"):
        ids(rest(paging={"type": "page", "size": 3}))


@pytest.mark.parametrize(
    "paging",
    [
        {"type": "link"},
        {"type": "link", "next": "meta.nxt"},
        {"type": "page", "next": "more"},
    ],
)
def test_a_wrong_next_does_not_pass_for_a_single_page(api, rest, paging):
    api.on("/rows", {"rows": ROWS, "meta": {"next_url": "/more"}})
    with pytest.raises(SourceError, match=r"'meta\.next_url' shows that there are more pages"):
        ids(rest(records="rows", paging=paging))


def test_doubt_about_further_pages_is_a_warning(api, rest):
    warnings = []
    api.on("/rows", {"rows": ROWS, "onward": "/more"})
    ids(rest(records="rows", paging={"type": "link", "next": "onwrd"}), warn=warnings.append)
    assert warnings == [
        "The first page has no 'onwrd', so it was taken for the only one. Check `next`.",
    ]


def test_a_limit_asks_for_no_more_pages_than_it_needs(api, rest):
    api.on("/rows", by_page)
    assert ids(rest(paging={"type": "page"}), limit=4) == [1, 2, 3, 4]
    assert len(api.requests) == 2


def test_only_a_source_with_paging_is_paged(rest):
    assert rest(paging={"type": "page"}).paged
    assert not rest().paged
