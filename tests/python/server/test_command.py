"""Checks the CLI's behaviour that is specific to `--database-url`. The end-to-end tests cover the rest."""

import json
from urllib.parse import urlsplit

from harness import http_get, stop_server

from local.progress import wait_until


def test_cli_requires_each_secret_variable_only_for_commands_that_use_it(harness, server, receivers):
    project = harness.create_project()
    webhook_id = project.create_webhook(receivers.configure_endpoint("hook"))
    token_arguments = ["token", "--tenant", project.tenant_id, "--project", project.id]
    token = harness.run_cli(*token_arguments, SEALING_KEYS=None).strip()
    assert webhook_id in http_get(f"{server.api_url}/webhooks", Authorization=f"Bearer {token}")[1]
    assert "TOKEN_SECRET" in harness.get_cli_error(*token_arguments, TOKEN_SECRET=None)

    pause_arguments = ["pause", "--project", project.id]
    assert "SEALING_KEYS" in harness.get_cli_error(*pause_arguments, SEALING_KEYS=None)
    assert "key" in harness.get_cli_error(*pause_arguments, SEALING_KEYS="x" * 32)
    assert harness.query_column("SELECT is_active FROM taskhook.webhooks") == [True]
    harness.run_cli(*pause_arguments, TOKEN_SECRET=None)
    assert harness.query_column("SELECT is_active FROM taskhook.webhooks") == [False]


def test_cli_uses_server_settings_for_tokens_and_links(harness):
    server, project = harness.start_server(JWT_ISSUER="the tracker"), harness.create_project()
    link = harness.run_cli("token", "--tenant", project.tenant_id, "--project", project.id, "--link").strip()
    page, token = link.split("#token=")
    assert http_get(page)[0] == 200
    statuses = [
        http_get(f"{server.api_url}/webhooks", Authorization=f"Bearer {bearer}")[0]
        for bearer in (token, project.create_token())
    ]
    assert statuses == [200, 401]


def test_cli_does_not_migrate_uninitialised_database(harness):
    assert "no taskhook-server" in harness.get_cli_error("webhooks")
    assert harness.query_column("SELECT to_regnamespace('taskhook')") == [None]


def test_doctor_passes_on_healthy_server_and_reports_each_failed_check(harness, server, receivers):
    assert "12 of 12 arrived" in harness.run_cli("doctor", "--events", "12")

    harness.create_project().create_webhook(receivers.configure_endpoint("hook"))
    harness.publish_events("not JSON")
    wait_until("the dead letter", lambda: harness.execute_sql("SELECT 1 FROM taskhook.dead_letters"))
    stop_server(server)
    report = harness.get_cli_error("doctor", "--wait", "1", SEALING_KEYS="x" * 32)
    for expected_line in ("FAIL  Sealing key", "FAIL  Dead letters: 1 from events", "FAIL  Server"):
        assert expected_line in report


def test_redrive_delivers_dead_letter_after_event_type_is_registered(harness, server, receivers):
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"))
    body = project.build_event(1, "task.invented")
    harness.execute_sql("SELECT taskhook.publish(%s, 'key', sequence => 7)", body)
    dead_letter = json.loads(wait_until("the dead letter", lambda: harness.run_cli("dead-letters", "--json")))
    assert dead_letter["body"] == body
    assert "task.invented" in dead_letter["reason"]

    harness.publish_events(
        project.build_event(0, "event_type.updated", '"name": "task.invented", "description": {"en": "Invented"}')
    )
    wait_until("the new type", lambda: "task.invented" in str(project.call_api("GET", "/event-types")))
    assert "events: 1 redriven" in harness.run_cli("dead-letters", "redrive", "--all")
    assert receivers.wait_for_requests("hook", 1) == [1]
    assert receivers.exchanges["hook"][0].request.headers["X-Task-Sequence"] == "7"
    assert harness.execute_sql("SELECT body FROM taskhook.dead_letters") == []


def test_job_above_max_receive_count_is_dead_lettered_and_can_be_redriven(harness, receivers):
    server, project = harness.start_server(RETRY_DELAYS="8,8,8,8"), harness.create_project()
    webhook_id = project.create_webhook(receivers.configure_endpoint("hook", status=500))
    project.publish_events(1)
    wait_until("the first failure", lambda: project.count_deliveries(webhook_id, "pending"))
    stop_server(server)
    harness.execute_sql("UPDATE taskhook.messages SET receives = 1000")
    receivers.configure_endpoint("hook")
    harness.start_server()

    wait_until(
        "the dead letter", lambda: harness.execute_sql("SELECT 1 FROM taskhook.dead_letters WHERE queue <> 'events'")
    )
    assert project.count_deliveries(webhook_id, "succeeded") == 0
    assert "1 redriven" in harness.run_cli("dead-letters", "redrive", "--all")
    wait_until("the success", lambda: project.count_deliveries(webhook_id, "succeeded"))


def test_database_password_is_read_from_pgpassword(harness):
    password = urlsplit(harness.database_url).password
    harness.database_url = harness.database_url.replace(f":{password}@", "@")
    harness.start_server(DATABASE_URL=harness.database_url, PGPASSWORD=password)
    assert "0 found" in harness.run_cli("webhooks", PGPASSWORD=password)
    assert "password" in harness.get_cli_error("webhooks")


def test_erase_and_redact_output_refers_to_operator_backups(harness, server):
    tenant = harness.create_project().tenant_id
    for command in [("erase", "--tenant", tenant), ("redact", "--tenant", tenant, "--containing", "text")]:
        assert "our backups" in harness.run_cli(*command)
