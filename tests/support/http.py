"""A loopback HTTP server whose answers a test scripts.

    with Server() as api:
        api.on("/orders", Reply(status=503), [{"id": 1}])  # In turn; the last one repeats.
        api.on("/lines", lambda request: ROWS[int(request.query["offset"]) :][:2])

An answer is a Reply, a value to send as JSON, or a function from the Request to either.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Reply:
    """A `body` of text or bytes is sent as it is, any other as JSON. A header of None is left
    out."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = Reply()
"""Closes the connection without a word."""
SILENCE = Reply()
"""Says nothing until the server stops."""


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def json(self):
        return json.loads(self.body)

    def __str__(self):
        return f"{self.method} {self.target}\n{self.headers}{self.body.decode()}"


class Server:
    def __init__(self):
        self.requests = []
        self.stopping = threading.Event()
        self._scripts = {}
        self._lock = threading.Lock()
        self._faults = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()
        if self._faults:
            raise self._faults[0]

    def on(self, path, *answers):
        self._scripts[path] = list(answers)

    def asked(self, path):
        return [request for request in self.requests if request.path == path]

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            script = self._scripts.get(request.path, [Reply(status=404)])
            answer = script.pop(0) if len(script) > 1 else script[0]
        try:
            answer = answer(request) if callable(answer) else answer
        except Exception as fault:
            self._faults.append(fault)
            return Reply(status=400)
        return answer if isinstance(answer, Reply) else Reply(answer)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.owner.reply_to(Request(self.command, self.path, self.headers, sent))
        if reply is SILENCE:
            self.server.owner.stopping.wait()
        if reply is SILENCE or reply is HANG_UP:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        body = body.encode() if isinstance(body, str) else body
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        headers = usual | reply.headers
        self.send_response_only(reply.status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = headers["Content-Length"] != len(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
