"""Progress output and polling."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from local import LocalStackError

T = TypeVar("T")


@contextmanager
def report_step(title: str) -> Iterator[None]:
    """Prints `title` when the context is entered, and the elapsed time when it exits without an error."""
    print(f"==> {title}", flush=True)
    start_time = time.monotonic()
    yield
    print(f"    done in {time.monotonic() - start_time:.0f} s", flush=True)


def wait_until(description: str, condition: Callable[[], T | None], timeout_seconds: float = 90) -> T:
    """Polls `condition` and returns its first truthy result. On timeout, raises an error that names `description`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise LocalStackError(f"timed out after {timeout_seconds:.0f} s waiting for {description}")
        time.sleep(0.2)
    return result
