"""The batched WebSocket subprotocols."""

import json

import pytest

from harness import Wamp
from harness.bare import ROLES
from harness.dialing import join_at
from harness.session import SERIALIZERS


async def join_batched(router, serializer):
    session = await join_at(router, "ws", serializers=[SERIALIZERS[serializer](batched=True)])
    assert session.protocol.websocket_protocol_in_use == f"wamp.2.{serializer}.batched"
    return session


async def test_autobahn_gets_the_batched_subprotocol_that_it_prefers(router):
    session = await join_at(router, "ws")
    assert session.protocol.websocket_protocol_in_use.endswith(".batched")
    await router.assert_serving(session)


async def test_batched_and_plain_sessions_understand_each_other(router, serializer):
    batched, plain = await join_batched(router, serializer), await router.join()
    await batched.register(lambda value: value, "echo")
    for value in ["\x1e and \x18 are separators", b"\x1e\0", "x" * 100_000]:
        assert await plain.call("echo", value) == value


async def test_a_backlog_arrives_in_order_in_few_messages(router, serializer):
    subscriber = await join_batched(router, serializer)
    inbox = await subscriber.watch("news")
    subscriber.stall()
    await router.flood("news", 10_000, size=1000)
    subscriber.resume()
    assert await inbox.values(10_000) == list(range(10_000))
    assert subscriber.protocol.trafficStats.incomingWebSocketMessages < 2500


async def test_one_batch_may_hold_hello_and_what_follows(router):
    inbox = await (await router.join()).watch("news")
    client = await router.dial()
    await client.upgrade("wamp.2.json.batched")
    messages = [[Wamp.HELLO, "realm1", ROLES]]
    messages += [[Wamp.PUBLISH, n, {}, "news", [n]] for n in (1, 2, 3)]
    await client.send("".join(json.dumps(message) + "\x1e" for message in messages).encode())
    assert await inbox.values(3) == [1, 2, 3]
    _, welcome = await client.read_frame()
    assert welcome.endswith(b"}]\x1e")


@pytest.mark.parametrize(("batch", "cause"), [(b"", "no message"), (b"[1]", "0x1e")])
async def test_a_broken_batch_closes_the_connection(router, batch, cause):
    client = await router.dial()
    await client.upgrade("wamp.2.json.batched")
    await client.send(batch)
    ending = await client.ending()
    assert ending.close_code == 1002
    assert cause in ending.close_reason
