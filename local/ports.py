"""Selects free TCP ports on the loopback interface."""

import random
import socket

from local import LocalStackError, prerequisites

HOST = "127.0.0.1"

# Below the kernel's ephemeral port range, so no outgoing connection takes a selected port before it is bound.
_CANDIDATE_PORTS = range(20_000, 30_000)


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def find_free_port() -> int:
    return next(port for port in random.sample(_CANDIDATE_PORTS, 100) if is_free(port))


def select_port(requested_port: int | None) -> int:
    """Returns `requested_port`, or a free port if it is None. Raises LocalStackError if it is in use."""
    if requested_port and not is_free(requested_port):
        option = "--port" if prerequisites.IS_PREBUILT else "PORT="
        raise LocalStackError(
            f"port {requested_port} is taken. Stop its listener, or choose another port with `{option}`."
        )
    return requested_port or find_free_port()
