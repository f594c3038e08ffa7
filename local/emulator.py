"""Runs ministack with IAM enforced, and points all AWS clients at it."""

import os
import shutil
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3

from local import LocalStackError, ports, processes, progress, tools

REGION = "us-east-1"


@dataclass(frozen=True)
class Emulator:
    endpoint: str
    process: subprocess.Popen[bytes]
    log: Path

    def create_client(self, service: str) -> Any:
        return boto3.client(service, endpoint_url=self.endpoint, region_name=REGION)

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise LocalStackError(
                f"the emulator exited with status {self.process.returncode}\n{processes.format_log_tail(self.log)}"
            )

    def is_ready(self) -> bool:
        self.check_running()
        try:
            urllib.request.urlopen(f"{self.endpoint}/_ministack/health", timeout=5).close()
        except OSError:
            return False
        return True


@contextmanager
def start_emulator(state_directory: Path, port: int) -> Iterator[Emulator]:
    """Yields an empty emulator that listens on `port` and logs to `state_directory`.

    Overwrites the AWS environment variables, so this process and its children use only the emulator from then on.
    """
    endpoint = f"http://{ports.HOST}:{port}"
    _isolate_aws_environment(endpoint)
    temporary_directory = state_directory / "emulator"
    temporary_directory.mkdir(exist_ok=True)
    settings = {
        "AUTH": "true",
        "BIND_HOST": ports.HOST,
        "MINISTACK_HOST": ports.HOST,
        "GATEWAY_PORT": str(port),
        "LAMBDA_EXECUTOR": "local",
        "DOCKER_HOST": f"unix://{temporary_directory}/no-docker",
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "TMPDIR": str(temporary_directory),
    }
    log = state_directory / "emulator.log"
    try:
        with processes.start_process(
            [tools.EMULATOR.bin_directory / "ministack"], env=os.environ | settings, log=log
        ) as process:
            emulator = Emulator(endpoint, process, log)
            with progress.report_step(f"Starting the emulator at {endpoint}"):
                progress.wait_until("the emulator to start", emulator.is_ready)
            yield emulator
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _isolate_aws_environment(endpoint: str) -> None:
    """Replaces all AWS_* environment variables with dummy credentials and the emulator's `endpoint`."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    no_proxy = ",".join(filter(None, [ports.HOST, os.environ.get("no_proxy", os.environ.get("NO_PROXY"))]))
    os.environ.update(
        AWS_ENDPOINT_URL=endpoint,
        AWS_REGION=REGION,
        AWS_DEFAULT_REGION=REGION,
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        SAM_CLI_TELEMETRY="0",
        NO_PROXY=no_proxy,
        no_proxy=no_proxy,
    )
