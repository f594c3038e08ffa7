"""A webhook receiver on the loopback interface that records every request."""

import base64
import hmac
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from local import ports


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    body: bytes

    @property
    def attempt(self) -> int:
        return int(self.headers["X-Task-Attempt"])

    def is_signed_with(self, secret: str) -> bool:
        """Returns whether X-Task-Signature and webhook-signature both match `secret`, which has no `whsec_` prefix."""
        key = secret.encode()
        signed_content = f"{self.headers['webhook-id']}.{self.headers['webhook-timestamp']}.".encode() + self.body
        task_signature = "sha256=" + hmac.digest(key, self.body, "sha256").hex()
        standard_signature = "v1," + base64.b64encode(hmac.digest(key, signed_content, "sha256")).decode()
        return (
            self.headers["X-Task-Signature"] == task_signature
            and standard_signature in self.headers["webhook-signature"].split()
        )


@dataclass(frozen=True)
class Response:
    status: HTTPStatus
    retry_after: int | None = None


@dataclass(frozen=True)
class Receiver:
    url: str
    requests: list[Request]

    def find_first_request(self, path: str) -> Request | None:
        return next((request for request in self.requests if request.path == path), None)


@contextmanager
def start_receiver(handle_request: Callable[[Request], Response]) -> Iterator[Receiver]:
    """Yields a receiver on a free port that responds to each POST with the result of `handle_request`."""
    requests: list[Request] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = Request(self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            requests.append(request)
            response = handle_request(request)
            self.send_response(response.status)
            if response.retry_after:
                self.send_header("Retry-After", str(response.retry_after))
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(response.status.phrase)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(response.status.phrase.encode())

        def log_message(self, format: str, *args: object) -> None:
            """Suppresses the access log."""

    with ThreadingHTTPServer((ports.HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Receiver(f"http://{ports.HOST}:{server.server_port}", requests)
        finally:
            server.shutdown()
