"""Checks that the simulation's queue limits equal the template's defaults."""

import json

import pytest

from local import ROOT

LIMITS = json.loads((ROOT / "tests/src/environment/limits.json").read_text())


@pytest.mark.parametrize(
    ("name", "queue", "function"),
    [
        ("events", "EventsQueue", "IngestFunction"),
        ("ordered_events", "OrderedEventsQueue", "IngestFunction"),
        ("deliveries", "DeliveriesQueue", "DispatcherFunction"),
        ("slow", "SlowDeliveriesQueue", "DispatcherFunction"),
    ],
)
def test_simulated_queue_limits_match_template(template, name: str, queue: str, function: str) -> None:
    mapping = template.get_event_source_mappings(function)[queue]
    assert LIMITS[name] == {
        "concurrency": int(template.resolve_value(mapping["ScalingConfig"]["MaximumConcurrency"])),
        "batch_size": mapping["BatchSize"],
        "timeout_seconds": template.get_properties(function)["Timeout"],
        "visibility_seconds": template.get_properties(queue)["VisibilityTimeout"],
        "max_receives": template.get_properties(queue)["RedrivePolicy"]["maxReceiveCount"],
    }
