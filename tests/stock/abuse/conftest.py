"""Each test here puts one kind of load on a router that is under a cap on memory.

With --measure they are benchmarks too: a bystander times its round trips throughout, and a table
at the end gives the longest and the router's peak memory. --scale multiplies the loads, and not the
caps.
"""

import re
import resource
from pathlib import Path

import pytest

from harness.bystander import Bystander
from harness.caps import MIB, memory_cap

TARGET_MS = 100
rows = []


def peak_mib(router):
    status = Path(f"/proc/{router.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) / 1024


@pytest.fixture
def scale(request):
    return request.config.getoption("--scale", default=1)


@pytest.fixture
def descriptors():
    """How many sockets the test may open."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield limits[1] - 200
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture
def measure(request, run_to_the_end):
    """Takes a router, or a cluster's node, to be measured from now until the test ends.

    The realm must admit an anonymous client that publishes to harness.sync.
    """
    measured = []

    def start(router, realm="realm1"):
        if request.config.getoption("--measure", default=False):
            measured.append((router, Bystander(router.urls["ws"], realm)))

    yield start
    for router, bystander in measured:
        rows.append((request.node.name, peak_mib(router), bystander.finish()))


@pytest.fixture
def abused(start_router, measure, loop):
    """Starts a router under a cap of `memory`, and a neighbour who must outlast the test."""
    routers = []

    async def start(config="", memory=384 * MIB, **options):
        routers.append(router := start_router(config, rlimits=memory_cap(memory), **options))
        router.neighbour = await router.join()
        measure(router)
        return router

    yield start
    for router in routers:
        loop.run_until_complete(router.assert_serving(router.neighbour))


def pytest_terminal_summary(terminalreporter):
    if rows:
        terminalreporter.write_line("| Load | Peak memory, MiB | Longest round trip, ms |")
        terminalreporter.write_line("|---|---|---|")
    for name, memory, longest in rows:
        verdict = "" if longest < TARGET_MS else f" (missed: not under {TARGET_MS})"
        terminalreporter.write_line(f"| {name} | {memory:.0f} | {longest:.0f}{verdict} |")
