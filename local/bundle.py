"""Builds a bundle: a directory with the template, samconfig.toml and zipped functions, ready for `sam deploy`."""

import os
import re
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

from local import ROOT, LocalStackError, prerequisites, processes, progress

FUNCTIONS = ("api", "ingest", "dispatcher")
TARGET_DIRECTORY = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
# Contains the `taskhook` and `taskhook-server` executables.
PROGRAM_DIRECTORY = ROOT / "bin" if prerequisites.IS_PREBUILT else TARGET_DIRECTORY / "debug"

_BUILD_METADATA_PATTERN = re.compile(
    r"    Metadata:\n"
    r"      BuildMethod: rust-cargolambda\n"
    r"      BuildProperties: \{ Binary: (\w+) \}\n"
    r"    Properties:\n"
    r"      CodeUri: \.\n"
)


def build_for_development(*, watch_mode: bool) -> None:
    """Builds debug binaries of the functions and the CLI.

    Selects the Cargo features of the next build, so that it can reuse the artifacts: those of `cargo lambda watch` if
    `watch_mode` is set, and otherwise those of the workspace's tests.
    """
    packages = [] if watch_mode else ["--workspace"]
    with progress.report_step("Building the functions and the taskhook command (minutes, the first time)"):
        processes.run_command(["cargo", "build", *packages, *(f"--bin={name}" for name in (*FUNCTIONS, "taskhook"))])


def write_development_bundle(output_directory: Path) -> Path:
    """Writes a bundle of the uncompressed debug binaries to `output_directory`, and returns that directory."""
    write_bundle(
        output_directory,
        {name: TARGET_DIRECTORY / "debug" / name for name in FUNCTIONS},
        compression=zipfile.ZIP_STORED,
    )
    return output_directory


def write_bundle(output_directory: Path, binaries: Mapping[str, Path], compression: int) -> None:
    """Writes a bundle to `output_directory`. `binaries` maps each function's name to its executable."""
    (output_directory / "functions").mkdir(parents=True, exist_ok=True)
    for name, binary in binaries.items():
        if not binary.exists():
            raise LocalStackError(f"{binary} has not been built")
        with zipfile.ZipFile(output_directory / "functions" / f"{name}.zip", "w", compression) as archive:
            archive.write(binary, "bootstrap")
    (output_directory / "template.yaml").write_text(render_prebuilt_template())
    shutil.copy(ROOT / "samconfig.toml", output_directory)


def render_prebuilt_template() -> str:
    """Returns template.yaml with each function's build metadata replaced by the path of its zip file."""
    source = (ROOT / "template.yaml").read_text()
    template, replacement_count = _BUILD_METADATA_PATTERN.subn(
        r"    Properties:\n      CodeUri: functions/\1.zip\n", source
    )
    if replacement_count != len(FUNCTIONS):
        raise LocalStackError(
            f"the build metadata pattern in local/bundle.py matches {replacement_count} functions in template.yaml, "
            f"expected {len(FUNCTIONS)}"
        )
    return template
