"""Autobahn for Python does publish/subscribe and calls on every transport and serializer."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from autobahn.wamp.exception import ApplicationError
from autobahn.wamp.types import CallResult

from harness import fails_with, soon

AWKWARD_VALUES = [
    b"\x00\xff\x80binary",
    b"",
    2**53 + 1,
    2**63 - 1,
    -(2**63),
    2**64 - 1,
    0.1,
    -1.5e300,
    'caf\u00e9 \U0001f30a "quoted" \\ \n',
    None,
    True,
    {"nested": [{"bytes": b"\x01\x02"}, [], {}]},
]


async def test_events_arrive_in_order_until_unsubscribed(router, transport, serializer):
    subscriber = await router.join(transport, serializer)
    publisher = await router.join(transport, serializer)
    inbox = await subscriber.watch("news", "end")

    for n in range(100):
        publisher.publish("news", n, "text", key={"n": n})
    for n in range(100):
        event = await inbox.next()
        assert (event.topic, event.args, event.kwargs) == ("news", [n, "text"], {"key": {"n": n}})

    await inbox.subscriptions[0].unsubscribe()
    await publisher.announce("news", "unwanted")
    await publisher.announce("end")
    event = await inbox.next()
    assert (event.topic, event.args, event.kwargs) == ("end", [], {})

    publisher.leave()
    assert (await publisher.ended()).reason == "wamp.close.goodbye_and_out"


async def test_calls_return_results_and_errors_until_unregistered(router, transport, serializer):
    callee = await router.join(transport, serializer)
    caller = await router.join(transport, serializer)

    def divide(a, by):
        if by == 0:
            raise ApplicationError("app.error.zero", "cannot divide", dividend=a)
        return CallResult(a // by, remainder=a % by)

    registration = await callee.register(divide, "divide")
    results = await soon(asyncio.gather(*(caller.call("divide", n, by=3) for n in range(50))))
    assert [(r.results[0], r.kwresults["remainder"]) for r in results] == [
        divmod(n, 3) for n in range(50)
    ]

    with fails_with("app.error.zero") as error:
        await caller.call("divide", 7, by=0)
    assert (error.value.args, error.value.kwargs) == (("cannot divide",), {"dividend": 7})
    with fails_with("wamp.error.procedure_already_exists"):
        await caller.register(divide, "divide")

    await registration.unregister()
    with fails_with("wamp.error.no_such_procedure"):
        await caller.call("divide", 1, by=1)


def test_autobahn_on_twisted_publishes_and_calls(router, transport, serializer):
    client = Path(__file__).with_name("twisted_client.py")
    command = [sys.executable, client, router.urls[transport], serializer]
    output = subprocess.check_output(command, text=True, timeout=60)
    assert output.splitlines() == [r"event b'\x00\xff'", f"result {2**62 + 1}"]


@pytest.mark.parametrize("other", ["json", "msgpack", "cbor"])
async def test_values_survive_between_serializers(router, serializer, other):
    sender, receiver = await router.join("ws", serializer), await router.join("tcp", other)
    inbox = await receiver.watch("values")
    await receiver.register(lambda values: values, "echo")

    await sender.announce("values", *AWKWARD_VALUES, named=AWKWARD_VALUES)
    event = await inbox.next()
    # By repr, because 1 == 1.0 == True.
    assert repr(event.args) == repr(event.kwargs["named"]) == repr(AWKWARD_VALUES)
    assert repr(await sender.call("echo", AWKWARD_VALUES)) == repr(AWKWARD_VALUES)


async def test_a_message_of_many_reads_arrives_whole(router, transport):
    callee, caller = await router.join(transport, "cbor"), await router.join(transport, "msgpack")
    await callee.register(lambda value: value, "echo")
    value = bytes(range(256)) * 4096
    assert await caller.call("echo", value) == value


async def test_patterns_match_and_tell_the_topic(router):
    subscriber, publisher = await router.join(), await router.join()
    by_prefix = await subscriber.watch("shop.order", match="prefix")
    by_wildcard = await subscriber.watch("shop..paid", match="wildcard")

    for topic in ["shop.cart.paid.late", "shop.cart.paid", "shop.orders", "shop.order.paid"]:
        await publisher.announce(topic)

    assert [(await by_prefix.next()).topic for _ in range(2)] == ["shop.orders", "shop.order.paid"]
    assert (await by_wildcard.next()).topic == "shop.cart.paid"
    assert (await by_wildcard.next()).topic == "shop.order.paid"


async def test_a_publisher_gets_its_own_event_only_on_request(router):
    session = await router.join()
    inbox = await session.watch("news")
    await session.announce("news", "excluded")
    await session.announce("news", "included", exclude_me=False)
    assert await inbox.value() == "included"


async def test_realms_are_separate_and_an_unknown_one_is_refused(start_router):
    router = start_router('[[realm]]\nname = "a"\n[[realm]]\nname = "b"')
    in_a, in_b = await router.join(realm="a"), await router.join(realm="b")
    inbox = await in_a.watch("news")
    await in_a.register(lambda: None, "only.in.a")

    await in_b.announce("news", "from b")
    await in_a.announce("news", "from a", exclude_me=False)
    assert await inbox.value() == "from a"
    with fails_with("wamp.error.no_such_procedure"):
        await in_b.call("only.in.a")
    with fails_with("wamp.error.no_such_realm"):
        await router.join(realm="c")
