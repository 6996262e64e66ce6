"""Bad input gets an answer that names the cause, and costs only its sender."""

import pytest

from harness import Refused, Wamp, eventually, fails_with
from harness.bare import ROLES, Kind

VIOLATION = "wamp.error.protocol_violation"


@pytest.fixture
def guarded(start_router, loop):
    """Starts a router with the given [limits], and a bystander who must outlast the test."""
    bystanders = []

    async def start(limits=""):
        router = start_router(f"[limits]\n{limits}")
        bystanders.append((router, await router.join()))
        return router

    yield start
    for router, bystander in bystanders:
        loop.run_until_complete(router.assert_serving(bystander))


async def assert_aborted(client, cause):
    ending = await client.ending()
    details, reason = ending.farewell
    assert (ending.messages[-1][0], reason) == (Wamp.ABORT, VIOLATION)
    assert cause.lower() in details["message"].lower()


def nested(depth):
    return [nested(depth - 1)] if depth > 1 else []


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ([Wamp.HELLO, "realm1", ROLES], "HELLO"),
        ([Wamp.WELCOME, 1, {}], "WELCOME"),
        ([Wamp.EVENT, 1, 1, {}], "EVENT"),
        ([9999, 1], "9999"),
        ([], "message"),
        ({"not": "a list"}, "list"),
        ([Wamp.SUBSCRIBE, 1, {}], "SUBSCRIBE"),
        ([Wamp.SUBSCRIBE, "1", {}, "news"], "request"),
        ([Wamp.SUBSCRIBE, 1.5, {}, "news"], "request"),
        ([Wamp.SUBSCRIBE, -1, {}, "news"], "request"),
        ([Wamp.SUBSCRIBE, 2**53 + 1, {}, "news"], "request"),
        ([Wamp.SUBSCRIBE, 1, {}, 42], "topic"),
        ([Wamp.PUBLISH, 1, {}, "news", "not a list"], "arg"),
        ([Wamp.PUBLISH, 1, {}, "news", [], ["not a dictionary"]], "arg"),
        ([Wamp.YIELD, 12345, {}], "invocation 12345"),
        ([Wamp.ERROR, Wamp.CALL, 1, {}, "app.error"], "ERROR"),
    ],
    ids=str,
)
async def test_a_protocol_violation_is_aborted(guarded, message, cause):
    router = await guarded()
    for transport, serializer in [("ws", "json"), ("tcp", "msgpack"), ("unix", "cbor")]:
        client = await router.bare(transport, serializer)
        await client.send(message)
        await assert_aborted(client, cause)


async def test_the_first_message_must_be_hello(guarded, transport):
    client = await (await guarded()).dial(transport)
    await client.handshake()
    await client.send([Wamp.SUBSCRIBE, 1, {}, "news"])
    await assert_aborted(client, "HELLO")


async def test_bytes_that_do_not_decode_reach_no_subscriber(guarded, serializer):
    router = await guarded()
    subscriber = await router.bare("tcp", serializer)
    await subscriber.subscribe("news")
    whole = subscriber.encode([Wamp.PUBLISH, 1, {}, "news", ["payload"]])
    not_utf8 = whole.replace(b"payload", b"pay\xff\xfead")
    # In MessagePack, that is how PHP writes bytes.
    bad_text = [] if serializer == "msgpack" else [not_utf8]
    for damaged in (whole[:-3], whole + whole, *bad_text, b""):
        client = await router.bare("tcp", serializer)
        await client.send(damaged, whole)
        details, reason = (await client.ending()).farewell
        assert reason == VIOLATION
        assert details["message"]
    await subscriber.sync()


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        pytest.param(b"\x81\x02[]", 1002, id="unmasked"),
        pytest.param(b"\xc1\x82\0\0\0\0[]", 1002, id="reserved bit"),
        pytest.param(b"\x83\x80\0\0\0\0", 1002, id="unknown opcode"),
        pytest.param(b"\x80\x82\0\0\0\0[]", 1002, id="continuation of nothing"),
        pytest.param(b"\x09\x80\0\0\0\0", 1002, id="fragmented ping"),
        pytest.param(b"\x81\x82\0\0\0\0\xff\xfe", 1007, id="text that is not UTF-8"),
        pytest.param(b"\x81\xff" + (2**40).to_bytes(8) + bytes(4), 1009, id="a terabyte"),
    ],
)
async def test_a_bad_websocket_frame_gets_its_close_code(guarded, frame, code):
    client = await (await guarded()).bare("ws")
    await client.write(frame)
    assert (await client.ending()).close_code == code


async def test_a_bad_raw_socket_frame_is_aborted(guarded):
    client = await (await guarded()).bare("tcp")
    await client.write(b"\x07\0\0\0")
    await assert_aborted(client, "frame")


async def test_a_bad_handshake_is_refused(guarded):
    router = await guarded()
    with pytest.raises(Refused, match="400"):
        await (await router.dial("ws")).upgrade("chat")

    not_http = await router.dial("ws")
    await not_http.write(b"\x7f\xf1\0\0\r\n\r\n")
    with pytest.raises(Refused, match="400"):
        await not_http.read_http_response()

    with pytest.raises(Refused) as refusal:
        await (await router.dial("tcp")).negotiate(serializer_number=9)
    assert refusal.value.code == 1  # serializer unsupported

    not_wamp = await router.dial("tcp")
    await not_wamp.write(b"GET / HTTP/1.1\r\n\r\n")
    with pytest.raises(Refused, match="400"):
        await not_wamp.read_http_response()


async def test_a_message_past_the_size_limit_is_refused_on_its_header(guarded, transport):
    client = await (await guarded('max_message = "4KiB"')).bare(transport)
    message = client.encode([Wamp.PUBLISH, 1, {"acknowledge": True}, "news"])
    await client.send(message.ljust(4096))
    await client.expect(Wamp.PUBLISHED)

    await client.write(client.header(4097))
    ending = await client.ending()
    assert "4096" in ending.farewell[0]["message"]
    assert ending.close_code == (1009 if transport == "ws" else None)


async def test_a_raw_socket_is_told_the_size_limit(guarded):
    client = await (await guarded('max_message = "4KiB"')).dial("tcp")
    assert await client.negotiate() == 4096


async def test_nesting_past_the_limit_is_aborted(guarded, serializer):
    client = await (await guarded()).bare("tcp", serializer)
    await client.send([Wamp.PUBLISH, 1, {"acknowledge": True}, "news", nested(120)])
    await client.expect(Wamp.PUBLISHED)
    await client.send([Wamp.PUBLISH, 2, {}, "news", nested(130)])
    await assert_aborted(client, "128")


async def test_nesting_that_would_overflow_a_stack_is_aborted(guarded, serializer):
    client = await (await guarded()).bare("tcp", serializer)
    depth = 200_000
    deep = {
        "json": b"[" * depth + b"]" * depth,
        "msgpack": b"\x91" * depth + b"\x90",
        "cbor": b"\x81" * depth + b"\x80",
    }[serializer]
    message = client.encode([Wamp.PUBLISH, 1, {}, "news", "deep"])
    await client.send(message.replace(client.encode("deep"), deep))
    await assert_aborted(client, "nest")


async def test_a_bad_uri_fails_only_its_request(guarded):
    client = await (await guarded("max_uri_length = 64")).bare()
    await client.subscribe("a" * 64)
    for uri in ("a" * 65, "two words", "empty..part", "hash#", ""):
        for request in (Wamp.SUBSCRIBE, Wamp.PUBLISH, Wamp.REGISTER, Wamp.CALL):
            reply = await client.request(request, {"acknowledge": True}, uri)
            assert (reply[0], reply[1], reply[4]) == (Wamp.ERROR, request, "wamp.error.invalid_uri")
    assert "64" in str((await client.request(Wamp.SUBSCRIBE, {}, "a" * 65))[5:])


@pytest.mark.parametrize("uri", ["wamp.session.on_join", "spillway.session.on_gap"])
async def test_a_client_cannot_speak_for_the_router(guarded, uri):
    session = await (await guarded()).join()
    with fails_with("wamp.error.invalid_uri"):
        await session.announce(uri)
    with fails_with("wamp.error.invalid_uri"):
        await session.register(lambda: None, uri)


@pytest.mark.parametrize(
    ("limit", "take", "give_back"),
    [
        ("max_subscriptions", Wamp.SUBSCRIBE, Wamp.UNSUBSCRIBE),
        ("max_registrations", Wamp.REGISTER, Wamp.UNREGISTER),
    ],
)
async def test_a_session_holds_only_so_many(guarded, limit, take, give_back):
    client = await (await guarded(f"{limit} = 2")).bare()
    first, second, third = [await client.request(take, {}, uri) for uri in "abc"]
    assert (first[0], second[0], third[0]) == (take + 1, take + 1, Wamp.ERROR)
    assert limit.removeprefix("max_") in str(third[4:])
    await client.request(give_back, first[2])
    assert (await client.request(take, {}, "c"))[0] == take + 1


async def test_a_caller_has_only_so_many_calls_pending(guarded):
    router = await guarded("max_pending_calls = 2")
    callee, caller = await router.bare(), await router.bare()
    await callee.register("work")
    await caller.send(*([Wamp.CALL, request, {}, "work"] for request in (1, 2, 3)))
    error = await caller.expect(Wamp.ERROR)
    assert error[2] == 3
    assert "calls" in str(error[4:])


async def test_connections_past_the_limit_are_refused_until_one_ends(guarded, transport):
    router = await guarded("max_connections = 2")
    second = await router.bare(transport)

    async def refusal():
        client = await router.dial(transport)
        try:
            await client.handshake()
        except Refused as refused:
            client.drop()
            return refused.code
        await client.hello()
        return None

    assert await refusal() == (503 if transport == "ws" else 4)
    second.drop()
    await eventually(refusal, lambda code: code is None)


async def test_a_client_that_never_says_hello_is_closed(guarded):
    router = await guarded('hello_timeout = "1s"')
    silent_http, silent_raw = [await router.dial(transport) for transport in ("ws", "tcp")]
    websocket, raw = [await router.dial(transport) for transport in ("ws", "tcp")]
    await websocket.handshake()
    await raw.handshake()

    with pytest.raises(Refused, match="408"):
        await silent_http.read_http_response()
    assert (await silent_raw.ending()).messages == []
    for client in (websocket, raw):
        ending = await client.ending()
        assert "HELLO" in ending.close_reason + str(ending.messages)


async def test_a_dead_peer_is_found_but_one_with_a_backlog_is_not_taken_for_dead(start_router):
    router = start_router('[limits]\nping_interval = "50ms"\nping_timeout = "1s"')
    observer = await router.join("unix")
    left = await observer.watch("wamp.session.on_leave")
    behind = await router.bare("ws", "msgpack")
    await behind.subscribe("news")
    await router.flood("news", 200, size=65536)

    dead = await router.bare("ws")
    assert (await dead.read_frame())[0] == Kind.PING
    await eventually(left.value, lambda session: session == dead.id)

    assert [(await behind.expect(Wamp.EVENT))[4][0] for _ in range(200)] == list(range(200))
    await behind.sync()
