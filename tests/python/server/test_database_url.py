"""Checks the DATABASE_URL options of the server and the CLI, and compatibility with connection poolers."""

import os
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import create_traversable_directory

from local import ports, postgres, processes, system_packages
from local.progress import wait_until

PGBOUNCER = Path("/usr/sbin/pgbouncer")
NEW_KEY_OPTIONS = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"


class TlsCluster:
    """Creates certificates in the cluster's directory, and makes PostgreSQL present them."""

    def __init__(self, cluster, harness):
        self.cluster, self.harness, self.directory = cluster, harness, cluster.directory
        self.hba_path = self.directory / "postgres/data/pg_hba.conf"

    def create_certificate(self, name, common_name=None, issuer=None, ip_address=None):
        """Writes `<name>.pem` and `<name>.key`, and returns the certificate's path.

        Without `issuer`, the certificate is a self-signed CA. With `issuer`, its only extension is the subjectAltName
        for `ip_address`, if that is given.
        """
        request = f"req {NEW_KEY_OPTIONS} -subj /CN={common_name or name} -keyout {name}.key"
        request += f" -addext subjectAltName=IP:{ip_address}" if ip_address else ""
        signing = f"x509 -req -in {name}.csr -copy_extensions copy -CA {issuer}.pem -CAkey {issuer}.key -out {name}.pem"
        for command in [f"{request} -out {name}.csr", signing] if issuer else [f"{request} -x509 -out {name}.pem"]:
            subprocess.run(["openssl", *command.split()], cwd=self.directory, check=True, capture_output=True)
        return self.directory / f"{name}.pem"

    def serve_certificate(self, path, **settings):
        key_path = path.with_suffix(".key")
        shutil.chown(key_path, self.hba_path.stat().st_uid)
        settings |= {"ssl": "on", "ssl_cert_file": path, "ssl_key_file": key_path}
        self.restart_with_settings(*(f"SET {name} = '{value}'" for name, value in settings.items()))

    def restart_with_settings(self, *changes):
        postgres.execute_sql(self.harness.database_url, "".join(f"ALTER SYSTEM {change};" for change in changes))
        self.cluster.stop()
        self.cluster.start()

    def get_connection_error(self, query, **variables):
        """Runs the CLI with `query` appended to the database URL, and returns its stderr, or "" if it succeeds."""
        base_url = self.harness.database_url
        self.harness.database_url += f"?{query}"
        try:
            result = self.harness.execute_cli("webhooks", **variables)
        finally:
            self.harness.database_url = base_url
        return result.stderr if result.returncode else ""


@pytest.fixture
def tls(cluster, harness, server):
    tls = TlsCluster(cluster, harness)
    original_hba = tls.hba_path.read_text()
    yield tls
    tls.hba_path.write_text(original_hba)
    cluster.stop()
    cluster.start()
    tls.restart_with_settings("RESET ALL")


def test_requested_tls_never_falls_back_to_plaintext(harness):
    assert "sslmode=disable" in harness.get_startup_error(DATABASE_URL=f"{harness.database_url}?sslrootcert=system")
    assert "sslmode=disable" in harness.get_startup_error(PGSSLMODE="verify-full")


def test_self_signed_certificate_is_trusted_only_as_sslrootcert(harness, tls):
    trusted, untrusted = (tls.create_certificate(name, ip_address=ports.HOST) for name in ("trusted", "untrusted"))
    tls.serve_certificate(trusted)
    for query in ("", "sslmode=disable", "sslmode=prefer", "sslmode=no-verify", f"sslrootcert={trusted}"):
        assert tls.get_connection_error(query) == "", query
    for query in ("sslmode=require", "sslrootcert=system", f"sslmode=verify-ca&sslrootcert={untrusted}"):
        assert "set sslrootcert" in tls.get_connection_error(query), query
    assert tls.get_connection_error("sslmode=require", PGSSLROOTCERT=trusted) == ""

    harness.start_server(DATABASE_URL=f"{harness.database_url}?sslmode=verify-full&sslrootcert={trusted}")
    is_encrypted_query = """SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                      WHERE application_name LIKE 'taskhook-server%'"""
    assert harness.query_column(is_encrypted_query) == [True]


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
def test_verify_ca_skips_only_host_name_verification(tls, protocol):
    authority = tls.create_certificate("authority")
    unrelated_authority = tls.create_certificate("unrelated_authority", common_name="authority")
    for names, is_name_valid in [
        ({"ip_address": ports.HOST}, True),
        ({"ip_address": "127.0.0.2", "common_name": ports.HOST}, False),
        # With no extension, OpenSSL 3.0 writes X.509 version 1.
        ({"common_name": ports.HOST}, True),
        ({"common_name": "another-host"}, False),
    ]:
        certificate = tls.create_certificate("database", issuer="authority", **names)
        tls.serve_certificate(certificate, ssl_max_protocol_version=protocol)
        assert tls.get_connection_error(f"sslmode=verify-ca&sslrootcert={authority}") == ""
        assert "set sslrootcert" in tls.get_connection_error(f"sslmode=verify-ca&sslrootcert={unrelated_authority}")
        error = tls.get_connection_error(f"sslmode=verify-full&sslrootcert={authority}")
        assert error == "" if is_name_valid else "sslmode=verify-ca" in error


def test_client_certificate_is_presented(tls):
    authority = tls.create_certificate("authority", ip_address=ports.HOST)
    client = tls.create_certificate("client", common_name="taskhook", issuer="authority")
    tls.hba_path.write_text("hostssl all all 127.0.0.1/32 cert\n")
    tls.serve_certificate(authority, ssl_ca_file=authority)
    query = f"sslrootcert={authority}"
    assert tls.get_connection_error(f"{query}&sslcert={client}&sslkey={client.with_suffix('.key')}") == ""
    assert "set sslcert and sslkey" in tls.get_connection_error(query)
    assert "sslkey is not the key" in tls.get_connection_error(
        f"{query}&sslcert={client}&sslkey={authority.with_suffix('.key')}"
    )


def test_unresponsive_host_is_skipped(harness):
    with socket.create_server((ports.HOST, 0)) as unresponsive_listener:
        url = harness.database_url.replace("@", f"@{ports.HOST}:{unresponsive_listener.getsockname()[1]},")
        harness.start_server(DATABASE_URL=f"{url}?connect_timeout=2")


def test_server_supports_transaction_pooler_and_leaves_no_session_state(harness, receivers):
    if not PGBOUNCER.exists():
        system_packages.install_packages(["pgbouncer"], "a test connects through a pooler")
    direct_url, port = urlsplit(harness.database_url), ports.find_free_port()
    pooled_url = harness.database_url.replace(f":{direct_url.port}/", f":{port}/")
    with create_traversable_directory() as directory:
        (directory / "users.txt").write_text(f'"{direct_url.username}" "{direct_url.password}"\n')
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={ports.HOST} port={direct_url.port}\n"
            f"[pgbouncer]\nlisten_addr = {ports.HOST}\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = plain\nauth_file = users.txt\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        options = {"log": directory / "log", "cwd": directory, "user": "nobody" if os.geteuid() == 0 else None}
        with processes.start_process([PGBOUNCER, "pgbouncer.ini"], **options) as pooler:
            harness.start_server(DATABASE_URL=pooled_url)
            assert_ordered_delivery(harness, receivers)
            session_state_query = """SELECT name FROM pg_settings WHERE source = 'session'
                                     AND name <> 'application_name' AND name <> 'client_encoding'
                                     UNION ALL SELECT name FROM pg_prepared_statements"""
            assert postgres.execute_sql(pooled_url, session_state_query) == ""
            pooler.kill()


def test_database_pool_size_limits_connection_count(harness, receivers):
    harness.start_server(DATABASE_POOL_SIZE="1")
    assert_ordered_delivery(harness, receivers)
    connection_count_query = """SELECT count(*) FROM pg_stat_activity
                           WHERE datname = current_database() AND application_name LIKE 'taskhook-server%'"""
    wait_until("exactly 1 connection", lambda: harness.query_column(connection_count_query) == [1], 5)


def assert_ordered_delivery(harness, receivers):
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"), ordered=True)
    project.publish_events(*range(20))
    assert receivers.wait_for_requests("hook", 20) == list(range(20))
