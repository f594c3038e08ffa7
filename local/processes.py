"""Runs child processes in separate process groups, and terminates each group on exit."""

import os
import pwd
import shlex
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from local import ROOT, LocalStackError

Command = Sequence[str | Path]

_TERMINATION_TIMEOUT_SECONDS = 20


def run_command(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    log: Path | None = None,
    cwd: Path = ROOT,
    user: str | None = None,
) -> None:
    """Runs `command` to completion, and raises LocalStackError if it fails. Output goes to `log`, or is inherited."""
    with start_process(command, env=env, log=log, cwd=cwd, user=user) as process:
        if process.wait() != 0:
            command_prefix = shlex.join([Path(command[0]).name, *map(str, command[1:3])])
            raise LocalStackError(
                f"`{command_prefix}` failed with status {process.returncode}"
                + (f"\n{format_log_tail(log)}" if log else "")
            )


@contextmanager
def start_process(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    log: Path | None = None,
    cwd: Path = ROOT,
    user: str | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts `command` in a new process group and yields the process. Terminates the group when the context exits."""
    with log.open("wb") if log else nullcontext() as output:
        process = subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            user=user,
            group=pwd.getpwnam(user).pw_gid if user else None,
            extra_groups=[] if user else None,
        )
    try:
        yield process
    finally:
        _signal_group(process, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_TERMINATION_TIMEOUT_SECONDS)
        _signal_group(process, signal.SIGKILL)
        process.wait()


def format_log_tail(log: Path) -> str:
    """Returns the last 25 lines of the file `log`, indented under a heading, for use in an error message."""
    lines = log.read_text(errors="replace").splitlines()[-25:]
    return "\n".join([f"Last lines of {log}:", *(f"  {line}" for line in lines)])


def _signal_group(leader: subprocess.Popen[bytes], signal_number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):  # the group is empty (PermissionError on macOS)
        os.killpg(leader.pid, signal_number)
