"""Requests whose work or answer grows with the realm hold up nobody else."""

import asyncio

import pytest

from harness import Wamp
from harness.caps import MIB, is_sanitized

RETAIN = {"retain": True}
TOPICS = 2000 if is_sanitized() else 100_000
# On the realm's thread, and on others.
spread = pytest.mark.parametrize("spread_after", [1000, 1], ids=["one thread", "spread"])


def numbered(client, *requests):
    return [[kind, client.next_request(), *fields] for kind, *fields in requests]


@spread
async def test_subscribers_get_100_mb_of_retained_events_within_the_budget(
    abused, scale, spread_after
):
    # Without a disk, a backlog past the budget would end its session.
    router = await abused(
        f"spread_after = {spread_after}\n[overflow]\ndisk = '0B'", memory=512 * MIB
    )
    size = 100_000 if is_sanitized() else 1_000_000
    publisher = await router.bare("unix", "msgpack")
    for n in range(100):
        await publisher.send(
            *numbered(publisher, [Wamp.PUBLISH, RETAIN, f"r.{n:02}", [n, bytes(size)]])
        )
    await publisher.sync()

    async def read(client):
        for n in range(100):
            *_, details, (number, padding) = await client.expect(Wamp.EVENT)
            assert (details["retained"], number, len(padding)) == (True, n, size)
        await client.sync()

    clients = [await router.bare("unix", "msgpack") for _ in range(20 * scale)]
    for client in clients:
        await client.subscribe("r.", match="prefix", get_retained=True)
    await asyncio.gather(*map(read, clients))


@spread
@pytest.mark.parametrize("kind", ["get_retained", "topic.list"])
async def test_pipelined_searches_are_answered_in_turn_with_other_sessions(
    abused, scale, spread_after, kind
):
    router = await abused(f"spread_after = {spread_after}\n")
    owner = await router.bare("unix", "msgpack")
    if kind == "get_retained":
        await owner.send(
            *numbered(owner, *([Wamp.PUBLISH, RETAIN, f"t.{n}.a", [n]] for n in range(TOPICS)))
        )
        search = [Wamp.SUBSCRIBE, {"match": "wildcard", "get_retained": True}, "..none"]
    else:
        await owner.send(
            *numbered(owner, *([Wamp.SUBSCRIBE, {}, f"t.{n}.a"] for n in range(TOPICS)))
        )
        for _ in range(TOPICS):
            await owner.expect(Wamp.SUBSCRIBED)
        search = [Wamp.CALL, {}, "spillway.topic.list", [], {"contains": "t.", "limit": 1}]
    await owner.sync()

    news = await router.neighbour.watch("news")
    client = await router.bare("unix", "msgpack")
    # The test awaits only the first of them. The others keep the last message far behind.
    requests = numbered(
        client, *[search] * (500 * scale + 2500), [Wamp.PUBLISH, {}, "news", ["last"]]
    )
    data = b"".join(client.frame(client.encode(request)) for request in requests)
    writing = asyncio.create_task(client.write_patiently(data))
    for _, request, *_ in requests[: 500 * scale]:
        reply = await client.receive()
        assert reply[1] == request
        assert kind == "get_retained" or reply[3][0]["total"] == TOPICS
        if request == 1:
            await router.neighbour.announce("news", "meanwhile", exclude_me=False)
            assert await news.value() == "meanwhile"
    await writing


@spread
async def test_what_a_client_sent_before_it_hung_up_is_routed_however_long_that_takes(
    abused, spread_after
):
    router = await abused(f"spread_after = {spread_after}\n")
    subscriber = await router.bare("unix", "msgpack")
    await subscriber.subscribe("news")
    # The filter makes each publication costly enough for the write to take many slices.
    options = {"exclude_authid": [f"user{n}" for n in range(50)]}
    for _ in range(3):
        client = await router.bare("unix", "msgpack")
        await client.send(
            *numbered(client, *([Wamp.PUBLISH, options, "news", [n]] for n in range(2000)))
        )
        client.drop()
        for n in range(2000):
            assert (await subscriber.expect(Wamp.EVENT))[4] == [n]
