"""The test harness: a database and its servers, with the operations of the operator and the publisher."""

import http.client
import json
import secrets
import signal
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from local import mailbox, ports, postgres, processes, server, tracker
from local.progress import wait_until

SECRET = "correct horse battery staple"


class Cluster:
    """A PostgreSQL cluster that can be stopped and restarted with the same data directory."""

    def __init__(self, directory):
        self.directory, self.port, self.password = directory, ports.find_free_port(), secrets.token_hex(16)
        self._exit_stack, self._postgres = ExitStack(), None

    @classmethod
    @contextmanager
    def create_temporary(cls):
        with create_traversable_directory() as directory:
            cluster = cls(directory)
            try:
                yield cluster
            finally:
                cluster.stop()

    def start(self):
        self._postgres = self._postgres or self._exit_stack.enter_context(
            postgres.start_cluster(self.directory, self.port, self.password)
        )

    def stop(self):
        self._exit_stack.close()
        self._postgres = None

    def crash(self):
        """Stops PostgreSQL without a checkpoint, so that the next start performs WAL recovery."""
        self._postgres.process.send_signal(signal.SIGQUIT)
        self._postgres.process.wait()
        self.stop()

    def create_database(self, options=""):
        name = f"test_{secrets.token_hex(4)}"
        postgres.execute_sql(self._postgres.url, f"CREATE DATABASE {name} {options}")
        return urlsplit(self._postgres.url)._replace(path=name).geturl()


class Harness:
    def __init__(self, database_url, directory, exit_stack):
        self.database_url, self.directory, self.servers, self._exit_stack = database_url, directory, [], exit_stack
        self.token_secret, self.sealing_key = secrets.token_hex(32), secrets.token_hex(32)
        smtp_url = exit_stack.enter_context(mailbox.start_smtp_server(directory / "mail"))
        self.settings = server.build_local_settings(database_url, smtp_url, [self.sealing_key], self.token_secret)
        self.settings["RETRY_DELAYS"] = "1,2,3,4"

    @property
    def api_url(self):
        return next(instance.api_url for instance in reversed(self.servers) if instance.process.poll() is None)

    def spawn_server(self, **overrides):
        """Starts a server without waiting for it to be healthy. `overrides` replaces settings, and None unsets one."""
        addresses = {name: f"{ports.HOST}:{ports.find_free_port()}" for name in ("LISTEN", "METRICS_LISTEN")}
        log = self.directory / f"server-{len(self.servers)}.log"
        command = processes.start_process(
            [server.BINARY], env=_remove_unset(self.settings | addresses | overrides), log=log
        )
        process = self._exit_stack.enter_context(command)
        # Kill the server at teardown, because a graceful shutdown would wait for unresponsive receivers.
        self._exit_stack.callback(process.kill)
        self.servers.append(
            server.Server(
                process, f"http://{addresses['LISTEN']}", f"http://{addresses['METRICS_LISTEN']}/metrics", log
            )
        )
        return self.servers[-1]

    def start_server(self, **overrides):
        instance = self.spawn_server(**overrides)
        wait_until("the server", instance.is_healthy)
        return instance

    def get_startup_error(self, **overrides):
        """Asserts that a server with `overrides` exits with status 1 and logs no secret. Returns its only log line."""
        instance = self.spawn_server(**overrides)
        assert instance.process.wait(60) == 1
        [line] = instance.log.read_text().splitlines()
        for secret in (self.sealing_key, self.token_secret, urlsplit(self.database_url).password):
            assert secret not in line
        return line

    def connect(self):
        """Returns a new connection to the database, with autocommit off."""
        return psycopg.connect(self.database_url)

    def execute_sql(self, statement, *parameters):
        with self.connect() as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def query_column(self, statement, *parameters):
        return [value for (value,) in self.execute_sql(statement, *parameters)]

    def create_role(self):
        """Creates a login role without privileges, and returns its name and connection URL."""
        name, owner = f"role_{secrets.token_hex(4)}", urlsplit(self.database_url)
        self.execute_sql(f"CREATE ROLE {name} LOGIN PASSWORD '{owner.password}'")
        return name, self.database_url.replace(f"//{owner.username}:", f"//{name}:")

    def publish_events(self, *bodies):
        """Publishes `bodies` in one transaction."""
        self.execute_sql("SELECT taskhook.publish(body) FROM unnest(%s::text[]) AS body", list(bodies))

    def create_project(self, **ids):
        return Project(self, **ids)

    def execute_cli(self, *arguments, **overrides):
        """Runs `taskhook` with only SEALING_KEYS, TOKEN_SECRET and `overrides` set, and returns the process result."""
        secrets = {name: self.settings[name] for name in ("SEALING_KEYS", "TOKEN_SECRET")}
        command = [server.BINARY.with_name("taskhook"), "--database-url", self.database_url, *arguments]
        return subprocess.run(
            command, env=_remove_unset(secrets | overrides), capture_output=True, text=True, timeout=400
        )

    def run_cli(self, *arguments, **overrides):
        """Runs `taskhook` with `arguments`, asserts that it succeeds, and returns its stdout."""
        result = self.execute_cli(*arguments, **overrides)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def get_cli_error(self, *arguments, **overrides):
        """Runs `taskhook` with `arguments`, asserts that it exits with status 1, and returns its stdout and stderr."""
        result = self.execute_cli(*arguments, **overrides)
        assert result.returncode == 1, result.stdout
        return result.stdout + result.stderr


class Project(tracker.Project):
    def create_webhook(self, url, **fields):
        return self.call_api("POST", "/webhooks", {"url": url, "events": ["*"], "secret": SECRET} | fields)["id"]

    def build_event(self, number, name="task.created", extra_fields=""):
        """Returns an event body that has `number` as a field. `extra_fields` is JSON text, inserted before the rest."""
        fields = {"event": name, "timestamp": "2026-05-27T10:00:00Z", "project_id": self.id, "number": number}
        return "{" + (extra_fields and f"{extra_fields}, ") + json.dumps(fields)[1:]

    def publish_events(self, *numbers):
        """Publishes one task.created event for each of `numbers`."""
        self.stack.publish_events(*map(self.build_event, numbers))

    def count_deliveries(self, webhook_id, status):
        return sum(delivery["status"] == status for delivery in self.list_deliveries(webhook_id))


def kill_server(server):
    server.process.kill()
    server.process.wait()


def stop_server(server):
    server.process.terminate()
    assert server.process.wait(60) == 0


def http_get(url, **headers):
    """Returns the status and body of a GET request to `url`, or `(None, "")` if the connection is refused."""
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
        try:
            connection.request("GET", address.path, headers=headers)
        except ConnectionRefusedError:
            return None, ""
        response = connection.getresponse()
        return response.status, response.read().decode()


def fetch_metrics(server):
    status, text = http_get(server.metrics_url)
    assert status == 200
    samples = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in samples}


def create_certificate(directory, name, address):
    """Writes a self-signed `<name>.pem` for the IP `address`, and `<name>.key`. Returns the certificate's path."""
    path = directory / f"{name}.pem"
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name}"
    extensions = f"-addext subjectAltName=IP:{address} -addext basicConstraints=critical,CA:FALSE"
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([*command.split(), *extensions.split(), *files], check=True, capture_output=True)
    return path


@contextmanager
def create_traversable_directory():
    """Yields a temporary directory with mode 0755. PostgreSQL may run as a user that cannot access `tmp_path`."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        yield Path(directory)


def _remove_unset(variables):
    return {name: value for name, value in variables.items() if value is not None}
