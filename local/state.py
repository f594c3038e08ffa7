"""The state directory, in which a local stack stores its lock file, stack.json and logs."""

import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from local import ROOT, LocalStackError

DEV_DIRECTORY = ROOT / ".local"
SERVE_DIRECTORY = DEV_DIRECTORY / "serve"


@contextmanager
def lock_directory(state_directory: Path) -> Iterator[None]:
    """Locks `state_directory` exclusively until the context exits, and deletes any stale stack.json."""
    state_directory.mkdir(parents=True, exist_ok=True)
    with (state_directory / "lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            owner_pid = (state_directory / "lock").read_text()
            raise LocalStackError(
                f"a stack is already up in {state_directory}. Stop it with Ctrl-C or `kill {owner_pid}`."
            ) from None
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)
        (state_directory / "stack.json").unlink(missing_ok=True)
        yield


@contextmanager
def publish_stack_file(description: Mapping[str, object], state_directory: Path) -> Iterator[Path]:
    """Writes `description` to stack.json in `state_directory`, yields its path, and deletes it on exit."""
    path = state_directory / "stack.json"
    try:
        write_json_atomically(description, path)
        yield path
    finally:
        path.unlink(missing_ok=True)


def write_json_atomically(contents: Mapping[str, object], path: Path) -> None:
    """Replaces `path` with `contents` as JSON. The file has mode 0600 because it contains secrets."""
    temporary_file = path.with_suffix(".draft")
    temporary_file.touch(mode=0o600)
    temporary_file.write_text(json.dumps(contents, indent=2) + "\n")
    temporary_file.replace(path)
