"""Writes a release's database dump to tests/fixtures. Run by `make pin-server RELEASE=v3`."""

import hashlib
import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack

from harness import Cluster, Harness, stop_server
from receivers import Receivers

from local import ROOT, postgres
from local.progress import wait_until

FIXTURES = ROOT / "tests/fixtures"
# Fixed, because it is part of the sealed webhook URLs in the dump. Other tests use ports from 10,000 up.
RECEIVERS_PORT = 9931
SEALING_KEY = "the-sealing-key-of-the-pinned-database"
# Exceeds the maximum queue delay of 900 s, so the pending retry is stored as a schedule.
RETRY_DELAYS = "1000,1000,1000,1000"


def hash_migrations():
    files = sorted((ROOT / "shared/postgres/migrations").iterdir())
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def write_fixtures(output_directory):
    assert not (output_directory / "server.sql").exists(), (
        f"{output_directory}/server.sql already exists, and released fixtures are immutable"
    )
    with (
        Cluster.create_temporary() as cluster,
        Receivers.start_server(RECEIVERS_PORT) as receivers,
        ExitStack() as exit_stack,
    ):
        cluster.start()
        harness = Harness(cluster.create_database(), cluster.directory, exit_stack)
        expectations = populate_database(harness, receivers)
        dump = subprocess.check_output(
            [postgres.get_bin_directory() / "pg_dump", "--schema=taskhook", "--no-owner", harness.database_url],
            encoding="utf-8",
        )
    output_directory.mkdir(exist_ok=True)
    # Remove comments and version-specific commands, which an older PostgreSQL may reject.
    dump = re.sub(r"^(--|\\(un)?restrict|SET transaction_timeout).*\n+", "", dump, flags=re.MULTILINE)
    (output_directory / "server.sql").write_text(dump, encoding="utf-8")
    (output_directory / "server.json").write_text(
        json.dumps(expectations, indent=2, ensure_ascii=False) + "\n", encoding="utf-8"
    )


def populate_database(harness, receivers):
    """Creates test data through `harness`, and returns the expectations to store in server.json.

    The data includes completed deliveries, a pending retry, a non-empty webhook queue, a dead letter, a notice and an
    unconsumed event.
    """
    server = harness.start_server(SEALING_KEYS=SEALING_KEY, RETRY_DELAYS=RETRY_DELAYS)
    project = harness.create_project()
    working_id = project.create_webhook(
        receivers.configure_endpoint("working"), headers={"X-Team": "billing"}, description="請求"
    )
    retrying_id = project.create_webhook(receivers.configure_endpoint("retrying", status=503), events=["task.updated"])
    ordered_id = project.create_webhook(receivers.configure_endpoint("ordered", status=503), ordered=True)
    inactive_id = project.create_webhook(receivers.configure_endpoint("off"))
    project.call_api("POST", f"/webhooks/{inactive_id}/toggle", {"is_active": False, "hold": True})
    harness.publish_events(
        project.build_event(1), project.build_event(2, "task.updated"), project.build_event(3), "not JSON"
    )

    def is_idle():
        failures = harness.query_column("SELECT count(*) FROM taskhook.webhook_deliveries WHERE status_code = 503")
        counts = [
            (working_id, "succeeded", 3),
            (retrying_id, "pending", 1),
            (ordered_id, "pending", 3),
            (inactive_id, "held", 3),
        ]
        is_listed = all(project.count_deliveries(webhook_id, status) == count for webhook_id, status, count in counts)
        return failures == [2] and is_listed and harness.execute_sql("SELECT id FROM taskhook.notices")

    wait_until("the server to become idle", is_idle)
    paths = [f"/webhooks/{working_id}", f"/webhooks/{inactive_id}"]
    paths += [
        f"/webhooks/{delivery['webhook_id']}/deliveries/{delivery['id']}"
        for delivery in project.list_deliveries(working_id)
    ]
    paths += [
        f"/webhooks/{delivery['webhook_id']}/deliveries/{delivery['id']}"
        for delivery in project.list_deliveries(inactive_id)
    ]
    responses = {path: project.call_api("GET", path) for path in paths}
    stop_server(server)
    harness.execute_sql("SELECT taskhook.publish(%s, 'unread', %s::uuid, 4)", project.build_event(4), project.tenant_id)
    return {
        "pinned_at": int(time.time()),
        "migrations": hash_migrations(),
        "project": {"id": project.id, "tenant_id": project.tenant_id},
        "answers": responses,
        "yet_to_arrive": {"working": [4], "retrying": [2], "ordered": [1, 2, 3, 4]},
    }


if __name__ == "__main__":
    write_fixtures(FIXTURES / (sys.argv[1] or sys.exit("RELEASE must name the fixture directory, such as v3")))
