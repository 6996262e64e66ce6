"""A client that is to come back gets a close code, as GOODBYE and ABORT would make it stay away."""

import pytest

from harness import Wamp
from harness.bare import ROLES
from resume.wire import ID, arrive, dial

pytestmark = pytest.mark.one_process

RESTARTING, TRY_LATER = 1012, 1013
LOGINS = """
[[realm]]
name = "realm1"
auth.anonymous = "reader"
role = [{ name = "reader" }]
user = [{ authid = "ann", role = "reader", ticket = "open sesame" }]
authenticator = [{ methods = ["ticket"], procedure = "app.absent" }]
"""
EACH_WAY = pytest.mark.parametrize(
    ("config", "query", "extra"),
    [
        pytest.param("", f"resume={ID}", {}, id="url"),
        pytest.param("", "", {"resume": ID}, id="authextra"),
        pytest.param('shutdown = "reconnect"', "", {}, id="shutdown=reconnect"),
    ],
)


async def challenged(router, query, extra, authid):
    client = await dial(router, query)
    login = {"authmethods": ["ticket"], "authid": authid, "authextra": extra}
    await client.send([Wamp.HELLO, "realm1", ROLES | login])
    await client.expect(Wamp.CHALLENGE)
    return client


@EACH_WAY
async def test_shutdown_is_only_code_1012_during_a_login_too(start_router, config, query, extra):
    router = start_router(config + LOGINS)
    clients = [await arrive(router, query, authextra=extra)]
    clients.append(await challenged(router, query, extra, "ann"))
    if not extra:  # else the router cannot know yet
        clients.append(await dial(router, query))
    router.stop()
    endings = [await client.ending() for client in clients]
    assert [(e.messages, e.close_code) for e in endings] == [([], RESTARTING)] * len(clients)


@pytest.mark.parametrize(("config", "transport"), [("", "ws"), ('shutdown = "reconnect"', "tcp")])
async def test_other_clients_still_get_goodbye(start_router, config, transport):
    router = start_router(config)
    client = await router.bare(transport)
    router.stop()
    assert (await client.ending()).farewell[1] == "wamp.close.system_shutdown"


@EACH_WAY
async def test_an_absent_authenticator_is_only_code_1013(start_router, config, query, extra):
    client = await challenged(start_router(config + LOGINS), query, extra, "bob")
    await client.send([Wamp.AUTHENTICATE, "open sesame", {}])
    ending = await client.ending()
    assert (ending.messages, ending.close_code) == ([], TRY_LATER)


@EACH_WAY
async def test_a_wrong_ticket_still_gets_abort(start_router, config, query, extra):
    client = await challenged(start_router(config + LOGINS), query, extra, "ann")
    await client.send([Wamp.AUTHENTICATE, "wrong", {}])
    assert (await client.ending()).farewell[1] == "wamp.error.authentication_denied"
