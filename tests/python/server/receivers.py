"""An asyncio HTTP server with one receiver endpoint per path. It supports over 1,000 concurrent requests."""

import asyncio
import json
import math
import re
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message

from local import ports, receiver
from local.progress import wait_until

INFINITE_DELAY = math.inf


@dataclass(frozen=True)
class Response:
    status: int = 200
    delay_seconds: float = 0
    body: bytes = b""


@dataclass
class Exchange:
    """A received request, with the monotonic times at which it arrived and at which its handling ended."""

    request: receiver.Request
    start_time: float
    end_time: float = math.inf

    @property
    def event_number(self):
        """The body's `number` field. Uses a regex, because some bodies exceed the JSON parser's recursion limit."""
        return json.loads(re.search(rb'"number": (\d+)', self.request.body)[1])


class Receivers:
    def __init__(self):
        self.responses, self.exchanges, self.port = defaultdict(Response), defaultdict(list), None

    @classmethod
    @contextmanager
    def start_server(cls, port=0):
        receivers, loop = cls(), asyncio.new_event_loop()
        listener = loop.run_until_complete(
            asyncio.start_server(receivers._handle_connection, ports.HOST, port, backlog=2048)
        )
        receivers.port = listener.sockets[0].getsockname()[1]
        threading.Thread(target=loop.run_forever, daemon=True).start()
        try:
            yield receivers
        finally:
            loop.call_soon_threadsafe(listener.close)

    def configure_endpoint(self, name, **response_fields):
        """Sets the response of the endpoint `name` to `Response(**response_fields)`, and returns its URL."""
        self.responses[name] = Response(**response_fields)
        return f"http://{ports.HOST}:{self.port}/{name}"

    def get_event_numbers(self, name):
        return [exchange.event_number for exchange in self.exchanges[name]]

    def wait_for_requests(self, name, count, timeout_seconds=90):
        """Waits until the endpoint `name` has received `count` requests, and returns their event numbers."""
        wait_until(f"{count} requests at {name}", lambda: len(self.exchanges[name]) >= count, timeout_seconds)
        return self.get_event_numbers(name)

    async def _handle_connection(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                await self._handle_request(await _read_request(reader), reader, writer)
        writer.close()

    async def _handle_request(self, request, reader, writer):
        name, exchange = request.path[1:], Exchange(request, time.monotonic())
        response = self.responses[name]
        self.exchanges[name].append(exchange)
        try:
            if response.delay_seconds:
                with suppress(TimeoutError):
                    # The read fails, and ends the delay early, if the client disconnects.
                    await asyncio.wait_for(reader.readexactly(1), min(response.delay_seconds, 3600))
        finally:
            exchange.end_time = time.monotonic()
        writer.write(
            b"HTTP/1.1 %d \r\nContent-Length: %d\r\n\r\n%s" % (response.status, len(response.body), response.body)
        )


def get_max_concurrency(exchanges):
    """Returns the maximum number of `exchanges` that were in progress at the same time."""
    return max(
        sum(other.start_time <= exchange.start_time < other.end_time for other in exchanges) for exchange in exchanges
    )


async def _read_request(reader):
    request_line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = Message()
    for name, value in (line.split(": ", 1) for line in lines):
        headers[name] = value
    return receiver.Request(request_line.split()[1], headers, await reader.readexactly(int(headers["Content-Length"])))
