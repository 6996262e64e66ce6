"""Fixtures for tests of the built program. A test may be `async def`."""

import asyncio
import inspect
import tempfile
from pathlib import Path

import pytest
import txaio

from harness import Router
from harness.caps import memory_cap

TEST_DEADLINE = 120


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    fixtures = pyfuncitem.funcargs
    call = test(**{name: fixtures[name] for name in inspect.signature(test).parameters})
    fixtures["loop"].run_until_complete(asyncio.wait_for(call, TEST_DEADLINE))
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


@pytest.fixture
def start_router(loop, scratch):
    """Starts a Router. After the test it must exit with 0, and without a sanitizer's report."""
    routers = []

    def start(config="", **options):
        directory = scratch / f"router{len(routers)}"
        routers.append(Router(directory, config, **options))
        routers[-1].wait_until_ready()
        return routers[-1]

    yield start
    faults = [loop.run_until_complete(router.finish()) for router in routers]
    assert not any(faults), faults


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
