"""Checks the AWS requirements for SQS queues and event source mappings that the emulator does not enforce."""

import pytest
from intrinsics import build_arn

PIPELINES = [
    ("EventsQueue", "IngestFunction", "EventsDeadLetters"),
    ("DeliveriesQueue", "DispatcherFunction", "DeliveriesDeadLetters"),
    ("SlowDeliveriesQueue", "DispatcherFunction", "SlowDeliveriesDeadLetters"),
]
ORDERED_PIPELINE = ("OrderedEventsQueue", "IngestFunction", "OrderedEventsDeadLetters")
MAX_RETENTION_SECONDS = 14 * 86_400
TOLERATED_THROTTLING_SECONDS = 30 * 60
NEW_ACCOUNT_CONCURRENCY = 10


@pytest.mark.parametrize(("queue", "function", "dead_letter_queue"), [*PIPELINES, ORDERED_PIPELINE])
class TestEachPipeline:
    def test_visibility_timeout_is_at_least_six_function_timeouts(self, template, queue, function, dead_letter_queue):
        assert template.get_properties(queue)["VisibilityTimeout"] >= 6 * template.get_properties(function)["Timeout"]

    def test_redrive_policy_tolerates_thirty_minutes_of_throttling(self, template, queue, function, dead_letter_queue):
        redrive = template.get_properties(queue)["RedrivePolicy"]
        assert redrive["deadLetterTargetArn"] == build_arn(dead_letter_queue)
        assert redrive["maxReceiveCount"] >= 5
        last_receive_seconds = (redrive["maxReceiveCount"] - 1) * template.get_properties(queue)["VisibilityTimeout"]
        assert last_receive_seconds > 1.5 * TOLERATED_THROTTLING_SECONDS

    def test_dead_letter_retention_exceeds_source_retention(self, template, queue, function, dead_letter_queue):
        source_retention, dead_letter_retention = (
            template.get_properties(name)["MessageRetentionPeriod"] for name in (queue, dead_letter_queue)
        )
        assert source_retention < dead_letter_retention <= MAX_RETENTION_SECONDS

    def test_mapping_has_batch_size_ten_no_window_and_partial_failures(
        self, template, queue, function, dead_letter_queue
    ):
        mapping = template.get_event_source_mappings(function)[queue]
        assert mapping["BatchSize"] == 10
        assert "MaximumBatchingWindowInSeconds" not in mapping
        assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]


def get_concurrency_limits(template, **parameters) -> list[int]:
    """Returns the MaximumConcurrency of each of PIPELINES under `parameters`."""
    limits = [template.get_event_source_mappings(function)[queue]["ScalingConfig"] for queue, function, _ in PIPELINES]
    return [int(limit["MaximumConcurrency"]) for limit in template.resolve_value(limits, **parameters)]


def test_default_concurrency_leaves_two_executions_for_api_in_new_account(template):
    assert get_concurrency_limits(template) == [2, 4, 2]
    assert sum(get_concurrency_limits(template)) == NEW_ACCOUNT_CONCURRENCY - 2
    assert "ReservedConcurrentExecutions" not in str(template)


@pytest.mark.parametrize("max_concurrency", [2, 3])
def test_max_concurrency_below_default_changes_only_deliveries_queue(template, max_concurrency):
    assert get_concurrency_limits(template, MaxConcurrency=max_concurrency) == [2, max_concurrency, 2]


@pytest.mark.parametrize("max_concurrency", [5, 50, 1000])
def test_max_concurrency_above_default_applies_to_every_queue(template, max_concurrency):
    assert get_concurrency_limits(template, MaxConcurrency=max_concurrency) == [max_concurrency] * 3


def test_every_consumed_queue_has_dead_letter_queue(template):
    for name, queue in template.get_resources("SQS::Queue").items():
        assert ("RedrivePolicy" in queue["Properties"]) != name.endswith(("DeadLetters", "NoticesQueue")), name


def test_only_ordered_queues_are_fifo(template):
    """Fair queuing and per-message delays require standard queues."""
    fifo = [
        name for name, queue in template.get_resources("SQS::Queue").items() if queue["Properties"].get("FifoQueue")
    ]
    assert fifo == ["OrderedEventsQueue", "OrderedEventsDeadLetters"]


def test_queues_are_encrypted_and_accept_1_mib_messages(template):
    """A message must hold an event of the maximum size plus its envelope."""
    for queue in template.get_resources("SQS::Queue").values():
        assert queue["Properties"]["MaximumMessageSize"] == 1024 * 1024
        assert queue["Properties"]["SqsManagedSseEnabled"] is True
