"""The wamp.session.* procedures and topics, through a stock client."""

from harness import fails_with


async def test_joins_and_leaves_are_announced(router):
    observer = await router.join()
    events = await observer.watch("wamp.session.on_join", "wamp.session.on_leave")
    visitor = await router.join("tcp", "cbor")
    visitor.leave()

    joined, left = await events.next(), await events.next()
    assert (joined.topic, joined.value["session"]) == ("wamp.session.on_join", visitor.id)
    assert joined.value["authrole"] == visitor.details.authrole == "anonymous"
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


async def test_wrong_arguments_are_refused(router):
    admin = await router.join()
    for procedure in ("wamp.session.get", "wamp.session.kill"):
        with fails_with("wamp.error.invalid_argument"):
            await admin.call(procedure)
        with fails_with("wamp.error.invalid_argument"):
            await admin.call(procedure, "not an id")
        with fails_with("wamp.error.no_such_session"):
            await admin.call(procedure, 1)
