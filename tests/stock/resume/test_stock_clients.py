"""Autobahn for Python, Autobahn|JS in Node and in Chromium, and wampy miss nothing behind nginx.

All four go through each test together, as most of its time is their own wait before they reconnect.
"""

import pytest

from harness import eventually
from harness.nats import free_port
from resume.backend import CONFIG, Authenticator, Feed
from resume.clients import NAMES, StockClients
from resume.nginx import Nginx

pytestmark = pytest.mark.one_process


@pytest.fixture
def ports():
    first = free_port(3)
    return range(first, first + 3)


@pytest.fixture
def nginx(scratch, ports):
    proxy = Nginx(scratch / "nginx", ports)
    yield proxy
    proxy.kill()


@pytest.fixture
def stock_clients(nginx, loop):
    loop.run_until_complete(nginx.start())
    return StockClients().running(f"127.0.0.1:{nginx.port}")


async def test_nothing_is_missed_when_nginx_freezes_and_dies(
    start_router, ports, nginx, stock_clients
):
    router, feed = start_router(CONFIG, port=ports[0]), Feed()
    await Authenticator().move_to(router)
    admin = await router.join("unix")

    async with stock_clients as clients:
        async with feed.flowing(router):
            await clients.have_received(100)
            nginx.freeze()
            await feed.advances()  # into sockets that nobody will read
            nginx.kill()
            await eventually(
                lambda: admin.call("spillway.session.parked"), lambda all_: len(all_) == len(NAMES)
            )
            await feed.advances()
            await nginx.start()
            await clients.have_joined(2)
            await feed.advances()
        await clients.assert_nothing_missed(feed.publications, returns=1)


async def test_nothing_is_missed_when_the_router_restarts(
    start_router, ports, nginx, stock_clients
):
    router, feed, authenticator = start_router(CONFIG, port=ports[0]), Feed(), Authenticator()
    await authenticator.move_to(router)

    async with stock_clients as clients:
        async with feed.flowing(router):
            await clients.have_received(100)
            nginx.send_to(None)  # so that events are published before the clients are back
            router.stop()
            assert await router.exited() == 0

        router = start_router(CONFIG, port=ports[0], data_dir=router.data_dir)
        await authenticator.move_to(router)
        async with feed.flowing(router):
            await feed.advances()
            nginx.send_to(ports[0])
            await clients.have_joined(2)
            await feed.advances()
        await clients.assert_nothing_missed(feed.publications, returns=1)


async def test_nothing_is_missed_in_a_rolling_restart_that_also_cuts_logins_short(
    start_cluster, ports, nginx, stock_clients
):
    cluster, feed, authenticator = start_cluster(CONFIG, ws_ports=ports), Feed(), Authenticator()
    await cluster.agreed("unix")
    await authenticator.move_to(cluster.nodes[2])

    def stop(index):
        nginx.send_to(ports[(index + 1) % 3])
        cluster.nodes[index].stop()

    async def start_again(index):
        assert await cluster.nodes[index].exited() == 0
        cluster.restart(index)
        await cluster.nodes[index].logged(r"\bready\n")
        cluster.wait_until_ready()
        await cluster.agreed("unix")

    async with stock_clients as clients:
        await cluster.agreed("unix")  # on the subscriptions
        async with feed.flowing(cluster.nodes[2]):
            await clients.have_received(100)
            authenticator.hold()
            stop(0)
            await start_again(0)

            await eventually(lambda: authenticator.waiting, lambda count: count == len(NAMES))
            stop(1)
            await cluster.nodes[1].exited()
            authenticator.release()
            await start_again(1)
            await clients.have_joined(2)

        # Two publishers have no order between them, so the first one's events must have arrived.
        await clients.have_received(len(feed.publications))
        await authenticator.move_to(cluster.nodes[1])
        async with feed.flowing(cluster.nodes[1]):
            await feed.advances()
            stop(2)
            await start_again(2)
            await clients.have_joined(3)
            await feed.advances()
        await clients.assert_nothing_missed(feed.publications, returns=2)
