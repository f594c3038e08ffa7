"""Checks graceful shutdown, crash recovery and behaviour while the database is unavailable."""

import time

from harness import fetch_metrics, http_get, kill_server, stop_server
from receivers import INFINITE_DELAY

from local.progress import wait_until


def test_second_server_retries_in_flight_requests_within_90_seconds_of_crash(harness, receivers):
    crashing_server, project = harness.start_server(REQUEST_TIMEOUT="30"), harness.create_project()
    kinds = {"plain": {}, "ordered": {"ordered": True}}
    for name, fields in kinds.items():
        project.create_webhook(receivers.configure_endpoint(name, delay_seconds=INFINITE_DELAY), **fields)
    project.publish_events(1)
    for name in kinds:
        receivers.wait_for_requests(name, 1)
        receivers.configure_endpoint(name)
    harness.start_server()
    kill_server(crashing_server)
    kill_time = time.monotonic()

    for name in kinds:
        assert receivers.wait_for_requests(name, 2, timeout_seconds=120) == [1, 1]
        assert receivers.exchanges[name][1].start_time - kill_time < 90


def test_sigterm_completes_in_flight_requests_and_releases_leases(harness, server, receivers):
    project = harness.create_project()
    project.create_webhook(receivers.configure_endpoint("plain", delay_seconds=4))
    project.create_webhook(receivers.configure_endpoint("ordered", delay_seconds=4), ordered=True)
    project.publish_events(1, 2, 3)
    receivers.wait_for_requests("plain", 3)
    receivers.wait_for_requests("ordered", 1)
    stop_server(server)

    status_codes = harness.query_column(
        "SELECT status_code FROM taskhook.webhook_deliveries WHERE delivered_at IS NOT NULL"
    )
    assert status_codes == [200] * (3 + len(receivers.exchanges["ordered"]))
    receivers.configure_endpoint("ordered")
    harness.start_server()
    # The timeout of 40 s shows that the lease was released: it would otherwise expire after 80 s.
    assert receivers.wait_for_requests("ordered", 3, timeout_seconds=40) == [1, 2, 3]
    assert sorted(receivers.get_event_numbers("plain")) == [1, 2, 3]


def test_database_outage_returns_503_and_loses_no_deliveries(cluster, harness, server, receivers):
    project = harness.create_project()
    webhook_id = project.create_webhook(receivers.configure_endpoint("hook", delay_seconds=3))
    project.publish_events(1)
    receivers.wait_for_requests("hook", 1)
    cluster.stop()

    wait_until("status 503 from /healthz", lambda: http_get(f"{server.api_url}/healthz")[0] == 503, 10)
    assert get_health_and_api_statuses(server, project) == (503, 503)
    metrics = fetch_metrics(server)
    assert (metrics["taskhook_database_up"], metrics["taskhook_api_errors_total"]) == (0, 1)
    cluster.start()
    wait_until("the server to reconnect", lambda: get_health_and_api_statuses(server, project) == (200, 200))
    project.publish_events(2)
    wait_until("both successes", lambda: project.count_deliveries(webhook_id, "succeeded") == 2, timeout_seconds=150)


def test_startup_waits_for_unavailable_database(cluster, harness):
    cluster.stop()
    waiting_server = harness.spawn_server()
    terminated_server = harness.spawn_server()
    project = harness.create_project()
    for server in (waiting_server, terminated_server):
        wait_until("the server to wait", lambda server=server: "waiting for the database" in server.log.read_text())
        assert get_health_and_api_statuses(server, project) == (503, 503)
    stop_server(terminated_server)

    cluster.start()
    wait_until("the server to be ready", lambda: get_health_and_api_statuses(waiting_server, project) == (200, 200))


def get_health_and_api_statuses(server, project):
    health_status, _ = http_get(f"{server.api_url}/healthz")
    api_status, _ = http_get(f"{server.api_url}/webhooks", Authorization=f"Bearer {project.create_token()}")
    return health_status, api_status
