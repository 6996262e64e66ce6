"""Scheduled events, as a stock client sees them."""

import sqlite3
import time
from contextlib import closing

import pytest

from harness import Wamp, eventually
from harness.streams import ORDERS, ask, read_all

HOUR_MS = 3_600_000


def now_ms():
    return time.time_ns() // 1_000_000


async def test_a_schedule_needs_no_stream_and_fires_under_its_id(router):
    session, subscriber = await router.join(), await router.bare()
    await subscriber.subscribe("alarm")
    assert await ask(session, "schedule.list") == []
    assert not router.data_dir.exists()
    before = now_ms()
    scheduled = await ask(session, "schedule.publish", "alarm", [1], {"a": 2}, delay_ms=100)
    assert (await subscriber.expect(Wamp.EVENT))[2:] == [scheduled, {}, [1], {"a": 2}]
    assert now_ms() >= before + 100
    assert await ask(session, "schedule.cancel", scheduled) is False


async def test_a_key_replaces_and_keeps_a_fired_schedule_from_repeating(router):
    session = await router.join()
    inbox = await session.watch("alarm")
    first = await ask(session, "schedule.publish", "alarm", ["old"], delay_ms=HOUR_MS, key="k")
    at = now_ms()
    assert await ask(session, "schedule.publish", "alarm", ["new"], at_ms=at, key="k") == first
    assert await inbox.value() == "new"
    assert await ask(session, "schedule.publish", "alarm", ["again"], at_ms=at, key="k") == first
    await ask(session, "schedule.publish", "alarm", ["last"], delay_ms=0)
    assert await inbox.value() == "last"


@pytest.mark.one_process
async def test_a_pending_schedule_is_found_after_a_crash(router, start_router):
    at = now_ms() + HOUR_MS
    scheduled = await ask(await router.join(), "schedule.publish", "alarm", at_ms=at, key="k")
    await router.crash()
    session = await start_router(data_dir=router.data_dir).join()
    pending = await ask(session, "schedule.list")
    assert pending == [{"id": scheduled, "topic": "alarm", "at_ms": at, "key": "k"}]
    assert await ask(session, "schedule.cancel", key="k") is True
    assert await ask(session, "schedule.list") == []


@pytest.mark.one_process
async def test_overdue_schedules_fire_in_order_at_the_start(start_router):
    router = start_router(ORDERS)
    session = await router.join()
    for n in (2, 0, 1):
        await ask(session, "schedule.publish", "shop.order.late", [n], delay_ms=(1 + n) * HOUR_MS)
    await router.crash()
    # As if four hours had passed. The skew, in microseconds, is added to every delay's end.
    with closing(sqlite3.connect(router.data_dir / "streams/realm1.db")) as database, database:
        database.execute("UPDATE clock SET skew = skew - ?", [4 * HOUR_MS * 1000])
    session = await start_router(ORDERS, data_dir=router.data_dir).join()
    events = await eventually(lambda: read_all(session), lambda events: len(events) >= 3)
    assert [event["args"][0] for event in events] == [0, 1, 2]
