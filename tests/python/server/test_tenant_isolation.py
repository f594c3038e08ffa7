"""Checks that one tenant's load does not delay another. The assertions compare order, so CPU load cannot fail them."""

import time

from receivers import INFINITE_DELAY, get_max_concurrency

from local.progress import wait_until


def test_unresponsive_receivers_are_limited_per_tenant_and_do_not_delay_other_tenants(harness, receivers):
    harness.start_server(REQUEST_TIMEOUT="30")
    other_project = harness.create_project()
    other_project.create_webhook(receivers.configure_endpoint("other"))
    harness.publish_events(*create_unresponsive_tenant(harness, receivers, project_count=4))
    receivers.wait_for_requests("unresponsive", 50)
    time.sleep(3)

    other_project.publish_events(1)
    receivers.wait_for_requests("other", 1)
    first_end_time = min(exchange.end_time for exchange in receivers.exchanges["unresponsive"])
    assert receivers.exchanges["other"][0].start_time < first_end_time
    assert len(receivers.exchanges["unresponsive"]) <= 100


def test_slow_webhook_queues_above_tenant_limit_do_not_delay_other_tenants(harness, receivers):
    harness.start_server(REQUEST_TIMEOUT="30")
    first_project, other_project = harness.create_project(), harness.create_project()
    noisy = [first_project, harness.create_project(tenant_id=first_project.tenant_id)]
    for project in noisy * 35:
        project.create_webhook(receivers.configure_endpoint("unresponsive", delay_seconds=2))
    other_project.create_webhook(receivers.configure_endpoint("other", delay_seconds=2))
    # A response time above 1 s marks the receiver as slow.
    for project in [*noisy, other_project]:
        project.publish_events(1)
    delivered_count_query = "SELECT count(*) FROM taskhook.webhook_deliveries WHERE delivered_at IS NOT NULL"
    wait_until("the first responses", lambda: harness.query_column(delivered_count_query) == [71])
    time.sleep(6)

    receivers.configure_endpoint("unresponsive", delay_seconds=INFINITE_DELAY)
    for project in noisy:
        project.publish_events(2)
    receivers.wait_for_requests("unresponsive", 70 + 16)
    other_project.publish_events(2)
    receivers.wait_for_requests("other", 2)
    unresponsive_exchanges = receivers.exchanges["unresponsive"][70:]
    assert receivers.exchanges["other"][1].start_time < min(exchange.end_time for exchange in unresponsive_exchanges)
    assert len(unresponsive_exchanges) == 16


def test_large_backlog_does_not_delay_other_tenants(harness, server, receivers):
    noisy, other_project = harness.create_project(), harness.create_project()
    for _ in range(3):
        noisy.create_webhook(receivers.configure_endpoint("noisy", delay_seconds=0.3))
    other_project.create_webhook(receivers.configure_endpoint("other"))
    noisy.publish_events(*range(10_000))
    receivers.wait_for_requests("noisy", 300)

    other_project.publish_events(1)
    initial_count = len(receivers.exchanges["noisy"])
    receivers.wait_for_requests("other", 1)
    arrival_time = receivers.exchanges["other"][0].start_time
    assert sum(exchange.start_time < arrival_time for exchange in receivers.exchanges["noisy"]) - initial_count < 1500


def test_server_has_at_most_1000_deliveries_in_flight(harness, receivers):
    harness.start_server(REQUEST_TIMEOUT="30")
    harness.publish_events(
        *[event for _ in range(11) for event in create_unresponsive_tenant(harness, receivers, project_count=2)]
    )
    receivers.wait_for_requests("unresponsive", 900)
    time.sleep(3)
    assert get_max_concurrency(receivers.exchanges["unresponsive"]) <= 1000


def test_large_deliveries_have_higher_weight_in_tenant_limit(harness, receivers):
    harness.start_server(REQUEST_TIMEOUT="30")
    project = harness.create_project()
    for _ in range(40):
        project.create_webhook(receivers.configure_endpoint("unresponsive", delay_seconds=INFINITE_DELAY))
    harness.publish_events(project.build_event(1, extra_fields=f'"title": "{"x" * 9 * 16 * 1024}"'))
    receivers.wait_for_requests("unresponsive", 5)
    time.sleep(3)
    # Each delivery has weight 10 against the tenant's limit of 100, and the last one received may exceed the limit.
    assert get_max_concurrency(receivers.exchanges["unresponsive"]) <= 100 / 10 + 1


def create_unresponsive_tenant(harness, receivers, project_count):
    """Creates `project_count` projects in one tenant, each with 50 webhooks whose receiver never responds.

    Returns one event body per project. A second event would find the receivers marked as slow, and its deliveries would
    go to the webhook queues.
    """
    tenant_id = harness.create_project().tenant_id
    projects = [harness.create_project(tenant_id=tenant_id) for _ in range(project_count)]
    for project in projects * 50:
        project.create_webhook(receivers.configure_endpoint("unresponsive", delay_seconds=INFINITE_DELAY))
    return [project.build_event(1) for project in projects]
