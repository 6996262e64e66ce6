"""A client that floods, never reads or trickles costs its neighbour nothing."""

import asyncio
import contextlib

import pytest

from harness import Wamp, eventually
from harness.bare import Kind
from harness.caps import MIB
from harness.streams import ORDERS

SMALL_BUDGETS = '[overflow]\nmemory = "256KiB"\ndisk = "{}"\n'
EVICTED = "spillway.session.on_evicted"


async def test_replies_that_are_never_read_spill_and_then_cost_only_their_session(
    capped, transport
):
    router = await capped(SMALL_BUDGETS.format("1MiB"))
    evictions = await router.neighbour.watch(EVICTED)
    client = await router.bare(transport, "msgpack")
    question = [Wamp.CALL, 1, {}, "wamp.subscription.get", [await client.subscribe("x" * 1000)]]
    eviction = asyncio.create_task(evictions.value())
    with contextlib.suppress(ConnectionError):
        while not eviction.done():
            await client.send(*[question] * 200)
            await router.assert_serving(router.neighbour)
    assert (await eviction)["session"] == client.id
    assert (await eviction)["reason"] == "disk_budget"
    await eventually(router.spill_files, lambda files: not files)


@pytest.mark.parametrize("spread_after", [1, 100])
@pytest.mark.parametrize(
    "question",
    [
        [Wamp.SUBSCRIBE, {"get_retained": True}, "shop.order.1"],
        [Wamp.CALL, {}, "spillway.stream.read", ["orders"]],
    ],
    ids=["retained", "stored"],
)
async def test_small_requests_for_large_answers_are_taken_a_few_at_a_time(
    capped, spread_after, question
):
    router = await capped(f"spread_after = {spread_after}\n{SMALL_BUDGETS.format('16MiB')}{ORDERS}")
    evictions, news = await router.neighbour.watch(EVICTED), await router.neighbour.watch("news")
    # The copies of a retained event share its payload, and so would never reach a budget.
    policy = {"policy": "disconnect", "max_bytes": 16 * MIB}
    extra = {"slow_client": policy} if question[0] == Wamp.SUBSCRIBE else {}
    client = await router.bare("unix", "msgpack", authextra=extra)
    options = {"retain": True, "acknowledge": True}
    await client.request(Wamp.PUBLISH, options, "shop.order.1", [bytes(MIB)])

    def questions(count):
        return [[question[0], client.next_request(), *question[1:]] for _ in range(count)]

    # One that reads gets every answer, in order.
    asked = questions(10)
    await client.send(*asked)
    for _, request, *_ in asked:
        assert (await client.receive())[1] == request
        if question[0] == Wamp.SUBSCRIBE:
            await client.expect(Wamp.EVENT)

    # One that does not is evicted long before the router has come to the end of its write.
    await client.send(*questions(1000), [Wamp.PUBLISH, client.next_request(), {}, "news", ["late"]])
    assert (await evictions.value())["session"] == client.id
    await router.neighbour.announce("news", "first", exclude_me=False)
    assert await news.value() == "first"


async def test_pings_whose_answers_are_never_read_pile_up_nowhere(capped, transport):
    router = await capped()
    client = await router.bare(transport)
    count = 200_000 if transport == "ws" else 40_000  # past all that the kernel may hold
    pings = client.frame(bytes(125), Kind.PING) * count + client.frame(b"last", Kind.PING)
    flood = asyncio.create_task(client.write(pings))
    for _ in range(10):
        await router.assert_serving(router.neighbour)
    if transport == "ws":
        await flood  # it is read on, and gets only the latest answers
    answers = 0
    while await client.read_frame() != (Kind.PONG, b"last"):
        answers += 1
    await flood
    assert answers < count if transport == "ws" else answers == count


async def test_a_stalled_client_that_is_taken_for_dead_finds_its_events_and_the_reason(
    start_router,
):
    router = start_router('[limits]\nping_interval = "50ms"\nping_timeout = "1s"')
    client = await router.bare("ws")
    await client.subscribe("news")
    await client.send([Wamp.PUBLISH, 2, {"exclude_me": False}, "news", ["unread"]])
    await router.logged("did not answer a ping")
    ending = await client.ending()
    assert [event[4] for event in ending.messages] == [["unread"]]
    assert (ending.close_code, ending.close_reason) == (1008, "the client did not answer a ping")


async def trickle(router, write, data):
    """Between any two bytes, the neighbour is served."""
    for byte in data:
        await write(bytes([byte]))
        await router.neighbour.announce("tick")


async def test_a_client_that_trickles_is_served_and_holds_up_nobody(capped, transport):
    router = await capped('limits.hello_timeout = "1m"')
    client = await router.dial(transport, "msgpack")
    write, client.write = client.write, lambda data: trickle(router, write, data)
    await client.handshake()
    await client.hello()
    await client.sync()


@pytest.mark.parametrize("stage", ["upgrade", "hello"])
async def test_trickling_does_not_put_off_the_hello_timeout(capped, stage):
    router = await capped('limits.hello_timeout = "1s"')
    client = await router.dial()
    if stage == "hello":
        await client.handshake()
    await client.write(b"GET /" if stage == "upgrade" else client.header(60_000))
    answer = asyncio.create_task(client.ending() if stage == "hello" else client.read(12))
    while not answer.done():
        with contextlib.suppress(OSError):  # it may just have been closed
            await client.write(b"x")
        await router.assert_serving(router.neighbour)
    if stage == "hello":
        assert answer.result().close_code == 1008
    else:
        assert answer.result() == b"HTTP/1.1 408"
