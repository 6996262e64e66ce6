"""How a client says that it is resumable, and who may learn its ID."""

import json
import re
from urllib.parse import quote

import pytest

from harness import Wamp
from harness.bare import ROLES
from harness.http import fetch
from harness.logins import log_in
from resume.wire import ID, arrive, dial, park, parked, resumed, subscribe, values


@pytest.mark.parametrize("in_url", [True, False], ids=["url", "authextra"])
async def test_an_anonymous_id_has_from_16_to_128_bytes(router, in_url):
    async def hello(size):
        client = await dial(router, f"resume={'x' * size}" if in_url else "")
        extra = {} if in_url else {"resume": "x" * size}
        await client.send([Wamp.HELLO, "realm1", ROLES | {"authextra": extra}])
        return client

    for size in (16, 128):
        welcome = await (await hello(size)).expect(Wamp.WELCOME)
        assert welcome[2]["authextra"]["resumed"] is False
    for size, cause in ((15, "too short.* 16"), (129, "too long.* 128")):
        details, _ = (await (await hello(size)).ending()).farewell
        assert re.search(cause, details["message"])


async def test_an_id_in_the_url_is_percent_decoded(router):
    awkward, admin = "ü &=?#%/+ and 16 bytes", await router.join()
    await park(router, admin, f"before=1&resume={quote(awkward, safe='')}&after=2")
    await admin.announce("news", 1)
    client = await arrive(router, "", authextra={"resume": awkward})
    assert resumed(client) is True
    await subscribe(client)
    assert await values(client, 1) == [1]


@pytest.mark.one_process
@pytest.mark.parametrize(
    ("query", "extra"), [(f"resume={ID}", {}), ("", {"resume": ID})], ids=["url", "authextra"]
)
async def test_an_anonymous_id_is_never_logged_or_shown(start_router, query, extra):
    router = start_router(flags=["--log-level", "trace"])
    admin = await router.join()
    joins = await admin.watch("wamp.session.on_join")
    await park(router, admin, query, authextra=extra)
    shown = [await parked(admin), (await fetch(router, "/metrics")).text]
    client = await arrive(router, query, authextra=extra)
    assert resumed(client) is True
    shown += [await admin.call("wamp.session.get", client.id), await joins.values(2)]
    assert ID not in json.dumps(shown)

    await router.finish()
    assert ID not in router.log


async def test_a_role_makes_each_login_resumable_but_no_anonymous_client(start_router):
    router = start_router("""
        [[realm]]
        name = "realm1"
        auth.anonymous = "phone"
        user = [
          { authid = "admin", role = "trusted", ticket = "open sesame" },
          { authid = "ann", role = "phone", ticket = "open sesame" },
          { authid = "bob", role = "phone", ticket = "open sesame" },
        ]
        [[realm.role]]
        name = "phone"
        resume = true
        permission = [{ uri = "news", allow = ["subscribe"] }]
    """)

    def log_in_as(authid):
        return log_in(router, "ticket", authid, ticket="open sesame")

    admin, ann = await log_in_as("admin"), await log_in_as("ann")
    await ann.watch("news")
    ann.drop()
    assert [(each["authid"], each["authrole"]) for each in await parked(admin)] == [
        ("ann", "phone")
    ]
    await admin.announce("news", 1)

    assert resumed(await router.bare()) is None
    assert (await log_in_as("bob")).details.authextra["resumed"] is False
    ann = await log_in_as("ann")
    assert ann.details.authextra["resumed"] is True
    assert await (await ann.watch("news")).value() == 1
