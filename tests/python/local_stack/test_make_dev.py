"""Runs `make dev` as a subprocess, and checks its output, error messages and cleanup."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest

from local import ROOT, demo, ports, processes
from local.deployment import Stack
from local.progress import wait_until
from local.tracker import Project


def test_demo_prints_verified_delivery_and_sigint_to_make_stops_all_processes(tmp_path):
    with start_make_dev(tmp_path) as (make, log_file):
        wait_until(
            "the stack",
            lambda: "Taskhook is up" in log_file.read_text() or make.poll() is not None,
            timeout_seconds=240,
        )
        assert "X-Task-Event: task.created" in log_file.read_text()
        assert "Verified: both signatures match" in log_file.read_text()

        stack = Stack(**json.loads((tmp_path / "stack.json").read_text()))
        project = Project(stack, demo.TENANT_ID, demo.PROJECT_ID)
        wait_until(
            "successes, retries and failures",
            lambda: get_delivery_statuses(project) == {"succeeded", "pending", "failed"},
        )
        assert "already up" in run_expecting_failure(["make", "dev", "BUILD=0", f"STATE={tmp_path}"])

        make.send_signal(signal.SIGINT)
        make.wait(30)
    assert not (tmp_path / "stack.json").exists()
    assert ports.is_free(urlsplit(stack.aws_endpoint).port)
    wait_until("the function processes to exit", lambda: not has_processes(stack.emulator_pid), timeout_seconds=10)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_terminating_make_during_deployment_stops_emulator(tmp_path, signal_number):
    port = ports.find_free_port()
    with start_make_dev(tmp_path, f"PORT={port}") as (make, log_file):
        wait_until("the deploy to begin", lambda: "sam deploy" in log_file.read_text())
        assert not ports.is_free(port)
        make.send_signal(signal_number)
        wait_until("the stack to stop", lambda: "Stopped." in log_file.read_text(), timeout_seconds=30)
    assert ports.is_free(port)


def test_app_url_origin_is_allowed_in_frame_ancestors(tmp_path):
    with start_make_dev(tmp_path, "DEMO=0", "APP_URL=http://LocalHost:3000/projects/") as (make, log_file):
        wait_until(
            "the stack",
            lambda: "Taskhook is up" in log_file.read_text() or make.poll() is not None,
            timeout_seconds=240,
        )
        stack = Stack(**json.loads((tmp_path / "stack.json").read_text()))
        with build_opener(ProxyHandler({})).open(Project(stack).build_settings_link()) as page:
            assert page.headers["Content-Security-Policy"].endswith("frame-ancestors http://localhost:3000")


def test_app_url_without_scheme_is_rejected(tmp_path):
    message = run_expecting_failure(["make", "dev", f"STATE={tmp_path}", "APP_URL=localhost:3000"])
    assert "such as http://localhost:3000" in message


def test_port_in_use_is_reported(tmp_path):
    with socket.create_server((ports.HOST, 0)) as listener:
        port = listener.getsockname()[1]
        assert f"port {port} is taken" in run_expecting_failure(["make", "dev", f"STATE={tmp_path}", f"PORT={port}"])


def test_all_missing_prerequisites_are_reported(tmp_path):
    for name, program in {"python3": sys.executable, "node": shutil.which("node"), "cc": shutil.which("cc")}.items():
        (tmp_path / name).symlink_to(program)
    message = run_expecting_failure([shutil.which("make"), "dev"], env={"PATH": str(tmp_path)})
    assert "cargo: install Rust" in message
    assert "npm: install" in message
    assert "node: install" not in message


@contextmanager
def start_make_dev(state_directory, *options):
    """Starts `make dev` with the variables in `options`, and yields the process and the path of its output file."""
    log_file = state_directory / "output"
    # A shell's background job ignores SIGINT, and make would inherit that. exec resets a handler to the default.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with processes.start_process(
        ["make", "dev", "BUILD=0", f"STATE={state_directory}", *options], log=log_file
    ) as make:
        yield make, log_file


def run_expecting_failure(command, env=None):
    """Runs `command`, asserts that its exit status is non-zero, and returns its stderr."""
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    return result.stderr


def get_delivery_statuses(project):
    webhooks = project.call_api("GET", "/webhooks")["items"]
    return {delivery["status"] for webhook in webhooks for delivery in project.list_deliveries(webhook["id"])}


def has_processes(process_group):
    try:
        os.killpg(process_group, 0)
    except ProcessLookupError:
        return False
    return True
