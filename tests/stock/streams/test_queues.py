"""Work queues, as stock clients see them."""

import asyncio

import pytest

from harness import fails_with
from harness.streams import ORDERS, ask, worker


@pytest.fixture
def router(start_router):
    return start_router(ORDERS)


async def test_each_queue_gets_every_event_and_its_members_share_them(router):
    (first, firsts), (_, seconds) = [await worker(router, max_in_flight=2) for _ in range(2)]
    _, audit = await worker(router, "audit")
    await router.flood("shop.order.new", 6, size=1)
    assert [message["sequence"] for message in await audit.values(6)] == [1, 2, 3, 4, 5, 6]
    held, others = await firsts.values(2), await seconds.values(2)
    assert sorted(message["sequence"] for message in held + others) == [1, 2, 3, 4]
    stats = await ask(first, "queue.stats", "orders", "packers")
    assert stats == {"pending": 2, "in_flight": 4, "dead": 0}
    await ask(first, "queue.ack", *(message["delivery"] for message in held))
    assert [message["sequence"] for message in await firsts.values(2)] == [5, 6]
    with fails_with("spillway.error.delivery_expired"):
        await ask(first, "queue.ack", held[0]["delivery"])


async def test_what_a_lost_worker_held_goes_to_another_until_it_is_dead(router):
    lost, deliveries = await worker(router, max_attempts=2)
    await lost.announce("shop.order.new", "poison")
    assert (await deliveries.value())["attempt"] == 1
    session, deliveries = await worker(router, max_attempts=9)
    lost.drop()
    message = await deliveries.value()
    assert (message["attempt"], message["args"]) == (2, ["poison"])
    await ask(session, "queue.retry", message["delivery"])
    (dead,) = await ask(session, "queue.dead", "orders", "packers")
    assert await ask(session, "queue.discard", "orders", "packers", dead["sequence"]) is True
    assert await ask(session, "queue.dead", "orders", "packers") == []


@pytest.mark.one_process
async def test_a_queue_keeps_its_place_over_a_restart_until_it_is_deleted(router, start_router):
    session, deliveries = await worker(router, max_attempts=1)
    await router.flood("shop.order.new", 3, size=1)
    await ask(session, "queue.ack", (await deliveries.values(3))[1]["delivery"])
    router.stop()
    await router.exited()

    router = start_router(ORDERS, data_dir=router.data_dir)
    session, deliveries = await worker(router)
    assert [message["sequence"] for message in await deliveries.values(2)] == [1, 3]
    join = ("queue.join", "orders", "packers")
    await asyncio.gather(
        ask(session, *join), ask(session, "queue.delete", "orders", "packers"), ask(session, *join)
    )
    assert [message["sequence"] for message in await deliveries.values(3)] == [1, 2, 3]


async def test_the_members_of_a_deleted_queue_are_told(start_router):
    router = start_router(ORDERS)
    members = [(await worker(router))[0] for _ in range(2)]
    inboxes = [await member.watch("spillway.session.on_revoked") for member in members]
    await ask(await router.join(), "queue.delete", "orders", "packers")
    notice = {"stream": "orders", "queue": "packers", "reason": "spillway.error.no_such_queue"}
    assert [await inbox.value() for inbox in inboxes] == [notice, notice]
