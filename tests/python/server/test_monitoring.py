"""Checks the Prometheus metrics, the alert rules and the log format."""

import json
import re
import socket

import yaml
from harness import fetch_metrics, http_get
from samtranslator.yaml_helper import yaml_parse

from local import ROOT, ports
from local.progress import wait_until

ALERT_RULES = [
    rule for group in yaml.safe_load((ROOT / "server/alerts.yml").read_text())["groups"] for rule in group["rules"]
]


def test_alert_rule_metrics_are_exported_only_on_metrics_port(server):
    referenced_metrics = {
        name for rule in ALERT_RULES for name in re.findall(r'taskhook_\w+(?:\{\w+="\w+"\})?', rule["expr"])
    }
    exported_metrics = set(fetch_metrics(server))
    assert len(referenced_metrics) > 5
    assert referenced_metrics - exported_metrics - {name.split("{")[0] for name in exported_metrics} == set()
    assert http_get(f"{server.api_url}/metrics")[0] in (401, 404)


def test_every_alarm_has_alert_rule_that_references_runbook_heading():
    resources = yaml_parse((ROOT / "template.yaml").read_text())["Resources"]
    alarms = {name for name, resource in resources.items() if resource["Type"] == "AWS::CloudWatch::Alarm"}
    assert {name for rule in ALERT_RULES for name in rule["annotations"]["runbook"].split(", ")} == alarms
    headings = re.findall(r"^## (.*)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert alarms <= {name for heading in headings for name in heading.split(", ")}


def test_failures_are_counted_in_metrics_and_log_is_json(harness, receivers):
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind((ports.HOST, 0))
        server = harness.start_server(
            SMTP_URL=f"smtp://me:hush@{ports.HOST}:{non_listening_socket.getsockname()[1]}", RETRY_DELAYS="1,1,1,1"
        )
        project = harness.create_project()
        project.create_webhook(receivers.configure_endpoint("working"))
        project.create_webhook(receivers.configure_endpoint("failing", status=500))
        harness.publish_events(project.build_event(1), "not JSON")
        wait_until("the mail to fail", lambda: fetch_metrics(server)["taskhook_mail_failures_total"])

    expected = {
        "taskhook_database_up": 1,
        "taskhook_attempts_succeeded_total": 1,
        "taskhook_attempts_failed_total": 5,
        "taskhook_webhooks_began_to_fail_total": 1,
        "taskhook_deactivations_total": 1,
        'taskhook_dead_letters{queue="events"}': 1,
        'taskhook_dead_letters{queue="deliveries"}': 0,
    }
    metrics = fetch_metrics(server)
    assert {name: metrics[name] for name in expected} == expected
    log = server.log.read_text()
    assert len([json.loads(line) for line in log.splitlines()]) > 5
    assert "hush" not in log


def test_queue_metrics_report_count_and_age_of_due_messages(harness, server):
    harness.execute_sql("""INSERT INTO taskhook.messages (queue, group_id, due_at, hidden_until, body) VALUES
                ('deliveries', '', now() - interval '1 hour', now() + interval '1 hour', 'released'),
                ('deliveries', '', now() + interval '1 hour', now() + interval '1 hour', 'not due')""")
    metrics = fetch_metrics(server)
    assert metrics['taskhook_queue_messages{queue="deliveries"}'] == 1
    assert 3600 <= metrics['taskhook_queue_age_seconds{queue="deliveries"}'] < 3700
