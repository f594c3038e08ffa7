"""Checks the manual's three-step procedure for rotating the sealing key."""

import re
import secrets

from harness import SECRET, stop_server


def test_new_key_alone_opens_every_webhook_after_rotation(harness, receivers):
    first_server, second_server, project = harness.start_server(), harness.start_server(), harness.create_project()
    project.create_webhook(receivers.configure_endpoint("hook"), headers={"X-Team": "billing"}, ordered=True)
    old_key, new_key = harness.sealing_key, secrets.token_hex(32)
    assert "add a new key" in harness.get_cli_error("rekey", "--yes")

    harness.settings["SEALING_KEYS"] = f"{old_key},{new_key}"
    stop_server(first_server)
    first_server = harness.start_server()
    assert "restart each" in harness.get_cli_error("rekey", "--yes")
    stop_server(second_server)
    project.publish_events(1)
    receivers.wait_for_requests("hook", 1)

    output = harness.run_cli("rekey", "--yes")
    assert "Moved 1 webhooks" in output
    assert "may be dropped after" in output
    project.publish_events(2)
    receivers.wait_for_requests("hook", 2)

    stop_server(first_server)
    assert "SEALING_KEYS" in harness.get_startup_error(SEALING_KEYS=old_key)
    harness.start_server(SEALING_KEYS=new_key)
    assert [entry["action"] for entry in project.call_api("GET", "/audit")["items"]] == ["created"]
    project.publish_events(3)
    assert receivers.wait_for_requests("hook", 3) == [1, 2, 3]
    for exchange in receivers.exchanges["hook"]:
        assert exchange.request.is_signed_with(SECRET)
        assert exchange.request.headers["X-Team"] == "billing"


def test_missing_key_fails_startup_until_unreadable_values_are_discarded(harness, server, receivers):
    project, new_key = harness.create_project(), secrets.token_hex(32)
    project.create_webhook(receivers.configure_endpoint("hook"))
    stop_server(server)
    harness.settings["SEALING_KEYS"] = new_key
    assert "rekey --discard-unreadable --yes" in harness.get_startup_error()
    assert "Would delete 1 webhooks" in harness.run_cli("rekey", "--discard-unreadable")
    assert "SEALING_KEYS" in harness.get_startup_error()

    harness.run_cli("rekey", "--discard-unreadable", "--yes")
    harness.start_server()
    assert project.call_api("GET", "/webhooks")["items"] == []
    assert [entry["action"] for entry in project.call_api("GET", "/audit")["items"]] == ["deleted"]


def test_key_required_only_by_audit_trail_is_reported_with_date(harness, server, receivers):
    project, new_key = harness.create_project(), secrets.token_hex(32)
    project.call_api("DELETE", f"/webhooks/{project.create_webhook(receivers.configure_endpoint('hook'))}")
    stop_server(server)
    # Reproduce the state after release 3's rekey: the new key is active, and the old key is not recorded as required.
    harness.execute_sql("DELETE FROM taskhook.items WHERE pk = 'STACK' AND sk IN ('key', 'sufficient-keys')")
    stop_server(harness.start_server(SEALING_KEYS=f"{new_key},{harness.sealing_key}"))

    harness.settings["SEALING_KEYS"] = new_key
    for report in (harness.get_startup_error(), harness.get_cli_error("doctor", "--wait", "1")):
        assert re.search(r"SEALING_KEYS .* from \d{4}-\d\d-\d\d", report)
        assert "rekey --discard-unreadable --yes" in report
    harness.run_cli("rekey", "--discard-unreadable", "--yes")
    harness.start_server()
