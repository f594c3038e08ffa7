"""Checks for the programs that must be installed before the local stack can run."""

import importlib.util
import platform
import shutil

from local import ROOT, LocalStackError

# The release archive contains compiled functions and no Rust source.
IS_PREBUILT = not (ROOT / "Cargo.toml").exists()
HOST_ARCHITECTURE = "arm64" if platform.machine() in ("aarch64", "arm64") else "x86_64"

_BUILD_PROGRAMS = {
    "cargo": "Rust, from https://rustup.rs",
    "cc": "a C compiler, such as the one in Debian's build-essential",
    "node": "Node.js, from https://nodejs.org",
    "npm": "npm, which comes with Node.js",
}


def check_prerequisites(*, for_building: bool) -> None:
    """Raises one LocalStackError that lists every missing prerequisite, including build tools if `for_building`."""
    programs = _BUILD_PROGRAMS if for_building else {}
    missing = [f"{name}: install {source}" for name, source in programs.items() if not shutil.which(name)]
    if not importlib.util.find_spec("ensurepip"):
        missing.append("Python's venv module: install python3-venv")
    if missing:
        raise LocalStackError("\n  ".join(["missing prerequisites:", *missing]))
