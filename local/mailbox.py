"""An SMTP server on the loopback interface that writes each message to an .eml file."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session

from local import ports


class _FileHandler:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    async def handle_DATA(self, _server: SMTP, _session: Session, envelope: Envelope) -> str:
        temporary_file = self.directory / f"{time.time_ns()}.draft"
        temporary_file.write_bytes(envelope.original_content or b"")
        temporary_file.rename(temporary_file.with_suffix(".eml"))
        return "250 OK"


@contextmanager
def start_smtp_server(output_directory: Path) -> Iterator[str]:
    """Starts an SMTP server that writes messages to `output_directory`, and yields its URL."""
    output_directory.mkdir(exist_ok=True)
    port = ports.find_free_port()
    # Without server_hostname, aiosmtpd looks up the host's FQDN in DNS.
    controller = Controller(_FileHandler(output_directory), hostname=ports.HOST, port=port, server_hostname="localhost")
    controller.start()
    try:
        yield f"smtp://{ports.HOST}:{port}"
    finally:
        controller.stop()
