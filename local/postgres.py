"""Runs a private PostgreSQL cluster on the loopback interface, using the system's binaries."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from local import LocalStackError, ports, processes, progress, system_packages

_MIN_VERSION = 14
_ROLE = "taskhook"
# PostgreSQL refuses to run as root.
_OS_USER = "nobody" if os.geteuid() == 0 else None


@dataclass(frozen=True)
class Postgres:
    url: str
    process: subprocess.Popen[bytes]
    log: Path


@cache
def get_bin_directory() -> Path:
    """Returns the directory that contains `initdb`, installing Debian's package if no supported version is found."""
    if not (directory := _find_bin_directory()):
        system_packages.install_packages(["postgresql"], f"the server needs PostgreSQL {_MIN_VERSION} or later")
    if not (directory := directory or _find_bin_directory()):
        raise LocalStackError(f"found no PostgreSQL {_MIN_VERSION} or later. Add a newer `initdb` to the PATH.")
    return directory


@contextmanager
def start_cluster(state_directory: Path, port: int, password: str) -> Iterator[Postgres]:
    """Starts PostgreSQL on `port` and yields it once it is ready, reusing any data in `state_directory`."""
    data_directory, log = _prepare_data_directory(state_directory), state_directory / "postgres.log"
    if not (data_directory / "PG_VERSION").exists():
        _initialise_cluster(data_directory, password, log)
    _stop_orphaned_postmaster(data_directory)
    options = ["-D", str(data_directory), "-h", ports.HOST, "-p", str(port), "-k", ""]
    with processes.start_process(
        [get_bin_directory() / "postgres", *options], log=log, cwd=data_directory, user=_OS_USER
    ) as process:
        try:
            postgres = Postgres(f"postgres://{_ROLE}:{password}@{ports.HOST}:{port}/postgres", process, log)
            progress.wait_until("PostgreSQL", lambda: _is_ready(postgres))
            yield postgres
        finally:
            # SIGINT requests a fast shutdown. SIGTERM would wait for every client to disconnect.
            process.send_signal(signal.SIGINT)


@contextmanager
def start_temporary_cluster() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        with start_cluster(Path(directory), ports.find_free_port(), secrets.token_hex(16)) as postgres:
            yield postgres


def run_with_empty_database(program: processes.Command) -> None:
    """Runs `program` with TASKHOOK_POSTGRES_URL and TASKHOOK_POSTGRES_PID set for a temporary cluster."""
    with start_temporary_cluster() as postgres:
        variables = {"TASKHOOK_POSTGRES_URL": postgres.url, "TASKHOOK_POSTGRES_PID": str(postgres.process.pid)}
        processes.run_command(program, env=os.environ | variables)


def execute_sql(url: str, statement: str, **variables: str) -> str:
    """Executes `statement` at `url` with `psql`, and returns its output. :'name' expands to `variables[name]`."""
    values = [f"--set={name}={value}" for name, value in variables.items()]
    options = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1", *values]
    environment = os.environ | {"PGCLIENTENCODING": "UTF8"}
    result = subprocess.run(
        [get_bin_directory() / "psql", *options, url],
        input=statement,
        env=environment,
        capture_output=True,
        encoding="utf-8",
    )
    if result.returncode != 0:
        raise LocalStackError(result.stderr.strip())
    return result.stdout.strip()


def _find_bin_directory() -> Path | None:
    # Debian installs each major version in a separate directory that is not on the PATH.
    by_version = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=_get_major_version, reverse=True)
    on_path = [Path(executable).resolve()] if (executable := shutil.which("initdb")) else []
    return next((initdb.parent for initdb in on_path + by_version if _get_major_version(initdb) >= _MIN_VERSION), None)


def _get_major_version(initdb: Path) -> int:
    """Returns the major version from the output of `initdb --version`, such as `initdb (PostgreSQL) 15.4`."""
    return int(subprocess.check_output([initdb, "--version"], text=True).split()[2][:2].rstrip("."))


def _prepare_data_directory(state_directory: Path) -> Path:
    """Creates the cluster's data directory if necessary, makes _OS_USER its owner, and returns its resolved path."""
    cluster_directory = state_directory / "postgres"
    if (
        _OS_USER
        and not cluster_directory.exists()
        and not all(path.stat().st_mode & 0o001 for path in [state_directory, *state_directory.parents])
    ):
        # _OS_USER cannot traverse to state_directory (under /root, for example), so store the data in /var/tmp.
        fallback_directory = Path("/var/tmp", f"taskhook-postgres-{os.urandom(6).hex()}")
        fallback_directory.mkdir()
        cluster_directory.unlink(missing_ok=True)
        cluster_directory.symlink_to(fallback_directory)
    data_directory = cluster_directory.resolve() / "data"
    data_directory.mkdir(parents=True, exist_ok=True)
    if _OS_USER:
        shutil.chown(data_directory, _OS_USER)
    return data_directory


def _initialise_cluster(data_directory: Path, password: str, log: Path) -> None:
    password_file = data_directory.with_name("password")
    password_file.touch(mode=0o600)
    password_file.write_text(password)
    if _OS_USER:
        shutil.chown(password_file, _OS_USER)
    options = [f"--username={_ROLE}", f"--pwfile={password_file}", "--auth=scram-sha-256", "--encoding=UTF8"]
    with progress.report_step("Creating a database"):
        processes.run_command(
            [get_bin_directory() / "initdb", *options, "--no-locale", data_directory],
            log=log,
            cwd=data_directory,
            user=_OS_USER,
        )
    password_file.unlink()


def _stop_orphaned_postmaster(data_directory: Path) -> None:
    """Stops the postmaster that a killed run left running in `data_directory`, if there is one.

    The PID in postmaster.pid may have been reused, so the process's working directory is checked first.
    """
    with suppress(FileNotFoundError, PermissionError, ProcessLookupError):
        pid = int((data_directory / "postmaster.pid").read_text().split()[0])
        if Path(f"/proc/{pid}/cwd").readlink() == data_directory:
            os.kill(pid, signal.SIGINT)
            progress.wait_until(
                "the previous run's PostgreSQL to stop", lambda: not (data_directory / "postmaster.pid").exists()
            )


def _is_ready(postgres: Postgres) -> bool:
    if postgres.process.poll() is not None:
        raise LocalStackError(f"PostgreSQL did not start.\n{processes.format_log_tail(postgres.log)}")
    return subprocess.run([get_bin_directory() / "pg_isready", "--quiet", "--dbname", postgres.url]).returncode == 0
