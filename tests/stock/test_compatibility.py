"""Ways in which routers and real clients have failed each other: accept loosely, send strictly."""

import pytest

from harness import Wamp, eventually, fails_with
from harness.bare import Kind

QUICK_PINGS = '[limits]\nping_interval = "20ms"\n'


async def test_a_whole_valued_float_is_an_id(router, serializer):
    client = await router.bare("ws", serializer)
    await client.send([Wamp.SUBSCRIBE, 1.0, {}, "news"])
    _, request, subscription = await client.expect(Wamp.SUBSCRIBED)
    assert repr(request) == "1"
    await client.send([Wamp.UNSUBSCRIBE, 2.0, float(subscription)])
    assert await client.receive() == [Wamp.UNSUBSCRIBED, 2]


async def test_null_is_empty_arguments_and_is_not_passed_on(router, serializer):
    subscriber, publisher = await router.bare("ws", serializer), await router.bare("ws", serializer)
    await subscriber.subscribe("news")
    await publisher.send(
        [Wamp.PUBLISH, 1, {}, "news", None, {"key": 1}], [Wamp.PUBLISH, 2, {}, "news", None, None]
    )
    assert (await subscriber.expect(Wamp.EVENT))[4:] == [[], {"key": 1}]
    assert (await subscriber.expect(Wamp.EVENT))[4:] in ([], [[]], [[], {}])


async def test_details_are_dictionaries_and_ids_fit_a_double(router, serializer):
    client = await router.bare("ws", serializer)
    ids = [client.id, await client.subscribe("news"), await client.register("work")]
    details = [client.welcome]
    for _ in range(50):
        event = await client.request(Wamp.PUBLISH, {"exclude_me": False}, "news")
        ids.append(event[2])
        details.append(event[3])
    invocation = await client.request(Wamp.CALL, {}, "work")
    await client.send([Wamp.YIELD, invocation[1], {}])
    result = await client.expect(Wamp.RESULT)
    error = await client.request(Wamp.CALL, {}, "missing")
    await client.send([Wamp.GOODBYE, {}, "wamp.close.normal"])
    goodbye = await client.expect(Wamp.GOODBYE)

    details += [invocation[3], result[2], error[3], goodbye[1]]
    assert all(isinstance(each, dict) and None not in each.values() for each in details), details
    assert all(isinstance(each, int) and 1 <= each <= 2**53 for each in [*ids, invocation[1]])


async def test_uris_are_loose_unless_the_realm_is_strict(start_router):
    router = start_router('[[realm]]\nname = "realm1"\n[[realm]]\nname = "s"\nstrict_uris = true')
    loose, strict = await router.join(), await router.join(realm="s")
    topic = "Shop.order-42.caf\u00e9/1"
    inbox = await loose.watch(topic)
    await loose.announce(topic, exclude_me=False)
    assert (await inbox.next()).topic == topic
    with fails_with("wamp.error.invalid_uri"):
        await strict.watch(topic)


async def test_a_prefix_may_end_in_a_dot(router):
    session = await router.join()
    inbox = await session.watch("shop.", match="prefix")
    await session.announce("shopping", exclude_me=False)
    await session.announce("shop.order", exclude_me=False)
    assert (await inbox.next()).topic == "shop.order"


@pytest.mark.parametrize(
    "headers",
    [
        ["chat, wamp.2.cbor, wamp.2.json"],
        ["wamp.2.ubjson,wamp.2.cbor"],
        ["chat", "wamp.2.cbor", "wamp.2.json"],
    ],
)
async def test_one_subprotocol_is_chosen_however_they_are_listed(router, headers):
    client = await router.dial("ws", "cbor")
    assert await client.upgrade(*headers, path="/any/path?x=1") == ["wamp.2.cbor"]
    await client.hello()


@pytest.mark.parametrize("answer", ["yield", "error"])
async def test_an_answer_to_a_call_that_is_gone_is_discarded(router, answer):
    callee, caller, observer = await router.bare(), await router.bare(), await router.join()
    left = await observer.watch("wamp.session.on_leave")
    await callee.register("work")
    await caller.send([Wamp.CALL, 1, {}, "work"])
    _, invocation, *_ = await callee.expect(Wamp.INVOCATION)
    caller.drop()
    assert await left.value() == caller.id

    await callee.send(
        {
            "yield": [Wamp.YIELD, invocation, {}, ["late"]],
            "error": [Wamp.ERROR, Wamp.INVOCATION, invocation, {}, "app.error.late"],
        }[answer]
    )
    # This callee did not announce call_canceling, so no INTERRUPT may come first either.
    await callee.sync()


async def test_request_ids_are_sequential_only_where_the_realm_says_so(start_router):
    router = start_router(
        '[[realm]]\nname = "realm1"\n[[realm]]\nname = "s"\nsequential_ids = true'
    )
    loose, strict = await router.bare(), await router.bare(realm="s")
    for request in (2**53, 7):
        await loose.send([Wamp.SUBSCRIBE, request, {}, "news"])
        assert (await loose.expect(Wamp.SUBSCRIBED))[1] == request

    await strict.subscribe("news")
    await strict.send([Wamp.SUBSCRIBE, 7, {}, "news"])
    assert (await strict.ending()).farewell[1] == "wamp.error.protocol_violation"


@pytest.mark.parametrize("how", ["goodbye", "abort", "drop", "violation", "kill", "eviction"])
async def test_every_end_of_a_session_has_the_same_clean_up(router, how):
    admin = await router.join()
    left = await admin.watch("wamp.session.on_leave")
    policy = {"policy": "disconnect", "max_events": 10}
    leaver = await router.bare("unix", authextra={"slow_client": policy})
    await leaver.subscribe("news")
    await leaver.register("work")
    pending = admin.call("work")
    await leaver.expect(Wamp.INVOCATION)

    match how:
        case "goodbye":
            await leaver.send([Wamp.GOODBYE, {}, "wamp.close.normal"])
        case "abort":
            await leaver.send([Wamp.ABORT, {}, "wamp.error.protocol_violation"])
        case "drop":
            leaver.drop()
        case "violation":
            await leaver.send([9999])
        case "kill":
            await admin.call("wamp.session.kill", leaver.id)
        case "eviction":
            await router.flood("news", 500)

    with fails_with("wamp.error.canceled"):
        await pending
    await eventually(left.value, lambda session: session == leaver.id)
    assert leaver.id not in await admin.call("wamp.session.list")
    await admin.register(lambda: None, "work")
    assert leaver.id not in [event.value for event in left.so_far()]


async def test_a_raw_socket_is_not_pinged_by_default(start_router):
    router = start_router(QUICK_PINGS)
    raw, stock, clock = await router.bare("tcp"), await router.join("tcp"), await router.bare("ws")
    for _ in range(5):
        kind, body = await clock.read_frame()
        assert kind == Kind.PING
        await clock.write(clock.frame(body, Kind.PONG))
    await raw.sync()
    await router.assert_serving(stock)


async def test_a_raw_socket_is_pinged_where_its_listener_asks(start_router):
    listener = '[[listener]]\nurl = "tcp://127.0.0.1:0"\nping_raw_sockets = true'
    client = await start_router(QUICK_PINGS + listener, listen=[]).bare("tcp")
    assert (await client.read_frame())[0] == Kind.PING


async def test_a_ping_is_answered(router, transport):
    client = await router.bare(transport)
    await client.write(client.frame(b"anyone?", Kind.PING))
    assert await client.read_frame() == (Kind.PONG, b"anyone?")


async def test_a_subscription_is_never_revoked_unasked(router):
    features = {"features": {"subscription_revocation": True}}
    client = await router.bare(roles={"subscriber": features})
    await client.subscribe("news")
    router.stop()
    assert [message[0] for message in (await client.ending()).messages] == [Wamp.GOODBYE]


async def test_a_gap_sends_no_event_that_was_not_subscribed_to(router):
    policy = {"policy": "drop_newest", "max_events": 10}
    client, admin = (
        await router.bare("unix", authextra={"slow_client": policy}),
        await router.join(),
    )
    subscription = await client.subscribe("news")
    await router.flood("news", 500)
    backlog = await eventually(
        lambda: admin.call("spillway.session.backlog", session=client.id),
        lambda backlog: backlog["enqueued"] == 500,
    )
    assert backlog["dropped"] > 0
    for _ in range(500 - backlog["dropped"]):
        assert (await client.expect(Wamp.EVENT))[1] == subscription
    await client.sync()
