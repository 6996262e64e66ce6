"""HELLO without a realm, and HELLO again after GOODBYE on one connection."""

import asyncio

import pytest

from harness import eventually, fails_with
from harness.bare import ROLES, Wamp
from harness.waiting import soon

GOODBYE = [Wamp.GOODBYE, {}, "wamp.close.normal"]
TWO_REALMS = '[[realm]]\nname = "realm1"\n[[realm]]\nname = "realm2"\n'


async def leave(client):
    await client.send(GOODBYE)
    assert (await client.expect(Wamp.GOODBYE))[2] == "wamp.close.goodbye_and_out"


async def test_hello_may_leave_out_the_realm_where_there_is_only_one(start_router):
    single, double = start_router('[[realm]]\nname = "shop"'), start_router(TWO_REALMS)
    for serializer in ("json", "msgpack", "cbor"):
        assert (await single.join("ws", serializer, realm=None)).details.realm == "shop"
    with fails_with("wamp.error.no_such_realm"):
        await double.join(realm=None)


async def test_autobahn_joins_again_on_its_connection(start_router):
    router = start_router(TWO_REALMS)
    session = await router.join()
    joined = asyncio.get_running_loop().create_future()
    session.onLeave = lambda _details: session.join("realm2")
    session.onJoin = joined.set_result
    session.leave()
    details = await soon(joined)
    assert details.realm == "realm2"
    assert await session.call("wamp.session.list") == [details.session]


@pytest.mark.parametrize("threads", ["threads = 1", "threads = 3\nspread_after = 0"])
async def test_each_session_of_a_connection_starts_afresh(start_router, threads):
    router = start_router(f"{threads}\n{TWO_REALMS}")
    monitor = await router.join()
    leaves = await monitor.watch("wamp.session.on_leave")
    for transport in ("ws", "tcp", "unix"):
        client = await router.bare(transport)
        first = client.id
        await client.subscribe("news")
        await leave(client)
        assert await leaves.value() == first
        await client.send([Wamp.PUBLISH, 9, {"acknowledge": True}, "late"])
        await client.send([Wamp.PUBLISH, 10, {"unreadable": 2**70}, "late"])
        await client.hello()
        assert client.id != first
        await monitor.announce("news")
        await client.sync()

        # Sessions in both realms, without waiting for any answer.
        realms = ["realm2", "realm1"] * 20
        await client.send(*(m for name in realms for m in (GOODBYE, [Wamp.HELLO, name, ROLES])))
        for name in realms:
            await client.expect(Wamp.GOODBYE)
            assert (await client.expect(Wamp.WELCOME))[2]["realm"] == name
        await client.sync()

        await client.send(GOODBYE, [Wamp.HELLO, "realm3", ROLES])
        assert (await client.ending()).farewell[1] == "wamp.error.no_such_realm"
        await leaves.values(21)
    assert await monitor.call("wamp.session.list") == [monitor.id]


async def test_the_next_session_needs_its_own_login(start_router):
    router = start_router('[[realm]]\nuser = [{authid = "ada", role = "trusted", ticket = "a"}]')
    client = await router.dial()
    await client.handshake()
    await client.send([Wamp.HELLO, "realm1", ROLES | {"authid": "ada", "authmethods": ["ticket"]}])
    await client.receive()
    await client.send([5, "a", {}])
    await client.expect(Wamp.WELCOME)
    await client.send(GOODBYE, [Wamp.HELLO, "realm1", ROLES | {"authid": "ada"}])
    assert (await client.ending()).farewell[1] == "wamp.error.no_matching_auth_method"


async def test_a_backlog_ends_with_its_session(router):
    monitor, client = await router.join(), await router.bare("unix")
    leaves = await monitor.watch("wamp.session.on_leave")
    await client.subscribe("news")
    await router.flood("news", 500)
    await client.send(GOODBYE, [Wamp.HELLO, "realm1", ROLES])
    await eventually(lambda: any(left.value == client.id for left in leaves.so_far()))
    events = 0
    while (message := await client.receive())[0] == Wamp.EVENT:
        events += 1
    assert message[0] == Wamp.GOODBYE
    assert events + message[1]["dropped"] == 500
    await client.expect(Wamp.WELCOME)
    await client.sync()


async def test_a_connection_without_a_session_does_not_last(start_router):
    impatient = start_router('[limits]\nhello_timeout = "1s"')
    patient = start_router('shutdown_timeout = "1h"\n[limits]\nhello_timeout = "1h"')
    forgotten, waiting, babbling = (
        await impatient.bare(),
        await patient.bare(),
        await patient.bare(),
    )
    for client in (forgotten, waiting, babbling):
        await leave(client)
    await babbling.send(b"not WAMP")
    assert (await babbling.ending()).farewell[1] == "wamp.error.protocol_violation"
    patient.stop()
    for client in (forgotten, waiting):
        ending = await client.ending()
        assert (ending.messages, ending.close_code) == ([], 1000)
