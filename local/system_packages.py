"""Installs programs with the system's package manager."""

import os
import shutil

from local import LocalStackError, processes, progress

_INTERPRETERS = {"php": "php-cli", "ruby": "ruby"}


def install_interpreters() -> None:
    missing = [package for program, package in _INTERPRETERS.items() if not shutil.which(program)]
    if missing:
        install_packages(missing, "the tests run the manual's samples")


def install_packages(debian_packages: list[str], reason: str) -> None:
    """Installs `debian_packages`. Without root or apt-get, raises an error that lists them and gives `reason`."""
    names = " and ".join(debian_packages)
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise LocalStackError(f"{reason}, so install {names} with your package manager")
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    with progress.report_step(f"Installing {names}"):
        processes.run_command(["apt-get", "update", "--quiet"], env=environment)
        processes.run_command(
            ["apt-get", "install", "--yes", "--no-install-recommends", *debian_packages], env=environment
        )
