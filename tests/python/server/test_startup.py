"""Checks the server's startup: settings validation, database errors and migrations."""

import socket

from harness import http_get, stop_server

from local import ROOT, ports
from local.progress import wait_until

REQUIRED_SETTINGS = [
    "DATABASE_URL",
    "SEALING_KEYS",
    "TOKEN_SECRET",
    "SMTP_URL",
    "APP_URL",
    "MAIL_FROM",
    "OPERATOR_EMAIL",
]
# `hush` represents a secret, and must not appear in any error message.
INVALID_SETTINGS = [
    ("DATABASE_URL", "mysql://me:hush@127.0.0.1/tracker"),
    ("DATABASE_URL", "postgres://me:hush@127.0.0.1:port/tracker"),
    ("DATABASE_POOL_SIZE", "0"),
    ("SEALING_KEYS", "hush"),
    ("SEALING_KEYS", f"{'k' * 32},hush"),
    ("SEALING_KEYS", ","),
    ("TOKEN_SECRET", "hush"),
    ("NEXT_TOKEN_SECRET", "hush"),
    ("SMTP_URL", "hush"),
    ("SMTP_URL", "http://me:hush@127.0.0.1"),
    ("APP_URL", "hush.example.com"),
    ("APP_URL", "https://tasks.example.com/hush"),
    ("PUBLIC_API_URL", "hush.example.com"),
    ("JWKS_URL", "http://127.0.0.1/hush"),
    ("MAIL_FROM", "hush"),
    ("OPERATOR_EMAIL", "Hush <hush@example.com>"),
    ("LISTEN", "hush"),
    ("METRICS_LISTEN", "9464"),
    ("ALLOWED_NETWORKS", "everything"),
    ("DEFAULT_LOCALE", "hush"),
    ("RETRY_DELAYS", "1,2,3"),
    ("RETRY_DELAYS", "1,2,3,hush"),
    ("REQUEST_TIMEOUT", "31"),
    ("REQUEST_TIMEOUT", "1,2"),
    ("RETENTION_DAYS", "0"),
    ("EVENT_LOG_DAYS", "-1"),
]


def test_missing_setting_is_reported_by_name(harness):
    for name in REQUIRED_SETTINGS:
        for value in (None, " "):
            assert f"{name} is not set" in harness.get_startup_error(**{name: value})


def test_invalid_setting_is_reported_by_name_without_its_value(harness):
    lines = {(name, value): harness.get_startup_error(**{name: value}) for name, value in INVALID_SETTINGS}
    assert {case: line for case, line in lines.items() if f" {case[0]} " not in line or "hush" in line} == {}


def test_trailing_newline_in_settings_is_ignored(harness, receivers):
    harness.start_server(**{name: f"{value}\r\n" for name, value in harness.settings.items()})
    harness.create_project().create_webhook(receivers.configure_endpoint("hook"))
    stop_server(harness.servers[0])
    harness.start_server()


def test_token_signed_with_current_or_next_secret_is_accepted(harness):
    harness.start_server(NEXT_TOKEN_SECRET="n" * 32)

    def get_status(secret):
        harness.token_secret = secret
        return http_get(
            f"{harness.api_url}/webhooks", Authorization=f"Bearer {harness.create_project().create_token()}"
        )[0]

    assert [get_status(secret) for secret in (harness.token_secret, "n" * 32, "x" * 32)] == [200, 200, 401]


def test_port_in_use_is_reported_with_setting_name(harness):
    with socket.create_server((ports.HOST, 0)) as listener:
        for name in ("LISTEN", "METRICS_LISTEN"):
            assert f"which is {name}" in harness.get_startup_error(
                **{name: f"{ports.HOST}:{listener.getsockname()[1]}"}
            )


def test_permanent_database_error_fails_startup_without_retry(cluster, harness):
    assert "password" in harness.get_startup_error(DATABASE_URL=harness.database_url.replace(cluster.password, "wrong"))
    assert "does not exist" in harness.get_startup_error(DATABASE_URL=harness.database_url + "_not")
    assert "permission denied" in harness.get_startup_error(DATABASE_URL=harness.create_role()[1])
    assert "UTF8" in harness.get_startup_error(
        DATABASE_URL=cluster.create_database("TEMPLATE template0 ENCODING LATIN1")
    )


def test_wrong_sealing_key_fails_startup(harness, server, receivers):
    harness.create_project().create_webhook(receivers.configure_endpoint("hook"))
    line = harness.get_startup_error(SEALING_KEYS="hush" * 8)
    assert "SEALING_KEYS" in line
    assert "hush" not in line


def test_newer_schema_version_is_rejected_by_server_and_cli(harness, server):
    harness.execute_sql("INSERT INTO taskhook.migrations (version) SELECT max(version) + 1 FROM taskhook.migrations")
    assert "a later release" in harness.get_startup_error()
    assert "a later release" in harness.get_cli_error("webhooks")


def test_concurrently_starting_servers_apply_each_migration_once(harness):
    with harness.connect() as connection:
        # The uncommitted CREATE SCHEMA blocks every server's migration, regardless of when the server starts.
        connection.execute("CREATE SCHEMA taskhook")
        servers = [harness.spawn_server() for _ in range(3)]
        blocked_count_query = (
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        )
        wait_until("all three servers to block on a lock", lambda: harness.query_column(blocked_count_query) == [3])
        connection.rollback()
    for server in servers:
        wait_until("the server", server.is_healthy)
    migration_count = len(list((ROOT / "shared/postgres/migrations").iterdir()))
    assert harness.query_column("SELECT count(*) FROM taskhook.migrations") == [migration_count]


def test_server_role_requires_only_schema_ownership(harness, receivers):
    role, url = harness.create_role()
    harness.execute_sql(f"CREATE SCHEMA taskhook AUTHORIZATION {role}")
    harness.start_server(DATABASE_URL=url)
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"))
    project.publish_events(1)
    assert receivers.wait_for_requests("hook", 1) == [1]
