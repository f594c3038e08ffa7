"""Converts every shutdown request into one exception, so that context managers run their cleanup."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class ShutdownRequested(BaseException):
    """The process received a termination signal, or its sentinel file or parent process no longer exists."""


@contextmanager
def handle_shutdown_requests(sentinel_file: Path | None) -> Iterator[None]:
    """Raises ShutdownRequested in the main thread on SIGINT, SIGTERM or SIGHUP.

    If `sentinel_file` is given, creates it, and also raises when it is deleted or the parent process exits. make does
    not forward SIGINT to a recipe, but it deletes the recipe's target, so the Makefile passes that as the sentinel.
    """
    for signal_number in _SIGNALS:
        signal.signal(signal_number, _handle_signal)
    if sentinel_file is None:
        yield
        return

    sentinel_file.parent.mkdir(parents=True, exist_ok=True)
    sentinel_file.touch()
    finished = threading.Event()
    threading.Thread(
        target=_monitor_sentinel_and_parent, args=(sentinel_file, os.getppid(), finished), daemon=True
    ).start()
    try:
        yield
    finally:
        finished.set()
        sentinel_file.unlink(missing_ok=True)


def _handle_signal(_signal_number: int, _frame: FrameType | None) -> None:
    # Ctrl-C causes a second signal through the sentinel file. Ignore it, so that it does not interrupt the cleanup.
    for signal_number in _SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)
    raise ShutdownRequested


def _monitor_sentinel_and_parent(sentinel_file: Path, parent_pid: int, finished: threading.Event) -> None:
    while not finished.wait(0.2):
        if not sentinel_file.exists() or os.getppid() != parent_pid:
            os.kill(os.getpid(), signal.SIGTERM)
            return
