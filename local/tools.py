"""Pinned Python tools under .tools/. Their requirements conflict, so each set has its own virtual environment."""

import fcntl
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from local import ROOT, processes, progress

_REQUIREMENTS = ROOT / "local" / "requirements"
NAMES = sorted(path.stem for path in _REQUIREMENTS.glob("*.txt"))


@dataclass(frozen=True)
class ToolEnvironment:
    name: str

    @property
    def directory(self) -> Path:
        return ROOT / ".tools" / self.name

    @property
    def bin_directory(self) -> Path:
        return self.directory / "bin"

    def install(self) -> None:
        """Creates the virtual environment, unless the stamp file shows the same requirements and directory."""
        requirements = _REQUIREMENTS / f"{self.name}.txt"
        expected_stamp = f"{self.directory}\n{requirements.read_text()}"
        stamp_file = self.directory / "installed"
        self.directory.parent.mkdir(exist_ok=True)
        with self.directory.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if stamp_file.exists() and stamp_file.read_text() == expected_stamp:
                return
            with progress.report_step(f"Installing the {self.name} tools in .tools/{self.name}"):
                processes.run_command(
                    [Path(sys.base_prefix, "bin", "python3"), "-m", "venv", "--clear", self.directory]
                )
                processes.run_command(
                    [self.bin_directory / "pip", "install", "--no-compile", "--requirement", requirements],
                    log=self.directory.with_suffix(".log"),
                )
            stamp_file.write_text(expected_stamp)

    def reexecute_inside(self) -> None:
        """Installs the environment and re-executes this program with its interpreter, unless that is already in use."""
        self.install()
        if Path(sys.prefix).resolve() != self.directory.resolve():
            python = str(self.bin_directory / "python")
            os.execv(python, [python, *sys.orig_argv[1:]])

    def build_search_path(self) -> str:
        """Returns the value of PATH with this environment's bin directory prepended."""
        return f"{self.bin_directory}{os.pathsep}{os.environ['PATH']}"


EMULATOR = ToolEnvironment("emulator")
SAM = ToolEnvironment("sam")
SERVER = ToolEnvironment("server")
