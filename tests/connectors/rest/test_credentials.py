from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from starloom import SourceError

from support.apis import ids, stored
from support.http import Reply

ROW = [{"id": 1}]
SECRET = "open/sesame+1"
LINKED = {"records": "rows", "paging": {"type": "link", "next": "next"}}
KEY_IN_QUERY = {"type": "api_key", "api_key": SECRET, "param": "k"}
FIXED = [
    {"type": "bearer", "token": SECRET},
    {"type": "basic", "user": "Aladdin", "password": "open sesame"},
    {"type": "api_key", "api_key": SECRET, "header": "X-Key"},
    KEY_IN_QUERY,
]


@pytest.fixture
def oauth(api):
    def issue(request):
        number = len(api.asked("/token"))
        return {
            "access_token": f"sesame-{number}",
            "refresh_token": f"sesame-again-{number}",
            "expires_in": "3600",
        }

    api.on("/token", issue)
    url = f"{api.url}/token"
    return {"type": "oauth2", "token_url": url, "client_id": "app", "client_secret": SECRET}


@pytest.fixture(params=[*FIXED, None], ids=["bearer", "basic", "header", "param", "oauth2"])
def any_auth(request, oauth):
    return request.param or oauth


def tokens_sent(api):
    return [request.headers["Authorization"] for request in api.asked("/rows")]


def test_fixed_credentials(api, rest):
    api.on("/rows", ROW)
    for auth in [*FIXED, {"type": "bearer", "token": f"Bearer {SECRET}\n"}]:
        ids(rest(auth=auth))
    assert [(r.headers["Authorization"], r.headers["X-Key"], r.query) for r in api.requests] == [
        (f"Bearer {SECRET}", None, {}),
        ("Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==", None, {}),  # The example of RFC 7617.
        (None, SECRET, {}),
        (None, None, {"k": SECRET}),
        (f"Bearer {SECRET}", None, {}),
    ]


def test_one_token_serves_all_threads(api, rest, oauth):
    api.on("/rows", ROW)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(ids, [rest(auth=oauth | {"scopes": ["a", "b"]}) for _ in range(4)]))
    assert [request.form for request in api.asked("/token")] == [
        {
            "grant_type": "client_credentials",
            "scope": "a b",
            "client_id": "app",
            "client_secret": SECRET,
        }
    ]
    assert tokens_sent(api) == ["Bearer sesame-1"] * 4


def test_a_token_is_renewed_before_it_expires_with_the_newest_refresh_token(
    api, rest, oauth, clock
):
    api.on("/rows", ROW)
    source = rest(auth=oauth | {"refresh_token": "first"})
    for clock.now in (0, 3000, 3590):
        ids(source)
    assert tokens_sent(api) == ["Bearer sesame-1", "Bearer sesame-1", "Bearer sesame-2"]
    assert [
        (each.form["grant_type"], each.form["refresh_token"]) for each in api.asked("/token")
    ] == [
        ("refresh_token", "first"),
        ("refresh_token", "sesame-again-1"),
    ]


def test_a_refused_token_is_renewed_once(api, rest, oauth):
    api.on("/rows", Reply(status=401), ROW, Reply(status=401))
    assert ids(rest(auth=oauth)) == [1]
    with pytest.raises(SourceError, match=r"401.*Check `auth`"):
        ids(rest(auth=oauth))
    assert [token[-1] for token in tokens_sent(api)] == list("1223")


def test_an_issuer_that_wants_the_secret_in_a_header(api, rest, oauth):
    api.on("/rows", ROW)
    api.on("/token", Reply({"error": "invalid_client"}, 401), {"access_token": "t"})
    assert ids(rest(auth=oauth | {"client_secret": "pw"})) == [1]
    second = api.asked("/token")[1]
    assert second.headers["Authorization"] == "Basic YXBwOnB3"
    assert second.form == {"grant_type": "client_credentials"}


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: Reply(str(request), 400),
        {"jwt": "sesame-9"},
        {"access_token": "sesame\n9"},
        Reply("access_token=sesame-9"),
    ],
)
def test_a_failure_to_get_a_token_shows_no_secret(api, rest, oauth, answer):
    api.on("/token", answer)
    with pytest.raises(SourceError, match="/token") as caught:
        ids(rest(auth=oauth | {"refresh_token": "sesame-0"}))
    assert "sesame" not in str(caught.value)


def test_the_secret_does_not_follow_a_redirect_of_the_issuer(api, elsewhere, rest, oauth):
    api.on("/token", Reply(status=307, headers={"Location": f"{elsewhere.url}/token"}))
    with pytest.raises(SourceError, match="No token was issued"):
        ids(rest(auth=oauth))
    assert elsewhere.requests == []


@pytest.mark.parametrize("by", ["redirect", "link"])
def test_credentials_stay_with_their_host(api, elsewhere, rest, any_auth, by):
    def point_away(request):
        sent = request.headers["Authorization"] or request.headers["X-Key"] or request.query["k"]
        key = "&" + urlencode({"k": sent})
        link, cookie = f"{elsewhere.url}/rows?p=2{key}", {"Set-Cookie": "session=sesame"}
        if by == "redirect":
            return Reply(status=302, headers={"Location": link, **cookie})
        return Reply({"rows": [], "next": link}, headers=cookie)

    api.on("/rows", point_away)
    elsewhere.on("/rows", {"rows": ROW, "next": f"{api.url}/back"})
    api.on("/back", {"rows": [{"id": 2}]})
    source = rest(auth=any_auth, headers={"X-Own": "sesame"}, params={"own": "sesame"}, **LINKED)
    assert ids(source) == [1, 2]
    (away,) = elsewhere.requests
    assert away.target == "/rows?p=2"
    assert set(away.headers) == {"Host", "User-Agent", "Accept", "Accept-Encoding", "Connection"}
    (first,), (back,) = api.asked("/rows"), api.asked("/back")
    assert back.headers["X-Own"] == "sesame"
    assert back.headers["Authorization"] == first.headers["Authorization"]
    assert back.query.get("k") == first.query.get("k")


@pytest.mark.parametrize("options", [{"params": {"own": "sesame"}}, {"body": {"own": "sesame"}}])
def test_a_request_that_cannot_go_on_without_them_is_refused(api, elsewhere, rest, options):
    api.on("/rows", lambda r: Reply(status=307, headers={"Location": elsewhere.url + r.target}))
    with pytest.raises(SourceError, match="is not sent to another host") as caught:
        ids(rest(**options))
    assert elsewhere.requests == []
    assert "sesame" not in str(caught.value)


def test_a_short_key_takes_no_other_parameter_with_it(api, elsewhere, rest):
    api.on("/rows", {"rows": [], "next": f"{elsewhere.url}/rows?page=12&k=1"})
    elsewhere.on("/rows", {"rows": ROW})
    ids(rest(auth=KEY_IN_QUERY | {"api_key": "1"}, **LINKED))
    assert elsewhere.requests[0].target == "/rows?page=12"


def test_another_scheme_is_another_host(api, rest):
    secure = api.url.replace("http:", "https:")
    api.on("/rows", lambda r: Reply(status=301, headers={"Location": secure + r.target}))
    with pytest.raises(SourceError, match="is not sent to another host, port or scheme"):
        ids(rest(params={"own": "sesame"}))


def test_a_refusal_by_another_host_says_why(api, elsewhere, rest):
    api.on("/rows", Reply(status=302, headers={"Location": f"{elsewhere.url}/rows"}))
    elsewhere.on("/rows", Reply(status=401))
    with pytest.raises(SourceError, match=r"401.*credentials are not sent to another host"):
        ids(rest(auth=FIXED[0]))


def test_a_link_that_is_no_plain_web_address(api, elsewhere, rest, tmp_path):
    two_hosts = f"{elsewhere.url}\\@{api.url.removeprefix('http://')}/rows"
    for link in ((tmp_path / "rows.json").as_uri(), two_hosts, "http://["):
        api.on("/rows", {"rows": ROW, "next": link})
        with pytest.raises(SourceError, match="link that is no web address"):
            ids(rest(auth=FIXED[0], **LINKED))
    assert elsewhere.requests == []


def test_netrc_is_not_consulted(api, elsewhere, rest, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ann password sesame\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    api.on("/rows", Reply(status=302, headers={"Location": f"{elsewhere.url}/rows"}))
    elsewhere.on("/rows", ROW)
    assert ids(rest()) == [1]
    assert tokens_sent(api) == tokens_sent(elsewhere) == [None]


@pytest.mark.parametrize("status", [200, 403, 500])
def test_what_a_server_echoes_is_masked(api, rest, any_auth, status):
    def echo(request):
        headers = [request.headers[name] for name in ("Authorization", "X-Key", "X-Own")]
        return Reply(f"<p>{request.target} {request.query} {headers}", status)

    api.on("/rows", echo)
    with pytest.raises(SourceError, match="<own>") as caught:
        ids(rest(auth=any_auth, headers={"X-Own": "sesame-h"}, params={"own": "sesame p"}))
    assert "sesame" not in str(caught.value)
    assert "QWxh" not in str(caught.value)


def test_a_key_given_as_the_user_is_masked(api, rest):
    api.on("/rows", Reply("Invalid key: sk_sesame", 401))
    with pytest.raises(SourceError, match=r"Invalid key: \*\*\*"):
        ids(rest(auth={"type": "basic", "user": "sk_sesame"}))


def test_no_credential_is_shown_or_stored_by_a_run(api, bench, oauth):
    source = {
        "type": "rest",
        "url": api.url,
        "auth": oauth,
        "headers": {"X-Api-Key": "sesame-h"},
        "params": {"access_token": "sesame-p"},
    }
    bench.table(source, "rows")
    api.on("/rows", ROW, lambda request: Reply(str(request), 403))
    bench.run()
    sent = api.asked("/rows")[0]
    assert (sent.headers["X-Api-Key"], sent.query) == ("sesame-h", {"access_token": "sesame-p"})
    assert "sesame" not in bench.fail("source")
    assert b"sesame" not in stored(bench.folder)
