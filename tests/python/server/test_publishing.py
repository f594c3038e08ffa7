"""Checks `taskhook.publish` when it is called inside the publisher's transactions."""

import uuid

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

from local.progress import wait_until

PUBLISH_SQL = "SELECT taskhook.publish(%s)"


@pytest.fixture
def project(harness, server, receivers):
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"), ordered=True)
    return project


def test_rolled_back_events_are_not_delivered(harness, project, receivers):
    with harness.connect() as publisher:
        publisher.execute(PUBLISH_SQL, [project.build_event(1)])
        publisher.rollback()
        publisher.execute(PUBLISH_SQL, [project.build_event(2)])
        with publisher.transaction(force_rollback=True):
            publisher.execute(PUBLISH_SQL, [project.build_event(3)])
        publisher.execute(PUBLISH_SQL, [project.build_event(4)])
    assert receivers.wait_for_requests("hook", 2) == [2, 4]


def test_open_transaction_blocks_no_events_and_is_delivered_after_commit(harness, project, receivers):
    with harness.connect() as open_transaction:
        open_transaction.execute(PUBLISH_SQL, [project.build_event(1)])
        project.publish_events(2, 3)
        assert receivers.wait_for_requests("hook", 2) == [2, 3]
    project.publish_events(4)
    assert receivers.wait_for_requests("hook", 4) == [2, 3, 1, 4]


def test_commit_order_is_preserved_across_connections_and_servers(harness, project, receivers):
    harness.start_server()
    with harness.connect() as first, harness.connect() as second:
        for number in range(200):
            publisher = (first, second)[number % 2]
            publisher.execute(PUBLISH_SQL, [project.build_event(number)])
            publisher.commit()
    assert receivers.wait_for_requests("hook", 200) == list(range(200))


def test_concurrent_serializable_publishers_both_commit(harness, project, receivers):
    with harness.connect() as first, harness.connect() as second:
        for number, publisher in enumerate([first, second, first, second]):
            if number < 2:
                publisher.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
            publisher.execute(PUBLISH_SQL, [project.build_event(number)])
    assert sorted(receivers.wait_for_requests("hook", 4)) == [0, 1, 2, 3]


def test_idempotency_key_tenant_and_sequence_arguments_act_as_message_attributes(harness, project, receivers):
    other_project = harness.create_project()
    publish = "SELECT taskhook.publish(%s, %s, tenant_id => %s, sequence => %s)"
    for number, key in enumerate(["鍵", "鍵", "another"]):
        harness.execute_sql(publish, project.build_event(number), key, uuid.UUID(project.tenant_id), 2**52 + number)
    harness.execute_sql(publish, other_project.build_event(0), "k" * 5000, None, None)

    assert receivers.wait_for_requests("hook", 2) == [0, 2]
    assert receivers.exchanges["hook"][0].request.headers["X-Task-Sequence"] == str(2**52)
    [reason] = wait_until("the dead letter", lambda: harness.query_column("SELECT reason FROM taskhook.dead_letters"))
    assert "idempotency_key" in reason


def test_publisher_role_requires_usage_and_execute_and_gains_no_other_access(harness, project, receivers):
    role, url = harness.create_role()
    harness.execute_sql(f"GRANT USAGE ON SCHEMA taskhook TO {role}")
    with psycopg.connect(url, autocommit=True) as publisher:
        with pytest.raises(InsufficientPrivilege, match="function publish"):
            publisher.execute(PUBLISH_SQL, [project.build_event(1)])
        harness.execute_sql(f"GRANT EXECUTE ON FUNCTION taskhook.publish TO {role}")
        publisher.execute(PUBLISH_SQL, [project.build_event(2)])
        publisher.execute(PUBLISH_SQL, ["x" * 2_000_000])
    assert receivers.wait_for_requests("hook", 1) == [2]

    accessible_tables_query = """SELECT relname FROM pg_class WHERE relnamespace = 'taskhook'::regnamespace
                     AND relkind IN ('r', 'v') AND has_table_privilege(%s, oid, 'SELECT, INSERT, UPDATE, DELETE')"""
    assert harness.query_column(accessible_tables_query, role) == []
    security_definer_query = """SELECT proname FROM pg_proc WHERE pronamespace = 'taskhook'::regnamespace
                      AND prosecdef AND has_function_privilege(%s, oid, 'EXECUTE')"""
    assert harness.query_column(security_definer_query, role) == ["publish"]


def test_edge_case_json_is_delivered_in_order_and_readable_in_view(harness, project, receivers):
    other_project_id = uuid.uuid4()
    edge_cases = [
        r'"title": "a\u0000b"',
        r'"title": "\\u0000 \\\u0000"',
        r'"title": "\ud800 \uDFFF \ud83d\ude00"',
        '"title": "\'); -- 𠮷 \uffff"',
        '"size": 1e999999',
        f'"moved_from": {{"project_id": "{other_project_id}"}}',
        '"deep": ' + "[" * 100_000 + "]" * 100_000,
        f'"moved_from": {{"project_id": "{other_project_id}"}}, "deep": ' + "[" * 100_000 + "]" * 100_000,
    ]
    extra_fields_by_event = [fields for edge_case in edge_cases for fields in (edge_case, "")]
    bodies = [project.build_event(number, extra_fields=fields) for number, fields in enumerate(extra_fields_by_event)]
    bodies[-1] = bodies[-1].replace(project.id, project.id.upper()).replace("project_id", r"project\u005fid")
    bodies.append(project.build_event(len(bodies)))
    harness.publish_events(*bodies)

    assert receivers.wait_for_requests("hook", len(bodies)) == list(range(len(bodies)))
    assert [exchange.request.body.decode() for exchange in receivers.exchanges["hook"]] == bodies
    payloads = harness.query_column("SELECT payload::text FROM taskhook.webhook_deliveries")
    assert len(payloads) == len(bodies)
    assert set(bodies) - set(payloads) == {body for body in bodies if '"deep"' in body}
    assert harness.query_column(
        "SELECT count(*) FROM taskhook.webhook_deliveries WHERE json_typeof(payload) = 'string'"
    ) == [2]


def test_order_is_preserved_across_uuid_formats_of_project_id(harness, project, receivers):
    escaped = "".join(f"\\u{ord(character):04X}" for character in f"{{{project.id}}}")
    id_formats = [f"{{{project.id}}}", f"urn:uuid:{project.id}", project.id.replace("-", "").upper(), escaped]
    bodies = [project.build_event(number) for number in range(30)]
    for extra_fields in ("", '"deep": ' + "[" * 100_000 + "]" * 100_000):
        for formatted_id in id_formats:
            bodies.append(project.build_event(len(bodies), extra_fields=extra_fields).replace(project.id, formatted_id))
    harness.publish_events(*bodies)
    assert receivers.wait_for_requests("hook", len(bodies)) == list(range(len(bodies)))


def test_invalid_body_is_dead_lettered_without_aborting_transaction(harness, project, receivers):
    expected_reasons = {
        "": "JSON",
        "not JSON": "JSON",
        "[" * 200_000: "JSON",
        '"a string"': "object",
        project.build_event(0)[:-1]: "JSON",
        project.build_event(0).replace(project.id, "PRJ-7"): "project_id",
        project.build_event(0).replace(f'"{project.id}"', "{}"): "project_id",
        project.build_event(0, "task.invented"): "task.invented",
        project.build_event(0, extra_fields=f'"title": "{"x" * 300_000}"'): "256 KiB",
        project.build_event(0, extra_fields=f'"title": "{"x" * 2_000_000}"'): "256 KiB",
    }
    harness.publish_events(project.build_event(1), *expected_reasons, None, project.build_event(2))

    assert receivers.wait_for_requests("hook", 2) == [1, 2]
    wait_until(
        "the dead letters",
        lambda: harness.query_column("SELECT count(*) FROM taskhook.dead_letters") == [len(expected_reasons) + 1],
    )
    reasons = dict(harness.execute_sql("SELECT body, reason FROM taskhook.dead_letters"))
    for body, expected_reason in expected_reasons.items():
        assert expected_reason in reasons[body], body[:100]
