"""Each test file runs in its own process with its own PostgreSQL cluster. Each test gets a new database."""

import os
import random
import resource
from contextlib import ExitStack

import pytest
from harness import Cluster, Harness
from receivers import Receivers

from local import ports


@pytest.fixture(scope="session", autouse=True)
def worker_port_range():
    """Gives each xdist worker a disjoint port range, so that none takes a port whose server is restarting."""
    first_port = 10_000 + 500 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    free_ports = filter(ports.is_free, random.sample(range(first_port, first_port + 500), 500))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ports, "find_free_port", lambda: next(free_ports))
        yield


@pytest.fixture(scope="session", autouse=True)
def raised_open_file_limit():
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 65_536), hard_limit))


@pytest.fixture(scope="module")
def cluster():
    with Cluster.create_temporary() as cluster:
        yield cluster


@pytest.fixture
def harness(cluster, tmp_path):
    """A harness with an empty database and no running server."""
    cluster.start()
    with ExitStack() as exit_stack:
        yield Harness(cluster.create_database(), tmp_path, exit_stack)


@pytest.fixture
def server(harness):
    return harness.start_server()


@pytest.fixture
def receivers():
    with Receivers.start_server() as receivers:
        yield receivers
