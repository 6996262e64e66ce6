"""Clients that fill a realm's store, or its queue of requests."""

import asyncio
import sqlite3
from contextlib import closing

from harness import Wamp
from harness.caps import MIB, is_sanitized
from harness.streams import ON_MESSAGE, ORDERS, ask

HOUR_MS = 3_600_000


def call(client, procedure, *args, **kwargs):
    return [Wamp.CALL, client.next_request(), {}, f"spillway.{procedure}", args, kwargs]


async def receive(client, count):
    return [await client.receive() for _ in range(count)]


async def pipeline(client, calls):
    """Reads while it writes, because the router may stop reading until it has answered."""
    return (await asyncio.gather(client.send(*calls), receive(client, len(calls))))[1]


async def test_schedules_without_end_stop_at_max_schedules(abused, scale):
    router = await abused('[limits]\nmax_schedules = "8MiB"')
    client = await router.bare("unix", "msgpack")
    payload = bytes(64_000)
    accepted = []
    for _ in range(2 if is_sanitized() else 20 * scale):
        calls = [
            call(client, "schedule.publish", "later", [payload], delay_ms=HOUR_MS)
            for _ in range(100)
        ]
        replies = await pipeline(client, calls)
        accepted += [reply[3][0] for reply in replies if reply[0] == Wamp.RESULT]
    assert len(accepted) == 8 * MIB // (256 + len("later") + len(client.encode([payload])))
    assert replies[-1][4] == "spillway.error.storage_failed"
    assert "max_schedules" in replies[-1][5][0]
    assert (router.data_dir / "streams/realm1.db").stat().st_size < 10 * MIB

    assert await ask(router.neighbour, "schedule.cancel", accepted[0]) is True
    assert await ask(router.neighbour, "schedule.publish", "later", [payload], delay_ms=HOUR_MS)


async def test_pipelined_queue_stats_let_other_requests_in_between(abused, scale):
    router = await abused(ORDERS)
    held = 1000 if is_sanitized() else 20_000
    await router.flood("shop.order.new", held, size=1)
    member = await router.bare("unix", "msgpack")
    await member.subscribe(ON_MESSAGE)
    await member.send(call(member, "queue.join", "orders", "q", held, HOUR_MS))
    await receive(member, 1 + held)

    client = await router.bare("unix", "msgpack")
    live = await router.neighbour.watch("shop.order.live")
    calls = [[Wamp.PUBLISH, client.next_request(), {}, "shop.order.live", ["first"]]]
    calls += [call(client, "queue.stats", "orders", "q") for _ in range(500 * scale)]
    # The lock holds the store at the first event, until the member's is in its queue too.
    with closing(sqlite3.connect(router.data_dir / "streams/realm1.db", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        sending = asyncio.ensure_future(client.send(*calls))
        assert await live.value() == "first"
        await member.send([Wamp.PUBLISH, member.next_request(), {}, "shop.order.live", [2]])
        assert await live.value() == 2
    stats = [reply[3][0] for reply in await receive(client, 500 * scale)]
    await sending
    assert stats[4:] == [{"pending": 2, "in_flight": held, "dead": 0}] * (len(stats) - 4)
