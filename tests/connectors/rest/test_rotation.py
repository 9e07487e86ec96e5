"""Refresh tokens that are good for one use. Each command is a process of its own."""

import pytest

from support.http import Reply

pytestmark = pytest.mark.extended

ROW = [{"id": 1}]


@pytest.fixture
def issuer(api, bench):
    state = {"valid": "sesame-0", "access_token": "open"}

    def issue(request):
        if request.form["refresh_token"] != state["valid"]:
            return Reply({"error": "invalid_grant", "got": request.form["refresh_token"]}, 400)
        state["valid"] = f"sesame-{len(api.asked('/token'))}"
        return {"access_token": state["access_token"], "refresh_token": state["valid"]}

    api.on("/token", issue)
    auth = {"type": "oauth2", "token_url": f"{api.url}/token", "client_id": "app"}
    auth["refresh_token"] = "${REFRESH}"
    bench.table({"type": "rest", "url": api.url, "auth": auth}, "rows")
    return state


def test_the_next_token_is_kept_privately_also_when_the_run_fails(api, bench, issuer):
    api.on("/rows", Reply(status=400), ROW)
    assert bench.cli("run", REFRESH="sesame-0").returncode == 1
    issuer["access_token"] = ""
    assert "no JSON with an `access_token`" in bench.cli("run", REFRESH="sesame-0").stderr
    issuer["access_token"] = "open"
    assert bench.cli("run", REFRESH="sesame-0").returncode == 0
    assert bench.rows() == [(1,)]
    files = [path for path in bench.folder.rglob("*") if path.is_file()]
    (kept,) = [path for path in files if b"sesame" in path.read_bytes()]
    assert (kept.parent.name, kept.stat().st_mode & 0o077) == ("private", 0)


def test_a_revoked_token_is_not_shown_and_a_new_one_takes_over(api, bench, issuer):
    api.on("/rows", ROW)
    assert bench.cli("run", REFRESH="sesame-0").returncode == 0
    issuer["valid"] = "granted-anew"
    refused = bench.cli("run", REFRESH="sesame-0").stderr
    assert "Give `auth` a new `refresh_token`" in refused
    assert "sesame" not in refused
    assert bench.cli("run", REFRESH="granted-anew").returncode == 0
