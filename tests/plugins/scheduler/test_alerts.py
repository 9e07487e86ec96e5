from datetime import UTC, datetime

import pytest

from starloom_scheduler.alerts.sending import alert
from starloom_scheduler.model import ScheduledModel
from starloom_scheduler.outcome import Outcome

from support.http import HANG_UP, Reply

pytestmark = pytest.mark.extended

PROBLEM = {"severity": "error", "category": "data", "message": "Ō <!channel>", "pipeline": "T"}
FAILED = Outcome("failed", 1, 7, {"errors": [PROBLEM]})
OUTCOMES = [
    FAILED,
    Outcome("partial", 1, 8, {"errors": [PROBLEM]}),
    Outcome("ok", 0, 9, {"pipelines": {}, "warnings": [PROBLEM | {"severity": "warning"}]}),
    Outcome("ok", 0, 10, {"pipelines": {}}),
]


@pytest.fixture
def send(bench, shop, capsys):
    """Gives what was said on standard error."""

    def with_(alerts, outcomes=(FAILED,), email_on="failure", schedule="nightly", **more):
        shop({schedule: {"cron": "@daily", "email_on": email_on}}, alerts=alerts, **more)
        agenda = ScheduledModel.read(bench.folder, None, published=False)
        for outcome in outcomes:
            alert(agenda, schedule, datetime(2026, 1, 5, tzinfo=UTC), outcome)
        return capsys.readouterr().err

    return with_


@pytest.mark.quick
@pytest.mark.parametrize(
    ("email_on", "runs"),
    [("never", []), ("failure", [7, 8]), ("warning", [7, 8, 9]), ("always", [7, 8, 9, 10])],
)
def test_email_on(send, server, email_on, runs):
    assert send({"webhook": f"{server.url}/hook"}, OUTCOMES, email_on) == ""
    assert [each.json["run"] for each in server.requests] == runs


@pytest.mark.quick
def test_data_cannot_mention_anyone_in_a_chat(send, server):
    send({"webhook": f"{server.url}/hook"})
    assert "T: Ō &lt;!channel&gt;" in server.requests[0].json["text"]


@pytest.mark.quick
@pytest.mark.parametrize("answer", [HANG_UP, Reply(status=307, headers={"Location": "/hook"})])
def test_a_failing_webhook_is_said_without_its_url(send, server, answer):
    server.on("/hush", answer)
    said = send({"webhook": f"{server.url}/hush"})
    assert "The alert to the webhook failed" in said
    assert "hush" not in said
    assert len(server.requests) == 1


@pytest.mark.quick
@pytest.mark.parametrize("tls", ["starttls", "implicit", "none"])
def test_each_kind_of_tls(send, mail_server, tls):
    box = mail_server(tls)
    assert send({"smtp": box.options | {"tls": tls}}) == ""
    assert box.logins == [("loom", tls != "none")]
    ((recipients, mail),) = box.mails
    assert recipients == ["data@example.com"]
    assert "T: Ō <!channel>" in mail.get_content()


@pytest.mark.parametrize(
    ("offered", "options", "why"),
    [
        ({"tls": "none"}, {}, "STARTTLS"),
        ({}, {"ca_file": None}, "CERTIFICATE_VERIFY_FAILED"),
        ({"tls": "implicit"}, {"tls": "implicit", "ca_file": None}, "CERTIFICATE_VERIFY_FAILED"),
        ({"certified": "mail.example.com"}, {}, "mismatch"),
        ({}, {"ca_file": "absent.pem"}, "absent.pem"),
    ],
)
def test_an_unproven_server_gets_nothing(send, mail_server, server, offered, options, why):
    box = mail_server(**offered)
    assert why in send({"smtp": box.options | options, "webhook": f"{server.url}/hook"})
    assert (box.logins, box.mails) == ([], [])
    assert len(server.requests) == 1


@pytest.mark.quick
def test_a_refused_password_is_not_repeated(send, mail_server):
    said = send({"smtp": mail_server().options | {"password": "hush-hush"}})
    assert "refused `user` and `password`" in said
    assert "hush" not in said


@pytest.mark.quick
def test_one_refused_owner_does_not_keep_the_mail_from_the_rest(send, mail_server):
    box = mail_server()
    said = send({"smtp": box.options}, owners=["gone@example.org", "data@example.com"])
    assert "refused 'gone@example.org'" in said
    assert [recipients for recipients, _ in box.mails] == [["data@example.com"]]


@pytest.mark.parametrize("break_", ["\r\n", "\u2028", " =?utf-8?q?=0D=0A?="])
def test_data_cannot_add_a_header(send, mail_server, break_):
    box, text = mail_server(), f"a{break_}Bcc: spy@example.com"
    outcome = Outcome("failed", 1, 7, {"errors": [PROBLEM | {"message": f"{text}\r\n.\r\nend"}]})
    owners = ["data@example.com", f"a@example.com{break_}Bcc: spy@example.com"]
    assert send({"smtp": box.options}, [outcome], schedule=text, name=text, owners=owners) == ""
    ((recipients, mail),) = box.mails
    assert recipients == ["data@example.com"]
    assert "Bcc" not in mail
    assert mail["Subject"].endswith("failed")
    assert "What to do" in mail.get_content()
