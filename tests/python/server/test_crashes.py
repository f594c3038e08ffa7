"""Alternately kills two servers that share one database, and restarts PostgreSQL twice."""

import time
from itertools import groupby

from harness import kill_server
from receivers import get_max_concurrency

from local.progress import wait_until

ROUND_COUNT = 10
# Maps each kind to its event count, webhook fields and response delay. One round has 1,000 events.
# A kill blocks a webhook queue until its lease expires, over a minute later, so each round uses new webhooks.
WEBHOOK_KINDS = {
    "plain": (800, {}, 0),
    "ordered": (80, {"ordered": True}, 0.02),
    "concurrency_limited": (80, {"max_in_flight": 2}, 0.05),
    "rate_limited": (40, {"rate_limit_per_minute": 120}, 0),
}
# At 2 requests/s, the documented bound is 11 s of permits plus one. A loaded machine may timestamp a request 3 s late.
MAX_REQUESTS_IN_TEN_SECONDS = 2 * (11 + 3) + 1


def test_crashes_lose_no_events_and_preserve_order_and_webhook_limits(cluster, harness, receivers):
    servers, projects = [harness.start_server(), harness.start_server()], {}
    for round_index in range(ROUND_COUNT):
        for kind, (_, fields, delay) in WEBHOOK_KINDS.items():
            projects[kind, round_index] = harness.create_project()
            projects[kind, round_index].create_webhook(
                receivers.configure_endpoint(f"{kind}/{round_index}", delay_seconds=delay), **fields
            )

    for round_index in range(ROUND_COUNT):
        for kind, (count, _, _) in WEBHOOK_KINDS.items():
            projects[kind, round_index].publish_events(*range(count))
        wait_until(
            "the first request of the round",
            lambda round_index=round_index: any(receivers.exchanges[f"{kind}/{round_index}"] for kind in WEBHOOK_KINDS),
        )
        time.sleep(0.1 * round_index)
        kill_server(servers[round_index % 2])
        if round_index in (3, 7):
            (cluster.stop if round_index == 3 else cluster.crash)()
            cluster.start()
        servers[round_index % 2] = harness.start_server()

    def count_unrecorded_deliveries():
        [count] = harness.query_column(
            "SELECT count(*) FROM taskhook.webhook_deliveries WHERE delivered_at IS NOT NULL"
        )
        return 10_000 - count

    deadline = time.monotonic() + 400
    while count_unrecorded_deliveries() > 0 and time.monotonic() < deadline:
        time.sleep(3)

    for kind, round_index in projects:
        event_numbers = receivers.get_event_numbers(f"{kind}/{round_index}")
        assert set(event_numbers) == set(range(WEBHOOK_KINDS[kind][0])), (kind, round_index)
    assert count_unrecorded_deliveries() == 0
    assert harness.execute_sql("SELECT reason FROM taskhook.dead_letters") == []
    for round_index in range(ROUND_COUNT):
        event_numbers = receivers.get_event_numbers(f"ordered/{round_index}")
        assert [number for number, _ in groupby(event_numbers)] == list(range(80))
        assert get_max_concurrency(receivers.exchanges[f"ordered/{round_index}"]) == 1
        assert get_max_concurrency(receivers.exchanges[f"concurrency_limited/{round_index}"]) <= 2
        assert (
            get_max_requests_in_ten_seconds(receivers.exchanges[f"rate_limited/{round_index}"])
            <= MAX_REQUESTS_IN_TEN_SECONDS
        )
    assert all(server.is_healthy() for server in servers)


def get_max_requests_in_ten_seconds(exchanges):
    return max(sum(0 <= other.start_time - exchange.start_time <= 10 for other in exchanges) for exchange in exchanges)
