"""Unfinished messages are held within max_input, and honest senders still get through."""

import asyncio
import contextlib

import pytest

from harness import Wamp
from harness.caps import MIB, is_sanitized
from harness.http import scrape

# With a sanitizer everything is a sixteenth, and so is the budget.
SIZE = (1 if is_sanitized() else 16) * MIB
LIMITS = f'[limits]\nmax_message = "{SIZE}B"\nmax_input = "{16 * SIZE}B"\n'
FRAGMENT = 60_000
ALLOWANCE = 4096  # what each connection may hold beyond the budget, which the metric includes


def unfinished(client, shape):
    if shape == "fragments":
        first = b"\x02" + client.frame(bytes(FRAGMENT))[1:]
        return first + (b"\x00" + first[1:]) * (SIZE // FRAGMENT - 1)
    return client.header(SIZE - 1) + bytes(SIZE - 2)


async def stall(client, data):
    """Returns how the router ended the connection."""
    with contextlib.suppress(ConnectionError):
        await client.write_patiently(data)
    await client.readable()
    return await client.ending()


async def publish_large(client):
    request = [Wamp.PUBLISH, client.next_request(), {"acknowledge": True}, "large"]
    await client.write_patiently(client.frame(client.encode([*request, [bytes(SIZE - 100)]])))
    await client.expect(Wamp.PUBLISHED)


@pytest.mark.parametrize(
    ("transport", "shape"), [("ws", "frame"), ("ws", "fragments"), ("tcp", "frame")]
)
async def test_unfinished_messages_give_way_to_an_honest_sender(abused, scale, transport, shape):
    router = await abused(LIMITS, memory=640 * MIB)
    clients = [await router.bare(transport, "msgpack") for _ in range(120 * scale)]
    data = memoryview(unfinished(clients[0], shape))
    stalls = [asyncio.create_task(stall(client, data)) for client in clients]
    ending = await next(asyncio.as_completed(stalls))
    assert f"{16 * SIZE} bytes (max_input)" in ending.farewell[0]["message"]
    assert ending.close_code == (1013 if transport == "ws" else None)
    metrics = await scrape(router)
    assert metrics["connections_limited_total{limit=max_input}"] > 0
    assert 0 < metrics["input_bytes"] <= 16 * SIZE + len(clients) * ALLOWANCE

    await publish_large(await router.bare(transport, "msgpack"))
    await router.flood("small", 1000, size=5000)
    for task in stalls:
        task.cancel()
    await asyncio.wait(stalls)


async def test_honest_senders_of_more_than_the_budget_take_turns(abused, scale):
    router = await abused(LIMITS, memory=640 * MIB)
    clients = [await router.bare("ws", "msgpack") for _ in range(40 * scale)]
    request = [Wamp.PUBLISH, 1, {"acknowledge": True}, "large", [bytes(SIZE - 100)]]
    data = memoryview(clients[0].frame(clients[0].encode(request)))
    await asyncio.gather(*(client.write_patiently(data) for client in clients))
    for client in clients:
        await client.expect(Wamp.PUBLISHED)


async def test_a_later_login_message_has_the_small_limit_too(router):
    client = await router.bare()
    await client.send([Wamp.GOODBYE, {}, "wamp.close.normal"])
    await client.expect(Wamp.GOODBYE)
    await client.send(
        [Wamp.HELLO, "realm1", {"roles": {"caller": {}}, "authextra": {"a": "x" * 70_000}}]
    )
    details, _ = (await client.ending()).farewell
    assert details["message"] == "HELLO may have 65536 bytes (max_login_message)"
