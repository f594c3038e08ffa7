"""Runs `make serve` as a subprocess, and checks its output, persistence and cleanup."""

import json
import os
import signal
from contextlib import contextmanager
from urllib.parse import urlsplit

from harness import Project, create_traversable_directory

from local import demo, ports, processes
from local.progress import wait_until
from local.server import Stack


def test_make_serve_runs_demo_persists_data_and_cleans_up_after_crash_or_sigint(receivers):
    with create_traversable_directory() as state_directory:
        with start_make_serve(state_directory) as (make, stack):
            assert "Verified: both signatures match" in (state_directory / "output").read_text()
            project = Project(stack)
            project.create_webhook(receivers.configure_endpoint("kept"))
            os.kill(stack.server_pid, signal.SIGKILL)
            assert make.wait(60) != 0
            assert "the server has stopped" in (state_directory / "output").read_text()
            assert_stack_stopped(state_directory, stack)

        with start_make_serve(state_directory, "DEMO=0") as (make, stack):
            assert len(Project(stack, demo.TENANT_ID, demo.PROJECT_ID).call_api("GET", "/webhooks")["items"]) == 3
            Project(stack, project.tenant_id, project.id).publish_events(1)
            assert receivers.wait_for_requests("kept", 1) == [1]
            make.send_signal(signal.SIGINT)
            wait_until("the stack to stop", lambda: "Stopped." in (state_directory / "output").read_text())
            assert_stack_stopped(state_directory, stack)


@contextmanager
def start_make_serve(state_directory, *options):
    log_file = state_directory / "output"
    # A shell's background job ignores SIGINT, and make would inherit that. exec resets a handler to the default.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with processes.start_process(
        ["make", "serve", "BUILD=0", f"STATE={state_directory}", *options], log=log_file
    ) as make:
        wait_until(
            "the stack",
            lambda: "Taskhook is up" in log_file.read_text() or make.poll() is not None,
            timeout_seconds=240,
        )
        assert make.poll() is None, log_file.read_text()
        yield make, Stack(**json.loads((state_directory / "stack.json").read_text()))


def assert_stack_stopped(state_directory, stack):
    assert not (state_directory / "stack.json").exists()
    assert all(ports.is_free(urlsplit(url).port) for url in (stack.api_url, stack.database_url, stack.smtp_url))
