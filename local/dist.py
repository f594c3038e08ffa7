"""Builds the release archive, which can be deployed or run locally without Rust or Node.js."""

import os
import shutil
import tempfile
import tomllib
import zipfile
from pathlib import Path

from local import ROOT, bundle, processes, progress, tools

_COPIED_DIRECTORIES = ("docs", "events", "local")
_PROGRAMS = ("taskhook", "taskhook-server")


def build_archive(architecture: str) -> None:
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    name = f"taskhook-{version}-linux-{architecture}"
    with progress.report_step(f"Building for {architecture}"):
        _build_binaries(architecture)
    with progress.report_step(f"Writing dist/{name}.tar.gz"), tempfile.TemporaryDirectory() as staging_directory:
        _stage_files(Path(staging_directory, name), architecture)
        shutil.make_archive(str(ROOT / "dist" / name), "gztar", staging_directory, name, owner="root", group="root")


def _build_binaries(architecture: str) -> None:
    # Cargo Lambda links against an old glibc, so the CLI and the server also run on older distributions.
    command = ["cargo", "lambda", "build", "--release", f"--{architecture.replace('_', '-')}"]
    environment = os.environ | {"PATH": tools.SAM.build_search_path()}
    processes.run_command([*command, *(f"--bin={name}" for name in (*bundle.FUNCTIONS, *_PROGRAMS))], env=environment)


def _stage_files(output_directory: Path, architecture: str) -> None:
    bundle.write_bundle(
        output_directory, {name: _get_binary_path(name) for name in bundle.FUNCTIONS}, zipfile.ZIP_DEFLATED
    )
    _pin_architecture(output_directory / "template.yaml", architecture)
    (output_directory / "bin").mkdir()
    for name in _PROGRAMS:
        shutil.copy(_get_binary_path(name), output_directory / "bin" / name)
    (output_directory / "server").mkdir()
    shutil.copy(ROOT / "server" / "alerts.yml", output_directory / "server")
    shutil.copy(ROOT / "LICENSE", output_directory)
    shutil.copy(ROOT / "CHANGELOG.md", output_directory)
    for name in _COPIED_DIRECTORIES:
        shutil.copytree(ROOT / name, output_directory / name, ignore=shutil.ignore_patterns("__pycache__", "archive"))
    shutil.copytree(ROOT / "local" / "archive", output_directory, dirs_exist_ok=True)


def _get_binary_path(name: str) -> Path:
    return bundle.TARGET_DIRECTORY / "lambda" / name / "bootstrap"


def _pin_architecture(template: Path, architecture: str) -> None:
    """Restricts the Architecture parameter of `template` to `architecture`.

    Lambda would accept binaries for the wrong architecture at deployment, and then fail every invocation.
    """
    any_architecture = "Default: arm64\n    AllowedValues: [arm64, x86_64]"
    one_architecture = f"Default: {architecture}\n    AllowedValues: [{architecture}]"
    template.write_text(template.read_text().replace(any_architecture, one_architecture))
