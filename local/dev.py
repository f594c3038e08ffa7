"""Runs the local stack on the AWS emulator."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

from local import ROOT, banner, bundle, demo, deployment, emulator, ports, prerequisites, processes, state, watch
from local.deployment import Stack
from local.emulator import Emulator

_DEFAULT_PORT = 4566


def run_until_stopped(
    state_directory: Path,
    port: int | None,
    *,
    app_url: str | None,
    build: bool,
    fast_retries: bool,
    ordered: bool,
    with_demo: bool,
    watch_mode: bool,
) -> None:
    """Runs a stack on `port`, with its files in `state_directory`, until a shutdown request or an emulator exit."""
    with ExitStack() as exit_stack:
        exit_stack.enter_context(state.lock_directory(state_directory))
        port = ports.select_port(port or (_DEFAULT_PORT if state_directory == state.DEV_DIRECTORY else None))
        if build:
            bundle.build_for_development(watch_mode=watch_mode)
        overrides = (deployment.FAST_RETRIES if fast_retries else {}) | ({"AppUrl": app_url} if app_url else {})
        if ordered or fast_retries:
            overrides |= deployment.ORDERED
        aws, stack = exit_stack.enter_context(_start_stack(state_directory, port, overrides))
        project = exit_stack.enter_context(demo.start_demo(stack, aws.log)) if with_demo else None
        if watch_mode:
            exit_stack.enter_context(watch.start_watcher(aws))
        stack_file = exit_stack.enter_context(state.publish_stack_file(asdict(stack), state_directory))
        banner.print_banner(stack.api_url, stack_file, aws.log, project)
        while True:
            aws.check_running()
            time.sleep(1)


def run_against_stack(state_directory: Path, program: processes.Command, *, build: bool) -> None:
    """Runs `program` with TASKHOOK_STACK set to the stack.json of an empty stack that has fast retries."""
    with state.lock_directory(state_directory):
        if build:
            bundle.build_for_development(watch_mode=False)
        stack_context = _start_stack(
            state_directory, ports.find_free_port(), deployment.FAST_RETRIES | deployment.ORDERED
        )
        with stack_context as (_, stack), state.publish_stack_file(asdict(stack), state_directory) as path:
            processes.run_command(program, env=os.environ | {"TASKHOOK_STACK": str(path)})


@contextmanager
def _start_stack(state_directory: Path, port: int, overrides: dict[str, str]) -> Iterator[tuple[Emulator, Stack]]:
    """Starts the emulator on `port`, deploys with the parameter `overrides`, and yields the emulator and the stack."""
    parameters = deployment.build_local_parameters() | overrides
    try:
        with emulator.start_emulator(state_directory, port) as aws:
            bundle_directory = (
                ROOT if prerequisites.IS_PREBUILT else bundle.write_development_bundle(state_directory / "bundle")
            )
            yield aws, deployment.deploy_stack(aws, bundle_directory, parameters)
    finally:
        shutil.rmtree(state_directory / "bundle", ignore_errors=True)
