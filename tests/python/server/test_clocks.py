"""Checks servers and the CLI on hosts whose clock is offset from the database's."""

import time

import pytest
from harness import http_get
from receivers import get_max_concurrency
from test_releases import build_faketime_environment

from local.progress import wait_until


def build_offset_environment(offset_seconds):
    return build_faketime_environment(int(time.time()) + offset_seconds)


@pytest.mark.parametrize("offset_seconds", [2, 600, -600])
def test_activation_applies_only_to_events_published_afterwards(harness, receivers, offset_seconds):
    harness.start_server(**build_offset_environment(offset_seconds))
    project = harness.create_project()
    webhook_id = project.create_webhook(receivers.configure_endpoint("hook"))
    project.call_api("POST", f"/webhooks/{webhook_id}/toggle", {"is_active": False})
    with harness.connect() as connection:
        # The transaction commits, and the event is ingested, only after the activation.
        connection.execute("SELECT taskhook.publish(%s)", [project.build_event(1)])
        time.sleep(0.5)
        project.call_api("POST", f"/webhooks/{webhook_id}/toggle", {"is_active": True})
    project.publish_events(2)
    wait_until("empty queues", lambda: not harness.execute_sql("SELECT id FROM taskhook.messages"), 30)
    assert receivers.get_event_numbers("hook") == [2]


def test_clock_skew_of_90_seconds_causes_no_reordering_or_duplicates(harness, receivers):
    harness.start_server()
    harness.start_server(**build_offset_environment(90))
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook", delay_seconds=0.1), ordered=True)
    for number in range(40):
        project.publish_events(number)
        time.sleep(0.05)
    assert receivers.wait_for_requests("hook", 40) == list(range(40))
    assert get_max_concurrency(receivers.exchanges["hook"]) == 1


def test_cli_uses_database_clock(harness, server, receivers):
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"))
    for command in ("pause", "resume"):
        harness.run_cli(command, "--project", project.id, **build_offset_environment(600))
    project.publish_events(1)
    assert receivers.wait_for_requests("hook", 1, timeout_seconds=30) == [1]

    scope = ["--project", project.id, "--tenant", project.tenant_id]
    token = harness.run_cli("token", *scope, **build_offset_environment(-86_400)).strip()
    assert http_get(f"{server.api_url}/webhooks", Authorization=f"Bearer {token}")[0] == 200
