"""One large event that matches thousands of wildcards is held once, in memory and on disk."""

import pytest

from harness.bare import Wamp
from harness.caps import MIB, is_sanitized
from harness.waiting import eventually

PAYLOAD = "".join(f"{n:07} " for n in range(MIB // 8))
COMPONENTS = 18
TOPIC = ".".join("t" * COMPONENTS)
SERIALIZERS = ("msgpack", "json", "cbor")
# Reading it all would take the test gigabytes.
SAMPLE = 24


@pytest.fixture
def wildcards(scale):
    return (250 if is_sanitized() else 2500) * scale


def pattern(number):
    """Each number gives another pattern that matches the topic."""
    return ".".join("" if number >> bit & 1 else "t" for bit in range(COMPONENTS))


async def subscribe(client, numbers):
    """Returns the ids of the subscriptions."""
    ids = set()
    for start in range(0, len(numbers), 250):
        batch = numbers[start : start + 250]
        options = {"match": "wildcard"}
        await client.send(
            *([Wamp.SUBSCRIBE, client.next_request(), options, pattern(n)] for n in batch)
        )
        ids.update([(await client.expect(Wamp.SUBSCRIBED))[2] for _ in batch])
    return ids


async def publish(router, count=1):
    publisher = await router.bare("unix", "msgpack")
    for serial in range(count):
        await publisher.send([Wamp.PUBLISH, publisher.next_request(), {}, TOPIC, [serial, PAYLOAD]])
    await publisher.sync()


async def read_events(client, ids, count):
    """Each is of another of these subscriptions."""
    for _ in range(count):
        _, subscription, _, details, (serial, payload) = await client.expect(Wamp.EVENT)
        ids.remove(subscription)
        assert (details, serial, payload == PAYLOAD) == ({"topic": TOPIC}, 0, True)


async def backlog_of(router, client, condition):
    return await eventually(
        lambda: router.neighbour.call("spillway.session.backlog", session=client.id), condition
    )


@pytest.mark.parametrize(("transport", "serializer"), [("unix", "msgpack"), ("ws", "json")])
async def test_one_session_holds_the_wildcards(abused, wildcards, transport, serializer):
    router = await abused(memory=192 * MIB)
    client = await router.bare(transport, serializer)
    ids = await subscribe(client, range(wildcards))

    await publish(router)
    account = await backlog_of(router, client, lambda account: account["enqueued"] == wildcards)
    assert (account["dropped"], account["spilled_bytes"]) == (0, 0)
    await read_events(client, ids, SAMPLE)


async def test_a_resumable_session_holds_the_wildcards(abused, wildcards):
    router = await abused(memory=192 * MIB)
    client = await router.bare("ws", "msgpack", authextra={"resume": "an id of sixteen bytes"})
    ids = await subscribe(client, range(wildcards))

    await publish(router)
    await read_events(client, ids, SAMPLE)
    assert router.spill_files() == []
    # Else the shutdown would save every event whole.
    await router.neighbour.call("wamp.session.kill", client.id)


async def test_many_sessions_hold_the_wildcards(abused, wildcards, scale, descriptors):
    router = await abused(memory=192 * MIB)
    sessions = min(wildcards // scale, descriptors)
    clients = {}
    for number in range(sessions):
        client = await router.bare("unix", SERIALIZERS[number % len(SERIALIZERS)])
        clients[client] = await subscribe(client, range(number, wildcards, sessions))

    await publish(router)
    for client in list(clients)[-SAMPLE:]:
        await read_events(client, clients[client], len(clients[client]))
    assert router.spill_files() == []


async def test_the_payload_spills_once(abused, wildcards, scale):
    events = 3
    router = await abused(f'[overflow]\nmemory = "64KiB"\ndisk = "{8 * scale}MiB"', 192 * MIB)
    clients = {}
    for number in range(2):
        client = await router.bare("unix", "msgpack")
        clients[client] = await subscribe(client, range(number, wildcards, 2))

    await publish(router, events)
    for client, ids in clients.items():
        least = (events * len(ids) - 2) * MIB
        await backlog_of(
            router, client, lambda account, least=least: account["spilled_bytes"] > least
        )
        await read_events(client, ids, SAMPLE)
