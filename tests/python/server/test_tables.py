"""Checks the documented views and tables that the publisher and the operator may read, and their retention."""

import json
import uuid
from datetime import datetime
from urllib.request import Request, urlopen

import psycopg
from harness import SECRET, stop_server

from local.progress import wait_until

TIMESTAMP_TYPE = "timestamp with time zone"


def test_views_have_specified_columns_and_types(harness, server):
    def get_columns(view):
        return harness.execute_sql(
            """SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
               WHERE attrelid = %s::regclass ORDER BY attnum""",
            f"taskhook.{view}",
        )

    assert get_columns("webhooks") == [
        ("id", "uuid"),
        ("project_id", "uuid"),
        ("url", "character varying(2048)"),
        ("secret", "character varying"),
        ("events", "character varying[]"),
        ("is_active", "boolean"),
        ("created_by", "uuid"),
        ("created_at", TIMESTAMP_TYPE),
    ]
    assert get_columns("webhook_deliveries") == [
        ("id", "uuid"),
        ("webhook_id", "uuid"),
        ("event", "character varying"),
        ("payload", "json"),
        ("status_code", "integer"),
        ("attempt", "smallint"),
        ("delivered_at", TIMESTAMP_TYPE),
        ("created_at", TIMESTAMP_TYPE),
    ]


def test_views_match_api_responses_for_role_with_only_view_privileges(harness, server, receivers):
    project = harness.create_project()
    url = receivers.configure_endpoint("hook", body=b"a NUL \0 and no UTF-8 \xff")
    webhook_id = project.create_webhook(url, events=["task.*", "sprint.started"], description="'\"\\u0000 請求")
    bodies = [project.build_event(1), project.build_event(2, extra_fields=f'"title": "{"長" * 50_000}"')]
    harness.publish_events(*bodies)
    wait_until("both successes", lambda: project.count_deliveries(webhook_id, "succeeded") == 2)
    project.call_api("POST", f"/webhooks/{webhook_id}/toggle", {"is_active": False})

    role, url = harness.create_role()
    harness.execute_sql(f"GRANT USAGE ON SCHEMA taskhook TO {role}")
    harness.execute_sql(f"GRANT SELECT ON taskhook.webhooks, taskhook.webhook_deliveries TO {role}")
    with psycopg.connect(url, row_factory=psycopg.rows.dict_row) as reader:
        [webhook_row] = reader.execute("SELECT * FROM taskhook.webhooks").fetchall()
        delivery_rows = reader.execute("SELECT * FROM taskhook.webhook_deliveries ORDER BY id DESC").fetchall()
    assert_row_matches_response(
        webhook_row, project.call_api("GET", f"/webhooks/{webhook_id}") | {"url": "********", "secret": "********"}
    )
    for row, delivery in zip(delivery_rows, project.list_deliveries(webhook_id), strict=True):
        assert_row_matches_response(row, delivery)

    project.call_api("DELETE", f"/webhooks/{webhook_id}")
    assert (
        harness.execute_sql("SELECT id FROM taskhook.webhooks UNION SELECT id FROM taskhook.webhook_deliveries") == []
    )


def test_tenant_scoped_webhook_has_null_project_id(harness, server, receivers):
    token = harness.run_cli("token", "--scope", "tenant", "--tenant", harness.create_project().tenant_id).strip()
    fields = json.dumps({"url": receivers.configure_endpoint("hook"), "events": ["*"]}).encode()
    urlopen(Request(f"{server.api_url}/webhooks", fields, {"Authorization": f"Bearer {token}"})).close()
    assert harness.execute_sql("SELECT project_id, events FROM taskhook.webhooks") == [(None, ["*"])]


def test_redacted_payload_is_removed_from_view(harness, server, receivers):
    project = harness.create_project()
    webhook_id = project.create_webhook(receivers.configure_endpoint("hook"))
    harness.publish_events(project.build_event(1, extra_fields='"title": "Ask somebody"'))
    wait_until("the success", lambda: project.count_deliveries(webhook_id, "succeeded"))
    harness.run_cli("redact", "--tenant", project.tenant_id, "--containing", "somebody", "--yes")

    [payload] = harness.query_column("SELECT payload FROM taskhook.webhook_deliveries")
    assert "somebody" not in json.dumps(payload)
    assert payload == project.list_deliveries(webhook_id)[0]["payload"]


def test_database_contains_no_plaintext_secrets(harness, server, receivers):
    project = harness.create_project()
    webhook_id = project.create_webhook(receivers.configure_endpoint("hidden-path"))
    project.publish_events(1)
    wait_until("the success", lambda: project.count_deliveries(webhook_id, "succeeded"))

    tables = harness.query_column("SELECT tablename FROM pg_tables WHERE schemaname = 'taskhook'")
    database_contents = str([harness.execute_sql(f"SELECT * FROM taskhook.{table}") for table in tables])
    assert webhook_id in database_contents
    for secret in (harness.sealing_key, harness.token_secret, harness.settings["SMTP_URL"], SECRET, "hidden-path"):
        assert secret not in database_contents


def test_publisher_consumes_notices_with_select_and_delete_privileges(harness, server, receivers):
    project = harness.create_project()
    webhook_id = project.create_webhook(receivers.configure_endpoint("hook"))
    project.call_api("POST", f"/webhooks/{webhook_id}/toggle", {"is_active": False})
    role, url = harness.create_role()
    harness.execute_sql(f"GRANT USAGE ON SCHEMA taskhook TO {role}; GRANT SELECT, DELETE ON taskhook.notices TO {role}")

    with psycopg.connect(url, autocommit=True) as publisher:
        consume_sql = "DELETE FROM taskhook.notices RETURNING id, body"
        [(_, notice)] = wait_until("the notice", lambda: publisher.execute(consume_sql).fetchall())
    assert (notice["notice"], notice["webhook_id"], notice["reason"]) == ("webhook.deactivated", webhook_id, "manual")


def test_expired_rows_are_deleted_in_batches_of_1000(harness, server):
    stop_server(server)
    harness.execute_sql("""
        INSERT INTO taskhook.items (pk, sk, version, revision, doc, expires)
        SELECT 'expiring', n, 1, 1, '', extract(epoch FROM now()) + CASE WHEN n = 0 THEN 3600 ELSE -1 END
        FROM generate_series(0, 3500) AS n;
        INSERT INTO taskhook.dead_letters (created_at, queue, group_id, attributes, reason, body)
        SELECT now() - days * interval '1 day', 'events', '', '{}', '', days FROM unnest('{13, 15}'::int[]) AS days;
        INSERT INTO taskhook.notices (created_at, body) SELECT created_at, body::json FROM taskhook.dead_letters;

        CREATE TABLE public.deletions (transaction xid8);
        CREATE FUNCTION record_deletion() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO public.deletions VALUES (pg_current_xact_id()); RETURN NULL; END';
        CREATE TRIGGER record_deletion AFTER DELETE ON taskhook.items
        FOR EACH ROW WHEN (OLD.pk = 'expiring') EXECUTE FUNCTION record_deletion();
    """)
    harness.start_server(RETENTION_DAYS="14")

    wait_until(
        "the expired items to be deleted",
        lambda: harness.query_column("SELECT sk FROM taskhook.items WHERE pk = 'expiring'") == ["0"],
    )
    assert harness.query_column("SELECT count(*) FROM public.deletions GROUP BY transaction ORDER BY 1") == [
        500,
        1000,
        1000,
        1000,
    ]
    assert harness.query_column("SELECT body FROM taskhook.dead_letters") == ["13"]
    assert harness.query_column("SELECT body FROM taskhook.notices") == [13]


def assert_row_matches_response(row, response):
    for name, value in row.items():
        parse = {uuid.UUID: uuid.UUID, datetime: datetime.fromisoformat}.get(type(value), lambda unparsed: unparsed)
        assert value == parse(response[name]), name
