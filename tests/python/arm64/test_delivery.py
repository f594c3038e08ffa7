"""Runs the arm64 functions in the local stack under qemu-user. `make test-arm64` builds them first."""

import os
import shlex
import shutil
import stat
import zipfile
from http import HTTPStatus
from pathlib import Path
from unittest import mock

from local import bundle, deployment, emulator, ports, receiver
from local.progress import wait_until
from local.receiver import Response
from local.tracker import Project

BINARY_DIRECTORY = bundle.TARGET_DIRECTORY / "aarch64-unknown-linux-gnu" / "debug"
# The prefix of the arm64 C library on Debian and Ubuntu. QEMU_LD_PREFIX overrides it.
LIBRARY_PREFIX = os.environ.get("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu")
SECRET = "arm64-secret"


def test_arm64_functions_deliver_and_record_signed_request(tmp_path: Path) -> None:
    launchers = {name: write_launcher(tmp_path / name, BINARY_DIRECTORY / name) for name in bundle.FUNCTIONS}
    bundle.write_bundle(tmp_path / "bundle", launchers, zipfile.ZIP_STORED)
    with (
        mock.patch.dict(os.environ),
        emulator.start_emulator(tmp_path, ports.find_free_port()) as aws,
        receiver.start_receiver(lambda _: Response(HTTPStatus.OK)) as webhook_receiver,
    ):
        project = Project(deployment.deploy_stack(aws, tmp_path / "bundle", deployment.build_local_parameters()))
        webhook = project.call_api(
            "POST", "/webhooks", {"url": webhook_receiver.url, "secret": SECRET, "events": ["*"]}
        )
        project.publish_example("task.created")

        def is_recorded() -> bool:
            return [delivery["status"] for delivery in project.list_deliveries(webhook["id"])] == ["succeeded"]

        wait_until("the delivery to be recorded", is_recorded)

    [request] = webhook_receiver.requests
    assert request.is_signed_with(SECRET)
    assert project.id.encode() in request.body


def write_launcher(path: Path, binary: Path) -> Path:
    """Writes a script that runs `binary` under QEMU to `path`, and returns `path`. QEMU rejects a non-arm64 binary."""
    qemu = shutil.which("qemu-aarch64")
    assert qemu, "qemu-aarch64 is missing: install qemu-user"
    assert binary.exists(), f"{binary} has not been built"
    path.write_text(f"#!/bin/sh\nexec {shlex.join([qemu, '-L', LIBRARY_PREFIX, str(binary)])}\n")
    path.chmod(stat.S_IRWXU)
    return path
