"""What Python's and PHP's stock encoders write arrives in its natural form, or costs a request."""

import ipaddress
import json
import math
import re
import uuid
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import cbor2
import msgpack
import pytest

from harness import Wamp, fails_with
from harness.logins import log_in
from harness.streams import ON_GAP, ORDERS, ask, read_all

SERIALIZERS = ("json", "msgpack", "cbor")
TOPIC = "shop.order.new"
INVALID = "wamp.error.invalid_argument"
UNREPRESENTABLE = "spillway.error.unrepresentable"
TIME = datetime(2020, 1, 2, 3, 4, 5, 678000, timezone(timedelta(hours=2)))
DECIMALS = ("1.50", "-0.001", "0", "0E-9", "1E+3", "1.2E-7", "123456789012345678901234567890.5")
# Each is text to those that lack its type.
TEXTUAL = [
    *map(Decimal, DECIMALS),
    Fraction(-1, 3),
    uuid.UUID("12345678-9abc-def0-1234-56789abcdef0"),
    *map(ipaddress.ip_address, ("192.0.2.1", "2001:db8::1")),
    *map(ipaddress.ip_network, ("192.0.2.0/24", "2001:db8::/32")),
]


@pytest.fixture
def router(start_router):
    return start_router(ORDERS)


async def subscribers(router):
    """An inbox for each serializer, which takes gap notices too."""
    sessions = {name: await router.join("ws", name) for name in SERIALIZERS}
    return {name: await session.watch(TOPIC, ON_GAP) for name, session in sessions.items()}


async def test_cbor_types_reach_subscribers_and_readers_in_their_natural_forms(router):
    inboxes = await subscribers(router)
    sent = [*TEXTUAL, {1}, frozenset("a"), re.compile("a+"), TIME]
    plain = [*map(str, TEXTUAL), [1], ["a"], "a+"]
    expected = {
        "json": [*plain, TIME.isoformat()],
        "msgpack": [*plain, msgpack.Timestamp(1577927045, 678_000_000)],
        "cbor": sent,
    }
    await (await router.join("ws", "cbor")).announce(TOPIC, *sent)
    for name, inbox in inboxes.items():
        assert (await inbox.next()).args == expected[name]
        (stored,) = await read_all(await router.join("ws", name))
        assert stored["args"] == expected[name]


async def test_a_messagepack_timestamp_is_a_date_in_cbor_and_text_in_json(router):
    inboxes = await subscribers(router)
    await (await router.join("ws", "msgpack")).announce(TOPIC, msgpack.Timestamp(-1, 123_456_789))
    assert await inboxes["json"].value() == "1969-12-31T23:59:59.123456789Z"
    assert await inboxes["cbor"].value() == datetime(1969, 12, 31, 23, 59, 59, 123456, UTC)


async def test_keys_are_what_the_senders_json_encoder_would_make_them(router):
    inboxes = await subscribers(router)
    keys = (None, True, -2, 2**63, 0.5, 1e5, 1e16, 1e-5, math.inf)
    sent = {key: place for place, key in enumerate(keys)}
    await (await router.join("ws", "cbor")).announce(TOPIC, sent)
    assert await inboxes["json"].value() == json.loads(json.dumps(sent))
    assert await inboxes["msgpack"].value() == json.loads(json.dumps(sent))
    assert await inboxes["cbor"].value() == sent


async def test_pythons_json_numbers_reach_those_that_have_them_and_the_rest_are_told(router):
    inboxes = await subscribers(router)
    publisher = await router.join("ws", "json")
    await publisher.announce(TOPIC, math.nan, math.inf, low=-math.inf)
    await publisher.announce(TOPIC, 10**400)

    for name in ("msgpack", "cbor"):
        event = await inboxes[name].next()
        assert str((event.args, event.kwargs)) == "([nan, inf], {'low': -inf})"
    assert (await inboxes["json"].value())["reason"] == "unrepresentable"
    assert (await inboxes["msgpack"].value())["reason"] == "unrepresentable"
    assert await inboxes["json"].value() == await inboxes["cbor"].value() == 10**400


async def test_a_json_callees_infinity_reaches_a_caller_that_has_it(router):
    await (await router.join("ws", "json")).register(lambda: math.inf, "limit")
    assert await (await router.join("ws", "cbor")).call("limit") == math.inf
    with fails_with(UNREPRESENTABLE):
        await (await router.join("ws", "json")).call("limit")


async def test_what_a_procedure_publishes_keeps_its_types(router):
    inboxes = await subscribers(router)
    author = await router.join("ws", "cbor")
    args, kwargs = [Decimal("1.50"), 2**70, {1: 2}], {"at": TIME}
    await ask(author, "stream.append", TOPIC, args, kwargs)
    await ask(author, "schedule.publish", TOPIC, args=args, kwargs=kwargs, delay_ms=0)
    await author.call("wamp.session.add_testament", TOPIC, args, kwargs)
    author.drop()
    for _ in range(3):
        event = await inboxes["cbor"].next()
        assert (event.args, event.kwargs) == (args, kwargs)
        assert (await inboxes["json"].next()).args == ["1.50", 2**70, {"1": 2}]


async def test_a_procedure_names_the_argument_that_it_cannot_take(router):
    client = await router.bare("tcp", "cbor")
    for args, kwargs, cause in [
        ([TOPIC, 5], {}, "args must be a list"),
        ([TOPIC], {"kwargs": [1]}, "kwargs must be a dictionary"),
        ([TOPIC, [], {b"a": 1}], {}, "kwargs has a key that cannot be a string"),
        ([TOPIC, [1]], {"args": [2]}, "args is given both by position and by name"),
        ([TOPIC], {"expected_sequence": 2**64}, "an integer past 64 bits"),
    ]:
        reply = await client.request(Wamp.CALL, {}, "spillway.stream.append", args, kwargs)
        assert reply[4] == INVALID
        assert cause in reply[5][0]
    by_position, by_name = [TOPIC, cbor2.undefined], {"kwargs": {1: 2}}
    await client.request(Wamp.CALL, {}, "spillway.stream.append", by_position, by_name)
    (stored,) = await read_all(await router.join("ws", "cbor"))
    assert (stored["args"], stored["kwargs"]) == ([], {"1": 2})


async def test_half_a_surrogate_pair_is_replaced_wherever_it_stands(router):
    inboxes = await subscribers(router)
    client = await router.dial()
    await client.handshake()
    await client.send(rb'[1,"realm1",{"roles":{"caller":{}},"authid":"ada \ud83d"}]')
    assert (await client.expect(Wamp.WELCOME))[2]["authid"] == "ada \ufffd"
    event = rb'"shop.order.new",["hi \ud83d"],{"\ude00":1}'
    await client.send(rb'[16,1,{"acknowledge":true,"_note":"\ud83d"},' + event + b"]")
    await client.expect(Wamp.PUBLISHED)
    await client.send(b'[48,2,{},"spillway.schedule.publish",[' + event + b",0]]")
    await client.expect(Wamp.RESULT)
    for inbox in [*inboxes.values()] * 2:
        received = await inbox.next()
        assert (received.args, received.kwargs) == (["hi \ufffd"], {"\ufffd": 1})


async def test_nan_in_hello_leaves_the_rest_of_welcome(router):
    client = await router.dial()
    await client.handshake()
    await client.send(b'[1,"realm1",{"roles":{"caller":{}},"authid":"ada","authextra":{"x":NaN}}]')
    assert (await client.expect(Wamp.WELCOME))[2]["authid"] == "ada"


async def test_a_hello_and_options_may_hold_such_types(router):
    subscriber = await router.bare("tcp", "cbor", authextra={"since": TIME, 1: Decimal(2)})
    await subscriber.subscribe(TOPIC)
    publisher = await router.bare("tcp", "cbor")
    await publisher.send(
        [Wamp.PUBLISH, 1, {"exclude": {subscriber.id}}, TOPIC, ["excluded"]],
        [Wamp.PUBLISH, 2, {"eligible": {subscriber.id}, "_at": TIME}, TOPIC, ["eligible"]],
    )
    assert (await subscriber.expect(Wamp.EVENT))[4] == ["eligible"]


async def test_a_value_with_no_form_here_costs_only_its_request(router):
    for serializer, value in [
        ("json", 2**64),
        ("msgpack", msgpack.ExtType(5, b"x")),
        ("cbor", cbor2.CBORTag(43000, [1.0, 2.0])),
    ]:
        client = await router.bare("tcp", serializer)
        for request in (Wamp.PUBLISH, Wamp.SUBSCRIBE, Wamp.REGISTER, Wamp.CALL):
            reply = await client.request(request, {"_x": value, "acknowledge": True}, "a")
            assert (reply[0], reply[1], reply[4]) == (Wamp.ERROR, request, INVALID)
            assert "Options holds" in reply[5][0]
        # An error that it does not expect would end an Autobahn client's session.
        await client.send([Wamp.PUBLISH, client.next_request(), {"_x": value}, "a"])
        await client.sync()


async def test_an_answer_that_cannot_be_passed_on_fails_only_its_call(router):
    callee, caller = await router.bare("tcp", "cbor"), await router.bare()
    await callee.register("work")
    await caller.send([Wamp.CALL, 1, {}, "work"])
    invocation = await callee.expect(Wamp.INVOCATION)
    await callee.send([Wamp.YIELD, invocation[1], {}, [], {(1, 2): 3}])
    error = await caller.expect(Wamp.ERROR)
    assert (error[2], error[4]) == (1, UNREPRESENTABLE)
    assert "kwargs has a key" in error[5][0]
    await callee.sync()


async def test_an_unreadable_part_ends_its_progressive_invocation(router):
    features = {"progressive_call_invocations": True, "call_canceling": True}
    callee = await router.bare(roles={"callee": {"features": features}, "publisher": {}})
    await callee.register("work")
    caller = await router.bare()
    good, bad = {"progress": True}, {"progress": True, "_x": 2**64}
    for request, parts in enumerate([(bad, good, {}), (good, bad, good, {})], 100):
        await caller.send(*([Wamp.CALL, request, options, "work"] for options in parts))
        error = await caller.expect(Wamp.ERROR)
        assert (error[2], error[4]) == (request, INVALID)
    await callee.expect(Wamp.INVOCATION)
    await callee.expect(Wamp.INTERRUPT)
    await caller.sync()
    await callee.sync()


async def test_request_ids_may_start_at_zero(router):
    callee, caller = await router.bare(), await router.bare()
    await callee.send([Wamp.REGISTER, 0, {}, "work"])
    assert (await callee.expect(Wamp.REGISTERED))[1] == 0
    await caller.send([Wamp.CALL, 0, {}, "work"])
    await callee.send([Wamp.YIELD, (await callee.expect(Wamp.INVOCATION))[1], {}, ["done"]])
    assert await caller.receive() == [Wamp.RESULT, 0, {}, ["done"]]
    for request, answer, uri in [
        (Wamp.PUBLISH, Wamp.PUBLISHED, TOPIC),
        (Wamp.SUBSCRIBE, Wamp.SUBSCRIBED, "news"),
        (Wamp.CALL, Wamp.RESULT, "wamp.session.count"),
    ]:
        await caller.send([request, 0, {"acknowledge": True}, uri])
        assert (await caller.expect(answer))[1] == 0
    # The router's own ids start at 1.
    await callee.send([Wamp.YIELD, 0, {}])
    assert "never was an invocation 0" in (await callee.ending()).farewell[0]["message"]


# The messages below are as PHP 8.2's json_encode and msgpack_pack 2.2 write them.


async def test_php_writes_an_empty_dictionary_as_a_list(router):
    client = await router.dial()
    await client.handshake()
    await client.send(b'[1,"realm1",{"roles":{"callee":[],"caller":[]},"authextra":[]}]')
    await client.expect(Wamp.WELCOME)
    await client.send(b'[64,1,[],"p"]')
    await client.expect(Wamp.REGISTERED)
    await client.send(b'[48,2,[],"wamp.session.add_testament",["t",[],[],[]],[]]')
    await client.expect(Wamp.RESULT)
    # array_filter() has taken the first argument out.
    await client.send(b'[48,3,[],"p",{"1":"b"}]')
    assert (await client.expect(Wamp.ERROR))[5] == ["CALL.Arguments must be a list"]
    await client.send(b'[6,[],"wamp.close.normal"]')
    assert (await client.expect(Wamp.GOODBYE))[2] == "wamp.close.goodbye_and_out"


async def test_an_authenticator_may_write_its_empty_extra_as_a_list(start_router):
    router = start_router(
        '[[realm]]\nname = "realm1"\n[[realm.role]]\nname = "clerk"\n'
        '[[realm.user]]\nauthid = "root"\nrole = "trusted"\nticket = "secret"\n'
        '[[realm.authenticator]]\nmethods = ["anonymous"]\nprocedure = "app.login"\n'
    )
    service = await log_in(router, "ticket", "root", ticket="secret")
    await service.register(lambda *_: {"role": "clerk", "extra": []}, "app.login")
    assert (await router.join()).details.authrole == "clerk"


async def test_php_writes_bytes_objects_and_numbered_keys_in_its_own_messagepack(router):
    inboxes = {name: await (await router.join("ws", name)).watch("t") for name in ("json", "cbor")}
    client = await router.bare("tcp", "msgpack")
    # [16, 1, (object) ["acknowledge" => true], "t", ["\xff\0", (object) ["a" => 1]], [5 => "b"]]
    await client.send(
        b"\x96\x10\x01\x82\xc0\xa8stdClass\xabacknowledge\xc3\xa1t"
        b"\x92\xa2\xff\x00\x82\xc0\xa8stdClass\xa1a\x01\x81\x05\xa1b"
    )
    await client.expect(Wamp.PUBLISHED)
    for inbox in inboxes.values():
        event = await inbox.next()
        assert (event.args, event.kwargs) == ([b"\xff\0", {"a": 1}], {"5": "b"})
