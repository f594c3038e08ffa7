"""Checks the server's behaviour when the database stalls, is read-only, or rejects writes."""

import time
from contextlib import closing

import pytest
from database_proxy import DatabaseProxy
from harness import http_get, stop_server

from local.progress import wait_until

# Simulates a full disk. Writes to the PROBE partition still succeed, as small writes may on a full disk.
REJECT_WRITES_SQL = """
    CREATE FUNCTION raise_disk_full() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
    CREATE TRIGGER disk_full BEFORE INSERT OR UPDATE ON taskhook.items
    FOR EACH ROW WHEN (NEW.pk <> 'PROBE') EXECUTE FUNCTION raise_disk_full()"""
ACCEPT_WRITES_SQL = "DROP TRIGGER disk_full ON taskhook.items"


@pytest.fixture
def proxy(harness):
    with closing(DatabaseProxy(harness.database_url)) as proxy:
        yield proxy


def wait_for_health_status(server, expected):
    wait_until(f"status {expected} from /healthz", lambda: http_get(f"{server.api_url}/healthz")[0] == expected, 40)


def test_stalled_connections_fail_health_check_and_are_replaced(harness, proxy, receivers):
    server, project = harness.start_server(DATABASE_URL=proxy.url), harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"))
    proxy.is_stalling = True
    wait_for_health_status(server, 503)
    proxy.is_stalling = False
    project.publish_events(1)
    assert receivers.wait_for_requests("hook", 1, timeout_seconds=40) == [1]
    wait_for_health_status(server, 200)


def test_shutdown_completes_within_timeout_while_database_stalls(harness, proxy, receivers):
    server, project = harness.start_server(DATABASE_URL=proxy.url, REQUEST_TIMEOUT="2"), harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook", delay_seconds=1))
    project.publish_events(1)
    receivers.wait_for_requests("hook", 1)
    proxy.is_stalling = True
    signal_time = time.monotonic()
    stop_server(server)
    assert time.monotonic() - signal_time < 2 + 10


def test_read_only_connections_are_discarded(harness, receivers):
    server = harness.start_server(DATABASE_URL=f"{harness.database_url}?target_session_attrs=any")
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"))
    with harness.connect() as admin:
        admin.autocommit = True
        # The new default applies only to new sessions, so the existing ones are terminated.
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = on")
        admin.execute("""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                         WHERE datname = current_database() AND pid <> pg_backend_pid()""")
        wait_until("a rejected write", lambda: "read-only transaction" in server.log.read_text())
        wait_for_health_status(server, 503)
        admin.execute(f"ALTER DATABASE {admin.info.dbname} RESET default_transaction_read_only")
    project.publish_events(1)
    assert receivers.wait_for_requests("hook", 1, timeout_seconds=40) == [1]


def test_missing_privilege_fails_health_check_of_idle_server(harness):
    role, url = harness.create_role()
    harness.execute_sql(f"CREATE SCHEMA taskhook AUTHORIZATION {role}")
    server = harness.start_server(DATABASE_URL=url)
    for table in ("items", "messages"):
        harness.execute_sql(f"REVOKE INSERT ON taskhook.{table} FROM {role}")
        wait_for_health_status(server, 503)
        harness.execute_sql(f"GRANT INSERT ON taskhook.{table} TO {role}")
        wait_for_health_status(server, 200)


def test_full_disk_does_not_increment_receive_count_or_duplicate_deliveries(harness, server, receivers):
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("plain", delay_seconds=2))
    project.create_webhook(receivers.configure_endpoint("ordered", delay_seconds=2), ordered=True)
    project.publish_events(1)
    receivers.wait_for_requests("plain", 1)
    receivers.wait_for_requests("ordered", 1)
    harness.execute_sql(REJECT_WRITES_SQL)
    with harness.connect() as connection:
        connection.execute("SELECT taskhook.publish(%s)", [project.build_event(2)])
        # With 26 receives, the message has one receive left before it is dead-lettered.
        connection.execute("UPDATE taskhook.messages SET receives = 26 WHERE queue = 'events'")

    wait_for_health_status(server, 503)
    # The dispatcher retries a write for about 65 s, and then releases its job.
    is_released_query = """SELECT bool_or(receives = 0) FROM taskhook.messages
                     WHERE queue = 'deliveries' AND strpos(body, '"number": 1') > 0"""
    wait_until(
        "the job to be released with no receive counted", lambda: harness.query_column(is_released_query) == [True], 120
    )
    # Delay the job until event 2 has marked the receiver slow, so that its delivery goes through the webhook queue.
    harness.execute_sql("""UPDATE taskhook.messages SET hidden_until = now() + interval '10 seconds'
                           WHERE queue = 'deliveries' AND receives = 0""")
    harness.execute_sql(ACCEPT_WRITES_SQL)

    delivered_count_query = "SELECT count(delivered_at) FROM taskhook.webhook_deliveries"
    wait_until("4 recorded successes", lambda: harness.query_column(delivered_count_query) == [4], 120)
    assert (receivers.get_event_numbers("plain"), receivers.get_event_numbers("ordered")) == ([1, 2], [1, 2])
    assert harness.query_column("SELECT reason FROM taskhook.dead_letters") == []


def test_poison_message_is_dead_lettered(harness, server):
    harness.execute_sql(
        "INSERT INTO taskhook.messages (queue, group_id, receives, body) VALUES ('deliveries', '', 26, 'no job')"
    )
    is_delayed_query = "SELECT receives = 27 AND hidden_until > now() + interval '2 minutes' FROM taskhook.messages"
    wait_until("the last receive to be counted", lambda: harness.query_column(is_delayed_query) == [True])
    harness.execute_sql("UPDATE taskhook.messages SET hidden_until = now()")
    assert wait_until("the dead letter", lambda: harness.query_column("SELECT body FROM taskhook.dead_letters")) == [
        "no job"
    ]
