import ssl
from contextlib import ExitStack
from email import message_from_bytes, policy

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from support.http import Server
from support.servers import free_port

PASSWORD = "pass-51be7d"


class Mailbox:
    """A mail server's handler. It takes mail for example.com, after a login."""

    def __init__(self):
        self.mails, self.logins = [], []

    def log_in(self, server, session, envelope, mechanism, given):
        is_encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.logins.append((given.login.decode(), is_encrypted))
        refusal = f"535 Not {given.password.decode()}"
        is_right = given.password.decode() == PASSWORD
        return AuthResult(success=is_right, handled=False, message=None if is_right else refusal)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not address.endswith("@example.com"):
            return "550 Unknown"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.mails.append((envelope.rcpt_tos, mail))
        return "250 OK"


@pytest.fixture
def mail_server(bench):
    """Starts one, and gives its Mailbox, whose `options` are those for `alerts.smtp`."""

    def start(tls="starttls", certified="127.0.0.1"):
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(certified).configure_cert(context)
        bench.write("ca.pem", authority.cert_pem.bytes())
        bench.write(".env", f"SMTP_PASSWORD={PASSWORD}\n")
        box, port = Mailbox(), free_port()
        secured = {"starttls": {"tls_context": context}, "implicit": {"ssl_context": context}}
        controller = Controller(
            box,
            hostname="127.0.0.1",
            port=port,
            server_hostname="localhost",
            authenticator=box.log_in,
            auth_require_tls=False,
            **secured.get(tls, {}),
        )
        controller.start()
        running.callback(controller.stop)
        box.password = PASSWORD
        box.options = {
            "host": "127.0.0.1",
            "port": port,
            "ca_file": "ca.pem",
            "user": "loom",
            "password": "${SMTP_PASSWORD}",
            "from": "Starloom <starloom@example.com>",
        }
        return box

    with ExitStack() as running:
        yield start


@pytest.fixture
def server():
    with Server() as server:
        server.on("/hook", {})
        yield server


@pytest.fixture
def shop(bench):
    """Writes a model with these schedules and further keys."""

    def write(schedules, **more):
        usual = {
            "name": "Shop",
            "owners": ["Data Team <data@example.com>", "Finance"],
            "sources": {"files": {"type": "csv", "path": "."}},
            "pipelines": {"T": {"source": "files", "table": "t.csv", "key": "id"}},
        }
        bench.model(**usual | more, schedules=schedules)

    bench.write("t.csv", "id\n1\n2\n")
    return write


@pytest.fixture
def api_shop(bench, shop, server):
    """Publishes a model whose source is the server, and then has that give these answers."""

    def publish(schedules, *answers):
        shop(
            schedules,
            sources={"api": {"type": "rest", "url": server.url}},
            pipelines={"T": {"source": "api", "table": "rows"}},
            alerts={"webhook": f"{server.url}/hook"},
        )
        server.on("/rows", [{"id": 1}])
        bench.run()
        server.requests.clear()
        server.on("/rows", *answers)

    return publish
