import pytest

from starloom import SourceError, SourceOffline
from starloom.plugin import waits

from support.apis import ids
from support.http import Reply

pytestmark = pytest.mark.extended

ROW = [{"id": 1}]
NOW = {"Date": "Wed, 05 Mar 2025 08:00:00 GMT"}  # 1741161600 in Unix time.
SPENT = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1741161645", **NOW}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (Reply(status=429, headers={"RateLimit-Reset": "45"}), 45),
        (Reply(status=429, headers={"RateLimit": '"default";r=0;t=45'}), 45),
        (Reply(status=429, headers={"RateLimit": "limit=9, remaining=0, reset=45"}), 45),
        (Reply(status=429, headers={"X-Rate-Limit-Reset": "1741161645000", **NOW}), 45),
        (Reply(status=429, headers={"X-RateLimit-Reset": "2025-03-05T08:00:45Z", **NOW}), 45),
        (Reply(status=429, headers=SPENT | {"Retry-After": "7"}), 7),
        (Reply(status=429, headers=SPENT | {"X-RateLimit-Remaining": "9"}), 0.5),
        (Reply(status=429, headers={"X-RateLimit-Reset": "soon"}), 0.5),
        (Reply(status=403, headers={"Retry-After": "45"}), 45),
        (Reply(status=403, headers=SPENT), 45),
        (Reply({"message": "You have exceeded a secondary rate limit."}, 403), 60),
        (Reply({"errors": [{"type": "RATE_LIMITED"}]}, headers=SPENT), 45),
        (Reply({"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]}), 0.5),
    ],
)
def test_a_rate_limit_is_waited_out_as_the_service_asks(api, rest, clock, refusal, seconds):
    api.on("/rows", refusal, ROW)
    assert ids(rest(retries=0)) == [1]
    assert clock.now == seconds


@pytest.mark.quick
def test_a_limit_that_names_no_time_is_waited_out_in_plain_view(api, bench, clock):
    api.on("/rows", lambda _: ROW if clock.now >= 60 else Reply(status=429))
    bench.table({"type": "rest", "url": api.url}, "rows")
    events = []
    bench.run(on_event=events.append)
    assert bench.rows() == [(1,)]
    assert (clock.now, len(api.requests)) == (61.5, 8)
    said = [event.message for event in events if event.kind == "progress" and event.message]
    assert said[-3:] == [
        f"waiting {seconds} s: the API's rate limit is reached (`max_wait`: 300 s)"
        for seconds in (30, 20, 10)
    ]


@pytest.mark.quick
def test_a_run_that_is_stopping_ends_even_a_silent_wait(api, rest, clock):
    def stop(message):
        raise KeyboardInterrupt

    api.on("/rows", ROW, [])
    with waits.shown_by(stop), pytest.raises(KeyboardInterrupt):
        ids(rest(paging={"type": "page"}, requests_per_minute=1))
    assert clock.now == 1


def test_the_command_line_shows_a_short_wait_too(api, bench):
    api.on("/rows", Reply(status=429, headers={"Retry-After": "0.2"}), ROW)
    bench.table({"type": "rest", "url": api.url}, "rows")
    done = bench.cli("run")
    assert done.returncode == 0
    assert "T: waiting 1 s: the API's rate limit is reached" in done.stderr


@pytest.mark.quick
@pytest.mark.parametrize("headers", [{}, {"Retry-After": "0"}, {"Retry-After": "100"}])
def test_the_waits_for_one_request_end_at_max_wait(api, rest, clock, headers):
    api.on("/rows", Reply(status=429, headers=headers))
    with pytest.raises(SourceOffline, match=r"after 300 seconds; the limit is 300.*`max_wait`"):
        ids(rest())
    assert clock.now == 300


@pytest.mark.quick
def test_max_wait_allows_a_longer_wait_and_reloads_nothing(api, bench, clock):
    api.on("/rows", ROW, Reply(status=429, headers={"Retry-After": "3600"}), ROW)
    bench.table({"type": "rest", "url": api.url}, "rows", key="id", cursor="id")
    bench.run()
    bench.table({"type": "rest", "url": api.url, "max_wait": 3600}, "rows", key="id", cursor="id")
    assert bench.run().pipelines["T"].cost != "reload"
    assert clock.now == 3600


@pytest.mark.quick
def test_no_request_is_sent_while_the_quota_is_known_to_be_spent(api, rest, clock):
    api.on("/rows", Reply(ROW, headers=SPENT), lambda _: [] if clock.now >= 45 else 1 / 0)
    assert ids(rest(paging={"type": "page"})) == [1]


@pytest.mark.quick
def test_a_refusal_with_quota_to_spare_is_no_rate_limit(api, rest, clock):
    api.on("/rows", Reply(status=403, headers=SPENT | {"X-RateLimit-Remaining": "4999"}))
    with pytest.raises(SourceError, match="Check `auth`"):
        ids(rest())
    assert clock.now == 0
