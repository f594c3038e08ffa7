"""Checks that deletions and erasures apply to dead letters, and that a redrive preserves the event id."""

import json
import uuid

from harness import stop_server

from local.progress import wait_until


def list_dead_letter_bodies(harness):
    return harness.query_column("SELECT body FROM taskhook.dead_letters ORDER BY id")


def publish_dead_letter(harness, project, text, tenant_id=None):
    """Publishes an event of an unknown type that contains `text`, and returns its body once it is dead-lettered.

    `json.dumps` escapes non-ASCII characters, so the body may not contain `text` verbatim.
    """
    body = project.build_event(1, "task.invented", f'"note": {json.dumps(text)}')
    harness.execute_sql("SELECT taskhook.publish(%s, tenant_id => %s::uuid)", body, tenant_id)
    wait_until("the dead letter", lambda: body in list_dead_letter_bodies(harness))
    return body


def test_redact_deletes_matching_dead_letters_in_scope(harness, server, receivers):
    project, other_project = harness.create_project(), harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"))
    project_without_webhook = harness.create_project()
    publish_dead_letter(harness, project, "山田 Taro")
    publish_dead_letter(harness, project_without_webhook, "山田 TARO", project.tenant_id)
    expected = [
        publish_dead_letter(harness, project, "somebody else"),
        publish_dead_letter(harness, other_project, f"山田 Taro of {project.id}"),
    ]
    assert "events: 3 found" in harness.run_cli("dead-letters", "--containing", "山田 taro")

    redact_arguments = ["redact", "--tenant", project.tenant_id, "--containing", "山田 taro"]
    assert "Would erase 2 dead letters" in harness.run_cli(*redact_arguments)
    assert len(list_dead_letter_bodies(harness)) == 4
    harness.execute_sql("UPDATE taskhook.dead_letters SET hidden_until = now() + interval '1 hour'")
    assert "Erased 2 dead letters" in harness.run_cli(*redact_arguments, "--yes")
    assert list_dead_letter_bodies(harness) == expected


def test_project_or_tenant_deletion_deletes_its_dead_letters(harness, server):
    project = harness.create_project()
    deleted_tenant_project = harness.create_project()
    other_project = harness.create_project()
    harness.execute_sql("""
        INSERT INTO taskhook.dead_letters (queue, group_id, attributes, reason, body)
        SELECT 'events', '', '{}', '', 'filler' FROM generate_series(1, 600)
    """)
    publish_dead_letter(harness, project, "private")
    publish_dead_letter(harness, deleted_tenant_project, "private", deleted_tenant_project.tenant_id)
    retained_body = publish_dead_letter(harness, other_project, f"mentions {project.id}", other_project.tenant_id)
    deletion = {
        "event": "tenant.deleted",
        "timestamp": "2026-01-01T00:00:00Z",
        "tenant_id": deleted_tenant_project.tenant_id,
    }
    harness.publish_events(project.build_event(0, "project.deleted"), json.dumps(deletion))
    wait_until("the deletion", lambda: list_dead_letter_bodies(harness) == ["filler"] * 600 + [retained_body])


def test_event_erasure_deletes_its_dead_lettered_message_and_jobs(harness, server, receivers):
    project = harness.create_project()
    webhook_id = project.create_webhook(receivers.configure_endpoint("hook"))
    harness.execute_sql("""
        CREATE FUNCTION public.copy_message() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO taskhook.dead_letters (queue, group_id, attributes, reason, body)
            VALUES (NEW.queue, NEW.group_id, NEW.attributes, '', NEW.body);
            RETURN NULL;
        END $$;
        CREATE TRIGGER copy_message AFTER INSERT ON taskhook.messages
        FOR EACH ROW EXECUTE FUNCTION public.copy_message();
    """)
    harness.publish_events(
        project.build_event(1, extra_fields='"note": "private"'), project.build_event(2, extra_fields='"note": "kept"')
    )
    wait_until("both deliveries", lambda: project.count_deliveries(webhook_id, "succeeded") == 2)

    def count_dead_letters():
        return [sum(text in body for body in list_dead_letter_bodies(harness)) for text in ("private", "kept")]

    assert count_dead_letters() == [2, 2]
    [entry] = project.call_api("GET", "/events?q=private")["items"]
    project.call_api("DELETE", f"/events/{entry['id']}")
    assert count_dead_letters() == [0, 2]


def test_redrive_preserves_id_of_event_above_max_receive_count(harness, server, receivers):
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"))
    stop_server(server)
    [message_id] = harness.query_column("SELECT taskhook.publish(%s)", project.build_event(1))
    harness.execute_sql("UPDATE taskhook.messages SET receives = 1000")
    harness.start_server()
    wait_until("the dead letter", lambda: list_dead_letter_bodies(harness))
    assert "events: 1 redriven" in harness.run_cli("dead-letters", "redrive", "--all")
    receivers.wait_for_requests("hook", 1)
    expected_id = uuid.uuid5(uuid.UUID(project.id), f"message:{message_id}")
    assert receivers.exchanges["hook"][0].request.headers["webhook-id"] == str(expected_id)


def test_dead_letter_expires_after_max_of_14_days_and_retention_period(harness, server):
    stop_server(server)
    harness.execute_sql("""
        INSERT INTO taskhook.dead_letters (created_at, queue, group_id, attributes, reason, body)
        SELECT now() - days * interval '1 day', 'events', '', '{}', '', days FROM unnest('{13, 29, 31}'::int[]) AS days
    """)
    for retention_days, expected in [("30", ["13", "29"]), ("7", ["13"])]:
        server = harness.start_server(RETENTION_DAYS=retention_days)
        wait_until("the expiry", lambda expected=expected: list_dead_letter_bodies(harness) == expected)
        stop_server(server)
