"""Runs taskhook-server on the loopback interface, with a private PostgreSQL cluster and SMTP server."""

import json
import secrets
import subprocess
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from local import LocalStackError, bundle, mailbox, ports, postgres, processes, progress, state

BINARY = bundle.PROGRAM_DIRECTORY / "taskhook-server"
FAST_RETRIES = {"RETRY_DELAYS": "1,2,3,4", "REQUEST_TIMEOUT": "2"}
# Selecting both packages for both builds gives their dependencies the same features, so that each is compiled once.
_PACKAGES_WITHOUT_AWS = ["--package=taskhook-server", "--package=taskhook-cli", "--no-default-features"]


@dataclass(frozen=True)
class Stack:
    """The contents of stack.json, which the tests and the CLI read."""

    api_url: str
    app_url: str
    metrics_url: str
    database_url: str
    token_secret: str
    sealing_keys: list[str]
    mail_from: str
    operator_email: str
    smtp_url: str
    mail_dir: str
    server_pid: int

    def publish_events(self, *bodies: str) -> None:
        """Publishes each of `bodies` with `taskhook.publish`."""
        for body in bodies:
            postgres.execute_sql(self.database_url, "SELECT taskhook.publish(:'body')", body=body)


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    api_url: str
    metrics_url: str
    log: Path

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise LocalStackError(f"the server has stopped.\n{processes.format_log_tail(self.log)}")

    def is_healthy(self) -> bool:
        self.check_running()
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.api_url}/healthz").close()
        except OSError:
            return False
        return True


def build_server() -> None:
    """Builds taskhook-server without compiling the AWS SDK."""
    with progress.report_step("Building the server (minutes, the first time)"):
        processes.run_command(["cargo", "build", *_PACKAGES_WITHOUT_AWS, "--bin=taskhook-server"])


def build_cli() -> None:
    """Builds the taskhook command, with the `aws` feature only if the binary that it replaces has that feature."""
    binary = bundle.PROGRAM_DIRECTORY / "taskhook"
    has_aws_feature = binary.exists() and (
        "without the aws feature" not in subprocess.run([binary, "--version"], capture_output=True, text=True).stdout
    )
    packages = ["--workspace"] if has_aws_feature else _PACKAGES_WITHOUT_AWS
    with progress.report_step("The server is ready. Building the taskhook command"):
        processes.run_command(["cargo", "build", *packages, "--bin=taskhook"])


@contextmanager
def start_stack(
    state_directory: Path, port: int, overrides: Mapping[str, str], binary: Path = BINARY
) -> Iterator[tuple[Server, Stack]]:
    """Starts PostgreSQL, an SMTP server and `binary` on `port`, and yields the server and the stack's description.

    `overrides` replaces the default settings. Data, mail and logs are stored in `state_directory`.
    """
    persisted = _load_or_create_secrets(state_directory)
    with (
        postgres.start_cluster(state_directory, persisted["port"], persisted["password"]) as database,
        mailbox.start_smtp_server(state_directory / "mail") as smtp_url,
    ):
        settings = build_local_settings(database.url, smtp_url, persisted["sealing_keys"], persisted["token_secret"])
        settings.update(overrides)
        with start_server(settings, port, state_directory / "server.log", binary) as server:
            stack = Stack(
                api_url=server.api_url,
                app_url=settings["APP_URL"],
                metrics_url=server.metrics_url,
                database_url=database.url,
                token_secret=persisted["token_secret"],
                sealing_keys=persisted["sealing_keys"],
                mail_from=settings["MAIL_FROM"],
                operator_email=settings["OPERATOR_EMAIL"],
                smtp_url=smtp_url,
                mail_dir=str(state_directory / "mail"),
                server_pid=server.process.pid,
            )
            yield server, stack


def build_local_settings(
    database_url: str, smtp_url: str, sealing_keys: list[str], token_secret: str
) -> dict[str, str]:
    return {
        "DATABASE_URL": database_url,
        "SMTP_URL": smtp_url,
        "SEALING_KEYS": ",".join(sealing_keys),
        "TOKEN_SECRET": token_secret,
        "MAIL_FROM": "webhooks@example.com",
        "OPERATOR_EMAIL": "operator@example.com",
        "APP_URL": f"http://{ports.HOST}:{ports.find_free_port()}",
        "ALLOWED_NETWORKS": f"{ports.HOST}/32",
    }


@contextmanager
def start_server(settings: Mapping[str, str], port: int, log: Path, binary: Path = BINARY) -> Iterator[Server]:
    """Starts `binary` on `port` with `settings` as its only environment, and yields it once it is healthy."""
    if not binary.exists():
        raise LocalStackError(f"{binary} has not been built")
    api_address, metrics_address = f"{ports.HOST}:{port}", f"{ports.HOST}:{ports.find_free_port()}"
    with processes.start_process(
        [binary], env={**settings, "LISTEN": api_address, "METRICS_LISTEN": metrics_address}, log=log
    ) as process:
        server = Server(process, f"http://{api_address}", f"http://{metrics_address}/metrics", log)
        progress.wait_until("the server", server.is_healthy)
        yield server


def _load_or_create_secrets(state_directory: Path) -> Any:
    """Returns the contents of secrets.json in `state_directory`, generating the file on the first run.

    The stored data is unreadable without these secrets. The file also has PostgreSQL's port, so that the database URL
    stays the same between runs.
    """
    path = state_directory / "secrets.json"
    generated = {"password": secrets.token_hex(16), "sealing_keys": [secrets.token_hex(32)]}
    persisted: Any = (
        json.loads(path.read_text()) if path.exists() else generated | {"token_secret": secrets.token_hex(32)}
    )
    if "port" not in persisted or not ports.is_free(persisted["port"]):
        persisted["port"] = ports.find_free_port()
    state.write_json_atomically(persisted, path)
    return persisted
