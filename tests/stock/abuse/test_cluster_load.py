"""Changes to a cluster's shared state in bulk cost no node its lease, and do not pile up.

A loaded machine can miss the default lease whatever the router does, so only the benchmark has it.
The tests assert instead how far the slowest node is behind the client, which bounds what a renewal
can wait for.
"""

import asyncio

import pytest

from harness.bare import Wamp
from harness.caps import MIB, is_sanitized, memory_cap

RETAIN = {"retain": True, "acknowledge": True}


@pytest.fixture
def cluster(request, start_cluster, measure, loop):
    is_benchmark = request.config.getoption("--measure", default=False)
    # On one thread, no message is on its way to the realm when its client is paused.
    cluster = start_cluster(
        lease="3s" if is_benchmark else "90s", threads=1, rlimits=memory_cap(1024 * MIB)
    )
    loop.run_until_complete(cluster.agreed())
    for node in cluster.nodes:
        measure(node)
    yield cluster
    loop.run_until_complete(cluster.agreed())
    assert "could not renew" not in cluster.log
    assert "taken it for dead" not in cluster.log
    assert not (is_benchmark and "out of the cluster" in cluster.log)


async def applied_by(observer):
    reply = await observer.request(Wamp.CALL, {}, "spillway.cluster.status")
    return reply[3][0]["applied"]


async def load(cluster, requests, count, reply_type, most_behind):
    """Sends `count` requests, of one change each, without waiting for the replies."""
    observers = [await node.bare() for node in cluster.nodes]
    client = await cluster.nodes[0].bare(serializer="msgpack")
    before = await applied_by(observers[0])

    async def send():
        for n in range(count):
            message_type, *fields = requests(n)
            await client.send([message_type, client.next_request(), *fields])

    async def receive():
        for _ in range(count):
            await client.expect(reply_type)

    await asyncio.gather(send(), receive())
    behind = [before + count - await applied_by(observer) for observer in observers]
    # A starved node can lose its connection to NATS, and then start again from a snapshot.
    assert max(behind) <= most_behind or "being rebuilt" in cluster.log


async def test_large_retained_events_are_read_as_fast_as_all_nodes_apply_them(cluster, scale):
    topics = 5 if is_sanitized() else 120
    count = topics * scale
    padding = bytes(1_000_000)

    def publish(n):
        return Wamp.PUBLISH, RETAIN, f"big.{n % topics}", [n, padding]

    await load(cluster, publish, count, Wamp.PUBLISHED, most_behind=3)

    await cluster.agreed()
    for node in cluster.nodes:
        reader = await node.bare(serializer="msgpack")
        await reader.subscribe(f"big.{topics - 1}", get_retained=True)
        assert (await reader.expect(Wamp.EVENT))[4] == [count - 1, padding]
