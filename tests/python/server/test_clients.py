"""Checks the limits that the server enforces on HTTP clients, since no gateway is in front of it."""

import resource
import select
import socket
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from harness import http_get

# Added to each timeout to allow for scheduling delays on a loaded machine.
TOLERANCE_SECONDS = 10


def test_slow_body_times_out_within_api_timeout(harness, server):
    start_time = time.monotonic()
    with open_connection(server) as client:
        client.sendall(build_post_head(harness, "Content-Length: 1000"))
        send_slowly(client, b" ", timeout_seconds=20 + TOLERANCE_SECONDS)
    assert time.monotonic() - start_time < 20 + TOLERANCE_SECONDS


@pytest.mark.parametrize(
    ("framing", "body_prefix"), [("Content-Length: 1000000000", b""), ("Transfer-Encoding: chunked", b"3b9aca00\r\n")]
)
def test_oversized_body_is_rejected_before_it_is_fully_sent(harness, server, framing, body_prefix):
    with open_connection(server) as client:
        client.sendall(build_post_head(harness, framing) + body_prefix + b" " * 66_000)
        assert client.recv(12) == b"HTTP/1.1 413"


def test_oversized_headers_and_invalid_query_are_rejected(server):
    for request, status in [
        (b"/ HTTP/1.1\r\nX-Large: " + b"x" * 66_000, b"431"),
        (b'/?a="b" HTTP/1.1\r\n\r\n', b"400"),
    ]:
        with open_connection(server) as client:
            client.sendall(b"GET " + request)
            assert client.recv(12) == b"HTTP/1.1 " + status


def test_idle_connections_above_limit_do_not_block_requests(harness, server):
    with ExitStack() as connections:
        for _ in range(1100):
            connections.enter_context(open_connection(server))
        start_time = time.monotonic()
        assert http_get(f"{server.api_url}/healthz")[0] == 200
        assert (
            http_get(f"{server.api_url}/webhooks", Authorization=f"Bearer {harness.create_project().create_token()}")[0]
            == 200
        )
        assert time.monotonic() - start_time < TOLERANCE_SECONDS


def test_server_raises_soft_open_file_limit(harness):
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard_limit))
    try:
        server = harness.start_server()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE) == (hard_limit, hard_limit)


def open_connection(server):
    address = urlsplit(server.api_url)
    return socket.create_connection((address.hostname, address.port), timeout=60)


def build_post_head(harness, framing):
    token = harness.create_project().create_token()
    return f"POST /webhooks HTTP/1.1\r\nHost: any\r\nAuthorization: Bearer {token}\r\n{framing}\r\n\r\n".encode()


def send_slowly(client, chunk, timeout_seconds):
    """Sends `chunk` every 0.7 s until the server responds or disconnects, or `timeout_seconds` elapse."""
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline and not select.select([client], [], [], 0.7)[0]:
        client.sendall(chunk)
