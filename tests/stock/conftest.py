"""Fixtures for tests of the built program. A test may be `async def`."""

import asyncio
import inspect
import itertools
import tempfile
from pathlib import Path

import pytest
import txaio

from harness import Router
from harness.caps import memory_cap
from harness.cluster import Cluster
from harness.nats import Nats

TEST_DEADLINE = 120
# Of the nine pairs of transport and serializer, those that a cluster is tried with.
SPREAD = {("ws", "json"), ("tcp", "msgpack"), ("unix", "cbor")}


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="three nodes in place of each router")
    parser.addoption("--scale", type=int, default=1, help="multiplies the loads in abuse/")
    parser.addoption("--measure", action="store_true", help="times a bystander in abuse/")


def pytest_collection_modifyitems(config, items):
    def suits_cluster(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        pair = (given.get("transport"), given.get("serializer"))
        return not item.get_closest_marker("one_process") and (None in pair or pair in SPREAD)

    if config.getoption("--cluster", default=False):
        config.hook.pytest_deselected(items=[item for item in items if not suits_cluster(item)])
        items[:] = filter(suits_cluster, items)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    fixtures = pyfuncitem.funcargs
    call = test(**{name: fixtures[name] for name in inspect.signature(test).parameters})
    deadline = TEST_DEADLINE * pyfuncitem.config.getoption("--scale", default=1)
    fixtures["loop"].run_until_complete(asyncio.wait_for(call, deadline))
    return True


@pytest.fixture(autouse=True)
def loop():
    with asyncio.Runner() as runner:
        txaio.config.loop = runner.get_loop()
        yield runner.get_loop()


@pytest.fixture
def scratch():
    """An empty directory, with a path short enough for a Unix socket."""
    with tempfile.TemporaryDirectory(prefix="spillway-") as directory:
        yield Path(directory)


@pytest.fixture(scope="session")
def shared_nats():
    """Three nats-servers, for the tests that do them no harm."""
    with tempfile.TemporaryDirectory(prefix="spillway-") as directory:
        servers = Nats(Path(directory, "nats"))
        yield servers
        servers.close()


@pytest.fixture
def nats(shared_nats):
    yield shared_nats
    shared_nats.delete_streams()


@pytest.fixture
def run_to_the_end(loop):
    """Takes a Router or a Cluster, and waits until it is ready.

    After the test it must exit with 0, and without a sanitizer's report.
    """
    routers = []

    def run(router):
        routers.append(router)
        router.wait_until_ready()
        return router

    yield run
    faults = [loop.run_until_complete(router.finish()) for router in routers]
    assert not any(faults), faults


@pytest.fixture
def start_cluster(nats, scratch, run_to_the_end):
    """A lease that a loaded machine cannot miss, unless the test wants another."""
    numbers = itertools.count()

    def start(config="", lease="20s", **options):
        directory = scratch / f"cluster{next(numbers)}"
        return run_to_the_end(Cluster(directory, nats, config, lease=lease, **options))

    return start


@pytest.fixture
def start_router(request, scratch):
    if request.config.getoption("--cluster", default=False):
        return request.getfixturevalue("start_cluster")
    run, numbers = request.getfixturevalue("run_to_the_end"), itertools.count()

    def start(config="", **options):
        return run(Router(scratch / f"router{next(numbers)}", config, **options))

    return start


@pytest.fixture
def router(start_router):
    """A router with the default configuration."""
    return start_router()


@pytest.fixture
def capped(start_router, loop):
    """Starts a router under a cap on memory, and a neighbour who must outlast the test."""
    routers = []

    async def start(config=""):
        routers.append(router := start_router(config, rlimits=memory_cap()))
        router.neighbour = await router.join()
        return router

    yield start
    for router in routers:
        loop.run_until_complete(router.assert_serving(router.neighbour))


@pytest.fixture(params=["ws", "tcp", "unix"])
def transport(request):
    return request.param


@pytest.fixture(params=["json", "msgpack", "cbor"])
def serializer(request):
    return request.param
