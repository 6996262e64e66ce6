"""The wamp.* procedures and topics, through a stock client."""

from harness import fails_with


async def test_joins_and_leaves_are_announced(router):
    observer = await router.join()
    events = await observer.watch("wamp.session.on_join", "wamp.session.on_leave")
    visitor = await router.join("tcp", "cbor", authextra={"floor": 9})
    visitor.leave()

    joined, left = await events.next(), await events.next()
    assert (joined.topic, joined.value["session"]) == ("wamp.session.on_join", visitor.id)
    assert joined.value["authrole"] == visitor.details.authrole == "anonymous"
    assert (joined.value["realm"], joined.value["authextra"]) == ("realm1", {"floor": 9})
    assert (left.topic, left.value) == ("wamp.session.on_leave", visitor.id)


async def test_sessions_are_counted_listed_and_described(router):
    admin, other = await router.join(), await router.join("unix", "msgpack")
    assert await admin.call("wamp.session.count") == 2
    assert await admin.call("wamp.session.count", ["nobody"]) == 0
    assert sorted(await admin.call("wamp.session.list")) == sorted([admin.id, other.id])
    described = await admin.call("wamp.session.get", other.id)
    assert (described["session"], described["authid"]) == (other.id, other.details.authid)


async def test_kill_passes_on_its_reason(router, transport):
    admin, victim = await router.join(), await router.join(transport)
    leaves = await admin.watch("wamp.session.on_leave")
    await admin.call("wamp.session.kill", victim.id, reason="app.close.banned", message="Enough")
    end = await victim.ended()
    assert (end.reason, end.message) == ("app.close.banned", "Enough")
    assert await leaves.value() == victim.id
    with fails_with("wamp.error.no_such_session"):
        await admin.call("wamp.session.get", victim.id)


async def test_a_monitor_hears_nothing_of_subscriptions_to_the_routers_topics(router):
    monitor, other = await router.join(), await router.join()
    events = await monitor.watch("wamp.subscription.", match="prefix")
    own = await other.watch("wamp.session.on_join", "spillway.session.on_gap")
    for subscription in own.subscriptions:
        await subscription.unsubscribe()
    await other.watch("news")
    created, subscribed = await events.next(), await events.next()
    assert (created.topic, created.args[1]["uri"]) == ("wamp.subscription.on_create", "news")
    assert subscribed.args == [other.id, created.args[1]["id"]]


async def test_arguments_are_taken_as_crossbar_and_nexus_take_them(router):
    admin, other = await router.join(), await router.join()
    await admin.watch("admins")
    await admin.register(print, "admins")
    subscription = (await other.watch("news")).subscriptions[0].id
    registration = (await other.register(print, "work")).id
    for kind, held in (("subscription", subscription), ("registration", registration)):
        listed = await other.call(f"wamp.{kind}.list", other.id)
        assert listed == {"exact": [held], "prefix": [], "wildcard": []}
        with fails_with("wamp.error.no_such_session"):
            await other.call(f"wamp.{kind}.list", session_id=1)
        assert (await other.call(f"wamp.{kind}.get", **{f"{kind}_id": held}))["id"] == held
    with fails_with("wamp.error.invalid_argument"):
        await other.call("wamp.session.get", session=admin.id, session_id=other.id)

    for _ in range(2):
        await other.call("wamp.session.add_testament", "will", [], {}, scope="")
    assert await other.call("wamp.session.flush_testaments") == 2
    await other.call("wamp.session.kill", session_id=admin.id, reason="", message="")
    assert (await admin.ended()).reason == "wamp.close.killed"


async def test_wrong_arguments_are_refused(router):
    admin = await router.join()
    for procedure in ("wamp.session.get", "wamp.session.kill"):
        with fails_with("wamp.error.invalid_argument"):
            await admin.call(procedure)
        with fails_with("wamp.error.invalid_argument"):
            await admin.call(procedure, "not an id")
        with fails_with("wamp.error.no_such_session"):
            await admin.call(procedure, 1)
