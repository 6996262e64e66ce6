"""Each stated limit admits what is just within it, and refuses what is far past it at no cost."""

import pytest

from harness import Refused, Wamp, spillway
from harness.caps import MIB
from harness.streams import ON_MESSAGE, ORDERS

EXCEEDED = "spillway.error.limit_exceeded"
INVALID = "wamp.error.invalid_argument"
ACKNOWLEDGE = {"acknowledge": True}
RETAIN = ACKNOWLEDGE | {"retain": True}
START = "spillway.listen.start"
TESTAMENT = "wamp.session.add_testament"
DAY = 86_400_000


def outcome(reply):
    """The error's URI, or None."""
    return reply[4] if reply[0] == Wamp.ERROR else None


async def call(client, procedure, /, *args, **kwargs):
    return await client.request(Wamp.CALL, {}, procedure, args, kwargs)


async def outcomes(client, requests):
    """Sends the requests, which lack their ids, in one write."""
    messages = [[kind, client.next_request(), *fields] for kind, *fields in requests]
    await client.send(*messages)
    return [outcome(await client.receive()) for _ in messages]


async def cause_of_end(client):
    return (await client.ending()).farewell[0]["message"]


async def test_a_message_of_exactly_the_default_limit_passes(capped, transport):
    client = await (await capped()).bare(transport, "msgpack")
    head = client.encode([Wamp.PUBLISH, 1, ACKNOWLEDGE, "news", [bytes(MIB)]])[: -MIB - 4]
    size = 16 * MIB - len(head) - 4
    message = head + size.to_bytes(4) + bytes(size)
    # A raw socket writes this one length with its 25th bit.
    await client.write((client.header(16 * MIB) if transport == "ws" else b"\x08\0\0\0") + message)
    await client.expect(Wamp.PUBLISHED)

    await client.write(client.header(1 << 62) if transport == "ws" else b"\x08\xff\xff\xff")
    assert str(16 * MIB) in await cause_of_end(client)


async def test_fragments_count_together(capped):
    client = await (await capped('[limits]\nmax_message = "4KiB"')).bare()
    message = client.encode([Wamp.PUBLISH, 1, ACKNOWLEDGE, "news"]).ljust(4096)

    def fragments(text, is_whole):
        firsts = [1] + [0] * (len(text) - 2) + [0x80 if is_whole else 0]
        return b"".join(bytes([f, 0x81, 0, 0, 0, 0, c]) for f, c in zip(firsts, text, strict=True))

    await client.write(fragments(message, is_whole=True))
    await client.expect(Wamp.PUBLISHED)
    await client.write(fragments(message * 5, is_whole=False))
    assert (await client.ending()).close_code == 1009


async def test_a_length_that_is_only_claimed_costs_no_memory(capped):
    router = await capped()
    for transport in ("ws", "tcp") * 25:
        client = await router.bare(transport)
        await client.write(client.header(16 * MIB - 1) + b"[")
    for serializer, claim in [("msgpack", b"\xdd" + b"\xff" * 4), ("cbor", b"\x9b" + b"\xff" * 8)]:
        client = await router.bare("tcp", serializer)
        await client.send(client.encode([Wamp.PUBLISH, 1, {}, "news", None])[:-1] + claim)
        assert "truncated" in await cause_of_end(client)


async def test_the_highest_nesting_limit_holds_in_every_serializer(capped):
    router = await capped("[limits]\nmax_nesting = 1000")
    shapes = {
        "json": lambda depth: b"[" * depth + b"]" * depth,
        "msgpack": lambda depth: b"\x91" * (depth - 1) + b"\x90",
        "cbor": lambda depth: b"\x81" * (depth - 1) + b"\x80",
    }
    readers = {name: await router.bare("tcp", name) for name in shapes}
    for reader in readers.values():
        await reader.subscribe("news")
    for name, shape in shapes.items():
        client = await router.bare("tcp", name)
        message = client.encode([Wamp.PUBLISH, 1, {}, "news", "deep"])
        await client.send(*(message.replace(client.encode("deep"), shape(n)) for n in (999, 1000)))
        assert "1000" in await cause_of_end(client)
        for language, reader in readers.items():
            assert shapes[language](999) in (await reader.read_frame())[1]
            await reader.sync()


async def test_options_may_take_a_mebibyte(capped, serializer):
    client = await (await capped()).bare("unix", serializer)
    reply = await client.request(Wamp.PUBLISH, ACKNOWLEDGE | {"x": "x" * (MIB - 40)}, "news")
    assert reply[0] == Wamp.PUBLISHED
    reply = await client.request(Wamp.PUBLISH, ACKNOWLEDGE | {"x": "x" * 8 * MIB}, "news")
    assert outcome(reply) == INVALID
    assert "1 MiB" in reply[5][0]
    assert (await client.request(Wamp.PUBLISH, ACKNOWLEDGE, "news"))[0] == Wamp.PUBLISHED


async def test_the_arguments_of_a_routers_procedure_may_hold_a_million_values(capped):
    client = await (await capped()).bare("unix", "msgpack")
    head = client.encode([Wamp.CALL, 1, {}, "wamp.session.get", [None]])[:-1]
    # With the two lists around them. An empty dictionary makes the largest tree for its size.
    for count, value, error in [
        (15 * MIB, b"\x80", EXCEEDED),
        (999_999, b"\0", EXCEEDED),
        (999_998, b"\0", INVALID),
    ]:
        await client.send(head + b"\xdd" + count.to_bytes(4) + value * count)
        assert outcome(await client.receive()) == error


async def test_a_huge_uri_gets_a_small_error(capped):
    client = await (await capped()).bare("unix", "msgpack")
    await client.subscribe("a." * 511 + "aa", match="wildcard")
    for request in (Wamp.SUBSCRIBE, Wamp.PUBLISH, Wamp.REGISTER, Wamp.CALL):
        for uri in ("a" * 1025, "a." * MIB + "a"):
            reply = await client.request(request, ACKNOWLEDGE, uri)
            assert outcome(reply) == "wamp.error.invalid_uri"
            assert "1024" in reply[5][0]
            assert len(reply[5][0]) < 500


@pytest.mark.parametrize(
    ("setting", "request_for"),
    [
        ("limits.max_subscriptions", lambda n: [Wamp.SUBSCRIBE, {}, f"a.{n}"]),
        ("limits.max_registrations", lambda n: [Wamp.REGISTER, {}, f"a.{n}"]),
        ("[[realm]]\nlisten.max_listeners", lambda n: [Wamp.CALL, {}, START, [f"a.{n}"]]),
    ],
    ids=["subscriptions", "registrations", "listeners"],
)
async def test_a_count_is_exact_under_a_flood(capped, setting, request_for):
    client = await (await capped(f"{setting} = 50")).bare("unix", "msgpack")
    if "listen" in setting:
        await client.subscribe("spillway.listen.on_offer")
    assert await outcomes(client, map(request_for, range(1000))) == [None] * 50 + [EXCEEDED] * 950


async def test_pending_calls_are_counted_exactly_under_a_flood(capped):
    router = await capped("limits.max_pending_calls = 50")
    callee, caller = await router.bare(), await router.bare()
    await callee.register("work")
    await caller.send(*([Wamp.CALL, n, {}, "work"] for n in range(1, 1001)))
    refusals = [await caller.expect(Wamp.ERROR) for _ in range(950)]
    assert [(error[2], error[4]) for error in refusals] == [(n, EXCEEDED) for n in range(51, 1001)]
    for _ in range(50):
        await callee.expect(Wamp.INVOCATION)
    await callee.sync()


@pytest.mark.parametrize(
    ("limit", "request_for"),
    [
        ("max_retained", lambda n, args: [Wamp.PUBLISH, RETAIN, f"a.{n}", args]),
        ("max_testaments", lambda n, args: [Wamp.CALL, {}, TESTAMENT, [f"a.{n}", args]]),
    ],
    ids=["retained", "testaments"],
)
async def test_what_the_router_keeps_for_later_is_bounded_in_bytes(capped, limit, request_for):
    client = await (await capped(f'limits.{limit} = "64KiB"')).bare("unix", "msgpack")
    large = [request_for(n, [bytes(size)]) for n, size in enumerate([8 * MIB, 63 << 10])]
    assert await outcomes(client, large) == [EXCEEDED, None]
    # Empty ones are not free.
    empty = await outcomes(client, (request_for(n, []) for n in range(2, 100)))
    assert set(empty[10:]) == {EXCEEDED}


async def test_a_crowd_past_max_connections_is_turned_away(capped):
    router = await capped("limits.max_connections = 10")
    for _ in range(9):
        await router.bare("tcp")
    for transport in ("ws", "tcp", "unix") * 30:
        client = await router.dial(transport)
        with pytest.raises(Refused) as refusal:
            await client.handshake()
        assert refusal.value.code == (503 if transport == "ws" else 4)
        client.drop()


async def test_an_upgrade_request_may_take_16_kibibytes(capped):
    router = await capped()
    await (await router.dial()).upgrade("wamp.2.json", path="/" + "x" * 16_000)
    with pytest.raises(Refused, match="431"):
        await (await router.dial()).upgrade("wamp.2.json", path="/" + "x" * 200_000)


async def test_an_argument_is_taken_up_to_its_limit(capped):
    client = await (await capped(ORDERS)).bare("unix", "msgpack")
    await client.subscribe("spillway.listen.on_offer")
    await client.subscribe(ON_MESSAGE)
    await call(client, "spillway.stream.append", "shop.order.1")
    await call(client, "spillway.queue.join", "orders", "first")
    await client.expect(Wamp.EVENT)
    joining = {"stream": "orders", "queue": "first"}
    for procedure, others, name, limit in [
        ("listen.start", {}, "pattern", "a" * 1024),
        ("listen.start", {"pattern": "b"}, "group", "a" * 1024),
        ("listen.start", {"pattern": "c"}, "heartbeat_ms", DAY),
        ("stream.read", {"stream": "orders", "min_sequence": 1}, "wait_ms", 3_600_000),
        ("queue.join", joining, "max_in_flight", 100_000),
        ("queue.join", joining, "ack_timeout_ms", 30 * DAY),
        ("schedule.publish", {"topic": "a"}, "delay_ms", 36_500 * DAY),
        ("schedule.publish", {"topic": "a", "delay_ms": DAY}, "key", "k" * 1024),
        ("stream.append", {"topic": "shop.order.2"}, "key", "k" * 1024),
        ("queue.join", {"stream": "orders"}, "queue", "q" * 255),
    ]:
        past = [limit + "a", "a" * MIB] if isinstance(limit, str) else [limit * 101 // 100, 2**53]
        for value, expected in [(past[0], INVALID), (past[1], INVALID), (limit, None)]:
            reply = await call(client, f"spillway.{procedure}", **others, **{name: value})
            while reply[0] == Wamp.EVENT:
                reply = await client.receive()
            assert outcome(reply) == expected, (procedure, name)
            assert len(str(reply)) < 500


async def test_regular_expressions_share_a_budget(capped):
    client = await (await capped()).bare("unix", "msgpack")
    await client.subscribe("spillway.listen.on_offer")
    patterns = ["a{900}", "b{900}", "c{900}", "((a{100}){100}){100}", "(" * 1000, ".{999}" * 170]
    starts = ([Wamp.CALL, {}, START, [pattern, "regex"]] for pattern in patterns)
    assert await outcomes(client, starts) == [None, None, EXCEEDED, INVALID, INVALID, INVALID]


async def test_a_listener_has_only_so_many_offers_open(capped):
    router = await capped('[[realm]]\nlisten = {max_offers = 5, offer_timeout = "1h"}')
    consumer, provider = await router.bare(), await router.bare()
    await outcomes(consumer, ([Wamp.SUBSCRIBE, {}, f"px.{n}"] for n in range(500)))
    await provider.subscribe("spillway.listen.on_offer")
    await call(provider, START, "px.")
    offers = [(await provider.expect(Wamp.EVENT))[4][0] for _ in range(5)]
    await provider.sync()
    await call(provider, "spillway.listen.accept", offers[0]["offer"])
    await provider.expect(Wamp.EVENT)
    await provider.sync()


async def test_a_stream_has_only_so_many_queues_and_a_session_so_many_waiting_reads(capped):
    client = await (await capped(ORDERS)).bare("unix", "msgpack")
    await client.subscribe(ON_MESSAGE)
    joins = ([Wamp.CALL, {}, "spillway.queue.join", ["orders", f"q{n}"]] for n in range(1100))
    joined = await outcomes(client, joins)
    assert (joined.count(None), joined.count(EXCEEDED)) == (1024, 76)

    read = [{}, "spillway.stream.read", ["orders"], {"min_sequence": 1, "wait_ms": 3_600_000}]
    await client.send(*([Wamp.CALL, client.next_request(), *read] for _ in range(1100)))
    assert [outcome(await client.receive()) for _ in range(76)] == [EXCEEDED] * 76
    await client.sync()


async def test_one_read_is_bounded_whatever_it_asks_for(capped):
    router = await capped(ORDERS)
    await router.flood("shop.order.large", 12, size=MIB)
    await router.flood("shop.order.small", 10_100, size=0)
    client = await router.bare("unix", "msgpack")
    await call(client, "spillway.stream.append", "shop.order.last")

    async def count(**options):
        reply = await call(client, "spillway.stream.read", "orders", **options)
        return len(reply[3][0]["events"])

    assert 3 <= await count(limit=2**53) <= 5
    assert await count(after=12) == 1000
    assert await count(after=12, limit=2**53) == 10_000


def test_a_huge_configuration_file_is_refused_unread(scratch):
    path = scratch / "spillway.toml"
    with path.open("w") as file:
        file.truncate(1 << 36)  # a hole, which takes no disk
    result = spillway("check", "--config", path)
    assert result.returncode == 2
    assert "16" in result.stdout
