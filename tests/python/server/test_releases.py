"""Checks that the current server works with the database dump of each earlier release."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import SECRET, Cluster, Harness
from pinning import FIXTURES, RECEIVERS_PORT, SEALING_KEY, hash_migrations
from receivers import Receivers

from local import postgres, system_packages
from local.progress import wait_until

# Exceeds the retry delay in the dump, so its pending retries are due.
SECONDS_AFTER_PINNING = 1800


@pytest.fixture(params=["v3"])
def release(request):
    fixture_directory = FIXTURES / request.param
    return json.loads((fixture_directory / "server.json").read_bytes()) | {
        "dump": (fixture_directory / "server.sql").read_bytes().decode()
    }


def test_released_migrations_are_unchanged(release):
    assert {name: hash_migrations().get(name) for name in release["migrations"]} == release["migrations"]


def test_released_database_is_readable_and_its_queued_jobs_complete(release, tmp_path, monkeypatch):
    faketime_environment = build_faketime_environment(release["pinned_at"] + SECONDS_AFTER_PINNING)
    with (
        Cluster.create_temporary() as cluster,
        Receivers.start_server(RECEIVERS_PORT) as receivers,
        ExitStack() as exit_stack,
    ):
        with monkeypatch.context() as patch:
            for name, value in faketime_environment.items():
                patch.setenv(name, value)
            cluster.start()
        harness = Harness(cluster.create_database(), tmp_path, exit_stack)
        postgres.execute_sql(harness.database_url, release["dump"])
        harness.start_server(SEALING_KEYS=SEALING_KEY, **faketime_environment)

        for name, numbers in release["yet_to_arrive"].items():
            assert receivers.wait_for_requests(name, len(numbers)) == numbers
            assert all(exchange.request.is_signed_with(SECRET) for exchange in receivers.exchanges[name])
        headers = receivers.exchanges["working"][0].request.headers
        assert (headers["X-Team"], headers["X-Task-Sequence"]) == ("billing", "4")
        assert 0 <= int(headers["webhook-timestamp"]) - release["pinned_at"] - SECONDS_AFTER_PINNING < 600
        assert receivers.exchanges["retrying"][0].request.attempt == 2

        project = harness.create_project(**release["project"])
        for path, expected in release["answers"].items():
            response = project.call_api("GET", path)
            assert {name: response.get(name) for name in expected} == expected
        delivered_count_query = "SELECT count(delivered_at), count(*) FROM taskhook.webhook_deliveries"
        wait_until("the history", lambda: harness.execute_sql(delivered_count_query) == [(9, 13)])
        assert harness.query_column("SELECT body FROM taskhook.dead_letters") == ["not JSON"]
        assert harness.query_column("SELECT body ->> 'notice' FROM taskhook.notices") == ["webhook.deactivated"]


def test_upgrade_preserves_publish_grant_and_regroups_queued_events(release, harness):
    postgres.execute_sql(harness.database_url, release["dump"])
    (role, _), project = harness.create_role(), harness.create_project()
    harness.execute_sql(f"GRANT EXECUTE ON FUNCTION taskhook.publish TO {role}")
    harness.execute_sql("DELETE FROM taskhook.messages")
    harness.publish_events(project.build_event(1), project.build_event(2).replace(project.id, f"{{{project.id}}}"))
    harness.execute_sql("UPDATE taskhook.messages SET hidden_until = now() + interval '1 hour'")
    harness.start_server(SEALING_KEYS=SEALING_KEY)

    assert harness.query_column("SELECT group_id FROM taskhook.messages") == [project.id.replace("-", "")] * 2
    can_publish_query = "SELECT has_function_privilege(%s, 'taskhook.publish'::regproc, 'EXECUTE')"
    assert [harness.query_column(can_publish_query, name) for name in (role, "public")] == [[True], [False]]


def build_faketime_environment(timestamp):
    """Returns the libfaketime variables that set a process's wall clock to the Unix time `timestamp`.

    With the real clock, the rows in the dump would expire.
    """

    def find_library():
        return next(Path("/usr").glob("lib*/**/faketime/libfaketimeMT.so.1"), None)

    if not find_library():
        system_packages.install_packages(["libfaketime"], "a test sets the server's clock back")
    offset = f"{timestamp - int(time.time()):+}"
    return {"LD_PRELOAD": str(find_library()), "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
