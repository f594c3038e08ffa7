"""Runs the local stack on PostgreSQL."""

import os
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from local import banner, demo, ports, postgres, processes, progress, server, state

_DEFAULT_PORT = 8080


def run_until_stopped(
    state_directory: Path, port: int | None, *, app_url: str | None, build: bool, fast_retries: bool, with_demo: bool
) -> None:
    """Runs a stack on `port`, with its files in `state_directory`, until a shutdown request or a server exit."""
    with ExitStack() as exit_stack:
        exit_stack.enter_context(state.lock_directory(state_directory))
        port = ports.select_port(port or (_DEFAULT_PORT if state_directory == state.SERVE_DIRECTORY else None))
        postgres.get_bin_directory()
        if build:
            server.build_server()
        overrides = (server.FAST_RETRIES if fast_retries else {}) | ({"APP_URL": app_url} if app_url else {})
        with progress.report_step("Starting PostgreSQL and the server"):
            process, stack = exit_stack.enter_context(server.start_stack(state_directory, port, overrides))
        project = exit_stack.enter_context(demo.start_demo(stack, process.log)) if with_demo else None
        stack_file = exit_stack.enter_context(state.publish_stack_file(asdict(stack), state_directory))
        if build:
            # The demo does not need the CLI, so its first delivery does not wait for this build.
            server.build_cli()
        banner.print_banner(stack.api_url, stack_file, process.log, project)
        while True:
            process.check_running()
            time.sleep(0.5)


def run_against_stack(state_directory: Path, program: processes.Command, *, build: bool) -> None:
    """Runs `program` with TASKHOOK_STACK set to the stack.json of a stack that has fast retries."""
    with state.lock_directory(state_directory):
        if build:
            processes.run_command(["cargo", "build", "--workspace", "--bin=taskhook-server", "--bin=taskhook"])
        with (
            server.start_stack(state_directory, ports.find_free_port(), server.FAST_RETRIES) as (_, stack),
            state.publish_stack_file(asdict(stack), state_directory) as path,
        ):
            processes.run_command(program, env=os.environ | {"TASKHOOK_STACK": str(path)})
