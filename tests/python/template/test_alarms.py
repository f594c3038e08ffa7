import json
import re

import pytest
from intrinsics import build_get_att, build_ref

from local import ROOT


@pytest.fixture
def alarms(template):
    return {name: alarm["Properties"] for name, alarm in template.get_resources("CloudWatch::Alarm").items()}


def get_dashboard_widgets(template, *, is_ordered):
    body, variables = template.get_properties("Dashboard")["DashboardBody"]["Fn::Sub"]
    condition, widget, fallback = variables["FifoWidget"]["Fn::If"]
    assert condition == "HasOrderedEvents"
    return json.loads(body.replace("${FifoWidget}", widget["Fn::Sub"] if is_ordered else fallback))["widgets"]


@pytest.fixture
def widgets(template):
    return get_dashboard_widgets(template, is_ordered=True)


def list_monitored_metrics(alarms):
    """Returns the metric name and the first dimension's value for each of `alarms`."""
    return [(alarm["MetricName"], alarm["Dimensions"][0]["Value"]) for alarm in alarms.values()]


def test_alarms_notify_operator_and_treat_missing_data_as_not_breaching(template, alarms):
    subscription = {"Protocol": "email", "Endpoint": build_ref("OperatorEmail")}
    assert template.get_properties("AlarmTopic") == {"Subscription": [subscription]}
    for alarm in alarms.values():
        assert alarm["AlarmActions"] == [build_ref("AlarmTopic")]
        assert alarm["TreatMissingData"] == "notBreaching"


def test_every_queue_except_notices_has_depth_or_age_alarm(template, alarms):
    for queue in template.get_resources("SQS::Queue").keys() - {"NoticesQueue"}:
        is_dead_letter_queue = queue.endswith("DeadLetters")
        metric = "ApproximateNumberOfMessagesVisible" if is_dead_letter_queue else "ApproximateAgeOfOldestMessage"
        assert (metric, build_get_att(queue, "QueueName")) in list_monitored_metrics(alarms)


def test_alarm_threshold_is_zero_except_for_age_delay_and_outage_alarms(alarms):
    del alarms["OutageAlarm"]
    for name, alarm in alarms.items():
        assert (alarm["ComparisonOperator"], alarm["EvaluationPeriods"]) == ("GreaterThanThreshold", 1)
        assert (alarm["Threshold"] == 0) != name.endswith(("AgeAlarm", "DelayAlarm")), name


@pytest.mark.parametrize("queue", ["Deliveries", "SlowDeliveries"])
def test_age_alarm_threshold_exceeds_max_delay_plus_visibility_timeout(template, alarms, queue):
    visibility_timeout = template.get_properties(f"{queue}Queue")["VisibilityTimeout"]
    assert alarms[f"{queue}AgeAlarm"]["Threshold"] > 900 + visibility_timeout


@pytest.mark.parametrize("queue", ["DeliveriesQueue", "SlowDeliveriesQueue"])
def test_webhook_queue_delay_alarm_fires_before_sqs_age_metric_excludes_message(template, alarms, queue):
    alarm = alarms["LaneDelayAlarm"]
    visibility_timeout = template.get_properties(queue)["VisibilityTimeout"]
    assert (alarm["Namespace"], alarm["Statistic"]) == ("Taskhook", "Maximum")
    assert visibility_timeout < alarm["Threshold"] < 3 * visibility_timeout


@pytest.mark.parametrize(
    ("metric", "dimension"),
    [
        ("5xx", "HttpApi"),
        ("Errors", "IngestFunction"),
        ("Errors", "DispatcherFunction"),
        ("MailFailures", "AWS::StackName"),
        ("UnreadableSecrets", "AWS::StackName"),
        ("UnreadableItems", "AWS::StackName"),
        ("LaneDelaySeconds", "AWS::StackName"),
    ],
)
def test_failure_metric_has_alarm(alarms, metric, dimension):
    assert (metric, build_ref(dimension)) in list_monitored_metrics(alarms)


def test_outage_alarm_fires_at_ten_newly_failing_webhooks_in_ten_minutes(template, alarms):
    alarm = template.resolve_value(alarms["OutageAlarm"])
    assert (alarm["MetricName"], alarm["Statistic"], alarm["Period"]) == ("WebhooksBeganToFail", "Sum", 600)
    assert (alarm["ComparisonOperator"], alarm["Threshold"]) == ("GreaterThanOrEqualToThreshold", "10")


def test_dashboard_shows_exactly_the_emitted_metrics(template, widgets):
    source = (ROOT / "shared/services/src/metrics.rs").read_text()
    variants = re.findall(r'(?:rename = "(\w+)"\)\]\s+|^    )(\w+),$', source, re.MULTILINE)
    emitted = [explicit_name or identifier for explicit_name, identifier in variants]
    displayed = [metric for widget in widgets for metric in widget["properties"]["metrics"] if metric[0] == "Taskhook"]
    assert sorted(displayed) == [["Taskhook", name, "Stack", "${AWS::StackName}"] for name in sorted(emitted)]
    assert template.environment["STACK_NAME"] == build_ref("AWS::StackName")


@pytest.mark.parametrize("is_ordered", [False, True])
def test_dashboard_shows_fifo_queues_only_with_ordered_events(template, is_ordered):
    displayed = json.dumps(get_dashboard_widgets(template, is_ordered=is_ordered))
    for queue in ["OrderedEventsQueue", "OrderedEventsDeadLetters"]:
        assert (f"${{{queue}.QueueName}}" in displayed) == is_ordered


def test_runbook_has_section_for_each_alarm(alarms):
    headings = " ".join(re.findall(r"^#+ .*", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE))
    assert set(re.findall(r"\w+Alarm\b", headings)) == set(alarms)
