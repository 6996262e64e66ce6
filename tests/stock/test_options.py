"""Options that limit an audience or a load, and a full store of retained events."""

import asyncio

import pytest
from autobahn.wamp.types import PublishOptions, RegisterOptions

from harness import fails_with, soon
from harness.bare import Wamp
from harness.http import metrics_reach
from harness.streams import ORDERS, ask

EXCEEDED = "spillway.error.limit_exceeded"
FORCE = RegisterOptions(force_reregister=True)


async def test_an_attribute_filters_live_retained_and_stored_events(start_router):
    router = start_router(ORDERS)
    publisher = await router.bare()
    sales, legal = [
        await router.join(authextra={"department": name}) for name in ("sales", "legal")
    ]
    inboxes = [await session.watch("shop.order.new") for session in (sales, legal)]
    for text, options in [
        ("secret", {"exclude_department": ["sales"], "retain": True}),
        ("open", {}),
    ]:
        options["acknowledge"] = True
        reply = await publisher.request(Wamp.PUBLISH, options, "shop.order.new", [text])
        assert reply[0] == Wamp.PUBLISHED

    for session, inbox, wanted in zip(
        (sales, legal), inboxes, (["open"], ["secret", "open"]), strict=True
    ):
        assert await inbox.values(len(wanted)) == wanted
        page = await ask(session, "stream.read", "orders")
        assert [event["args"][0] for event in page["events"]] == wanted
        history = await session.call("wamp.subscription.get_events", inbox.subscriptions[0].id)
        assert sorted(event["args"][0] for event in history.results) == sorted(wanted)

    late_sales, late_legal = [await router.bare(department=name) for name in ("sales", "legal")]
    for client in (late_sales, late_legal):
        await client.subscribe("shop.order.new", get_retained=True)
    assert (await late_legal.expect(Wamp.EVENT))[4] == ["secret"]
    await late_sales.sync()


async def test_an_attribute_filters_a_testament(router):
    leaver = await router.join()
    sales, legal = [
        await router.join(authextra={"department": name}) for name in ("sales", "legal")
    ]
    inboxes = [await session.watch("gone") for session in (sales, legal)]
    for text, options in [("secret", {"exclude_department": ["sales"]}), ("open", {})]:
        await soon(leaver.call("wamp.session.add_testament", "gone", [text], {}, options))
    await leaver.leave()
    assert await inboxes[0].values(1) == ["open"]
    assert await inboxes[1].values(2) == ["secret", "open"]


@pytest.mark.parametrize(
    ("procedure", "kwargs"),
    [("spillway.schedule.publish", {"delay_ms": 0}), ("spillway.stream.append", {})],
)
async def test_a_procedure_that_publishes_refuses_an_audience(start_router, procedure, kwargs):
    client = await start_router(ORDERS).bare()
    await client.subscribe("shop.order.new")
    audience = {"exclude_department": ["sales"]}
    for options, named in [(audience, kwargs), ({}, kwargs | audience)]:
        reply = await client.request(Wamp.CALL, options, procedure, ["shop.order.new"], named)
        assert (reply[0], reply[4:5]) == (Wamp.ERROR, ["wamp.error.invalid_argument"])
        assert "exclude_department" in reply[5][0]
    await client.sync()


async def test_force_reregister_replaces_callees_and_tells_them(router):
    plain = await router.bare(roles={"callee": {"features": {"registration_revocation": True}}})
    first, second, caller = [await router.join() for _ in range(3)]
    registration = await plain.register("who")
    await soon(first.register(lambda: "first", "who", FORCE))
    details = {"registration": registration, "reason": "wamp.error.unregistered"}
    assert await plain.receive() == [Wamp.UNREGISTERED, 0, details]

    revocations = await first.watch("spillway.session.on_revoked")
    await soon(second.register(lambda: "second", "who", FORCE))
    assert (await revocations.value())["procedure"] == "who"
    assert await soon(caller.call("who")) == "second"
    assert await soon(first.call("who")) == "second"


async def test_a_callee_gets_no_more_calls_than_its_concurrency(router):
    callee, one, other = [await router.join() for _ in range(3)]
    begun, finish = asyncio.Event(), asyncio.Event()

    async def work(wait):
        begun.set()
        if wait:
            await finish.wait()
        return "done"

    await soon(callee.register(work, "work", RegisterOptions(concurrency=1)))
    pending = one.call("work", True)
    await soon(begun.wait())
    with fails_with(EXCEEDED):
        await soon(other.call("work", False))
    finish.set()
    assert await soon(pending) == "done"
    assert await soon(other.call("work", False)) == "done"


@pytest.mark.one_process
async def test_a_full_store_of_retained_events_stops_no_delivery(start_router):
    router = start_router('limits.max_retained = "4KiB"')
    publisher, subscriber, late = await router.join(), await router.join(), await router.bare()
    retain = PublishOptions(retain=True)
    publisher.publish("price", "stale", options=retain)
    publisher.publish("filler", "x" * 3000, options=retain)
    await router.assert_serving(publisher)

    inbox = await subscriber.watch("price")
    values = [f"{number:2000}" for number in range(1000)]
    for value in values:
        publisher.publish("price", value, options=retain)
    with fails_with(EXCEEDED):
        await soon(
            publisher.publish(
                "price", values[0], options=PublishOptions(retain=True, acknowledge=True)
            )
        )
    assert await inbox.values(1001) == [*values, values[0]]

    await late.subscribe("price", get_retained=True)
    await late.sync()
    await metrics_reach(router, {"retained_dropped_total{reason=max_retained}": 1001})
    await router.logged("not retained")
    assert router.log.count("not retained") < 10
