"""Checks the resources, settings and permissions that exist only when the OrderedEvents parameter is true."""

from intrinsics import build_arn, build_ref


def test_ordered_resources_and_outputs_are_conditional_on_parameter(template):
    condition = template["Conditions"]["HasOrderedEvents"]
    assert (template.resolve_value(condition), template.resolve_value(condition, OrderedEvents="true")) == (False, True)
    for section in ("Resources", "Outputs"):
        for name, definition in template[section].items():
            assert (definition.get("Condition") == "HasOrderedEvents") == name.startswith("Ordered"), name
            assert name.startswith("Ordered") or "OrderedEvents" not in str(template.resolve_value(definition)), name


def test_parameter_sets_function_environment_variables(template):
    settings = [template.environment[name] for name in ("ORDERED_EVENTS", "ORDERED_EVENTS_DEAD_LETTER_URL")]
    assert template.resolve_value(settings) == ["false", ""]
    assert template.resolve_value(settings, OrderedEvents="true") == ["true", build_ref("OrderedEventsDeadLetters")]


def test_parameter_grants_queue_access_to_publisher_and_ingest(template):
    def get_added_grants(name):
        before, after = template.get_grants(name), template.get_grants(name, OrderedEvents="true")
        return {
            (action, str(resource))
            for action in after
            for resource in after[action]
            if resource not in before.get(action, [])
        }

    queue, dead_letters = str(build_arn("OrderedEventsQueue")), str(build_arn("OrderedEventsDeadLetters"))
    polling = {(f"sqs:{action}", queue) for action in ("ReceiveMessage", "DeleteMessage", "GetQueueAttributes")}
    assert get_added_grants("CorePolicy") == {("sqs:SendMessage", queue)}
    assert get_added_grants("IngestRole") == {*polling, ("sqs:SendMessage", dead_letters)}


def test_ordered_queue_has_per_group_throughput_and_no_content_deduplication(template):
    queue = template.get_properties("OrderedEventsQueue")
    assert "ContentBasedDeduplication" not in queue
    assert (queue["DeduplicationScope"], queue["FifoThroughputLimit"]) == ("messageGroup", "perMessageGroupId")


def test_ordered_queue_concurrency_equals_events_queue_concurrency(template):
    mappings = template.get_event_source_mappings("IngestFunction")
    assert mappings["OrderedEventsQueue"]["ScalingConfig"] == mappings["EventsQueue"]["ScalingConfig"]
