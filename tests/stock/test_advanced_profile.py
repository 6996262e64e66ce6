"""The broker's and the dealer's Advanced Profile features, through Autobahn."""

import asyncio
from datetime import datetime

from autobahn.wamp.exception import ApplicationError
from autobahn.wamp.types import CallOptions, PublishOptions, RegisterOptions, SubscribeOptions

from harness import eventually, fails_with
from harness.waiting import soon


async def test_black_and_whitelists_choose_the_receivers(router):
    publisher, ann, bob = [await router.join(authid=name) for name in ("pub", "ann", "bob")]
    inboxes = {"ann": await ann.watch("news"), "bob": await bob.watch("news")}
    cases = [
        ({"eligible": [ann.id]}, {"ann"}),
        ({"exclude": [ann.id]}, {"bob"}),
        ({"eligible_authid": ["bob"]}, {"bob"}),
        ({"exclude_authid": ["bob"]}, {"ann"}),
        ({"eligible_authrole": ["anonymous"], "exclude": [bob.id]}, {"ann"}),
        ({"exclude_authrole": ["anonymous"]}, set()),
        ({}, {"ann", "bob"}),
    ]
    for number, (lists, _) in enumerate(cases):
        await publisher.publish("news", number, options=PublishOptions(acknowledge=True, **lists))
    for name, inbox in inboxes.items():
        expected = [number for number, (_, receivers) in enumerate(cases) if name in receivers]
        assert await inbox.values(len(expected)) == expected


async def test_a_retained_event_greets_a_late_subscriber(router):
    publisher, subscriber = await router.join(), await router.join("ws", "cbor")
    await publisher.publish("level", 7, options=PublishOptions(acknowledge=True, retain=True))
    got = asyncio.Queue()
    await subscriber.subscribe(
        lambda level, details: got.put_nowait((level, details.retained)),
        "level",
        SubscribeOptions(get_retained=True, details_arg="details"),
    )
    assert await soon(got.get()) == (7, True)


async def test_testaments_are_published_in_order_unless_flushed(router):
    mourner, mortal = await router.join(), await router.join()
    inbox = await mourner.watch("last.words")
    add = "wamp.session.add_testament"
    await mortal.call(add, "last.words", ["flushed"], {})
    await mortal.call("wamp.session.flush_testaments")
    await mortal.call(add, "last.words", ["second"], {})
    await mortal.call(add, "last.words", ["first"], {}, scope="detached")
    with fails_with("wamp.error.invalid_uri"):
        await mortal.call(add, "wamp.session.on_join", [], {})
    with fails_with("spillway.error.limit_exceeded"):
        await mortal.call(add, "last.words", ["x" * (1 << 20)], {})
    mortal.drop()
    assert await inbox.values(2) == ["first", "second"]


async def test_progressive_results_wait_for_a_slow_caller(start_router):
    router = start_router('[overflow]\nmemory = "256KiB"')
    caller, callee = await router.join(), await router.join()
    produced = asyncio.Event()

    def produce(details):
        for number in range(300):
            details.progress(number, "x" * 50_000)
        produced.set()
        return "done"

    await callee.register(produce, "produce", RegisterOptions(details_arg="details"))
    parts = []
    caller.stall()
    result = caller.call("produce", options=CallOptions(on_progress=lambda n, _: parts.append(n)))
    await soon(produced.wait())
    await eventually(
        lambda: callee.call("spillway.session.backlog", caller.id),
        lambda backlog: backlog["spilled_bytes"] > 0,
    )
    caller.resume()
    assert await soon(result) == "done"
    assert parts == list(range(300))


async def test_a_timeout_or_a_cancel_interrupts_the_callee(router):
    caller, callee = await router.join(), await router.join()
    invocations = asyncio.Queue()

    def hang():
        future = asyncio.get_running_loop().create_future()
        invocations.put_nowait(future)
        return future

    await callee.register(hang, "hang")
    with fails_with("wamp.error.timeout"):
        await soon(caller.call("hang", options=CallOptions(timeout=20)))
    timed_out = await soon(invocations.get())
    call = caller.call("hang")
    canceled = await soon(invocations.get())
    call.cancel()
    await soon(asyncio.wait([timed_out, canceled]))
    assert timed_out.cancelled()
    assert canceled.cancelled()


async def test_a_pattern_registration_learns_the_procedure(router):
    caller, callee = await router.join(), await router.join()
    for pattern, match in (("shop.", "prefix"), ("bank..get", "wildcard")):
        options = RegisterOptions(match=match, details_arg="details")
        await callee.register(lambda details: details.procedure, pattern, options)
    for procedure in ("shop.cart.add", "bank.rate.get"):
        assert await caller.call(procedure) == procedure


async def test_shared_callees_take_turns_and_an_unavailable_one_is_skipped(router):
    def busy():
        raise ApplicationError("wamp.error.unavailable")

    for handler in (lambda: "a", busy, lambda: "c"):
        callee = await router.join()
        callee.onUserError = lambda *_: None
        await callee.register(handler, "work", RegisterOptions(invoke="roundrobin"))
    caller = await router.join()
    assert [await caller.call("work") for _ in range(4)] == ["a", "c", "a", "c"]


async def check_routing_api(admin, member, kind, members, add, remove, join):
    """`join` adds the member to the prefix "shop.", and returns its id and how to undo that."""
    api = f"wamp.{kind}."
    events = await admin.watch(*(api + name for name in ("on_delete", remove, add, "on_create")))
    await admin.call("wamp.session.count")
    events.so_far()
    entry, leave = await join()

    created, added = await events.next(), await events.next()
    details = await admin.call(api + "get", entry)
    assert (created.topic, created.args) == (api + "on_create", [member.id, details])
    assert (added.topic, added.args) == (api + add, [member.id, entry])
    assert (details["id"], details["uri"], details["match"]) == (entry, "shop.", "prefix")
    assert datetime.fromisoformat(details["created"]).tzinfo is not None
    assert (await admin.call(api + "list"))["prefix"] == [entry]
    assert await admin.call(api + "lookup", "shop.", {"match": "prefix"}) == entry
    assert await admin.call(api + "lookup", "shop.") is None
    matched = await admin.call(api + "match", "shop.cart")
    assert matched == ([entry] if kind == "subscription" else entry)
    assert await admin.call(api + "match", "bank") is None
    assert await admin.call(f"{api}list_{members}", entry) == [member.id]
    assert await admin.call(f"{api}count_{members}", entry) == 1

    await leave()
    for topic in (remove, "on_delete"):
        event = await events.next()
        assert (event.topic, event.args) == (api + topic, [member.id, entry])
    with fails_with(f"wamp.error.no_such_{kind}"):
        await admin.call(api + "get", entry)


async def test_the_subscription_meta_api(router):
    admin, member = await router.join(), await router.join()

    async def join():
        subscription = await member.subscribe(print, "shop.", SubscribeOptions(match="prefix"))
        return subscription.id, subscription.unsubscribe

    await check_routing_api(
        admin, member, "subscription", "subscribers", "on_subscribe", "on_unsubscribe", join
    )


async def test_the_registration_meta_api(router):
    admin, member = await router.join(), await router.join()

    async def join():
        registration = await member.register(print, "shop.", RegisterOptions(match="prefix"))
        return registration.id, registration.unregister

    await check_routing_api(
        admin, member, "registration", "callees", "on_register", "on_unregister", join
    )


async def test_each_kill_variant_spares_its_caller(router):
    admin, twin = await router.join(authid="ann"), await router.join(authid="ann")
    other = await router.join(authid="bob")

    async def only_remain(*sessions):
        """In a cluster, the admin's node hears of a leave a moment after the victim."""
        ids = sorted(session.id for session in sessions)
        await eventually(
            lambda: admin.call("wamp.session.list"), lambda found: sorted(found) == ids
        )

    assert await admin.call("wamp.session.kill_by_authid", "ann", reason="app.bye") == [twin.id]
    assert (await twin.ended()).reason == "app.bye"
    await only_remain(admin, other)
    assert await admin.call("wamp.session.kill_by_authrole", "nobody") == 0
    assert await admin.call("wamp.session.kill_by_authrole", "anonymous") == 1
    assert (await other.ended()).reason == "wamp.close.killed"
    await only_remain(admin, await router.join())
    assert await admin.call("wamp.session.kill_all") == 1
    await only_remain(admin)
