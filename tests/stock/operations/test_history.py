"""What can be learnt about a session that has ended, from the meta API and from the log."""

import json
import time

from harness import Wamp, eventually, fails_with
from harness.logins import log_in

AUTHID = 'ada"\n[error] forged'
CONFIG = f"""
    [[realm]]
    auth.anonymous = "guest"
    [[realm.role]]
    name = "guest"
    permission = [{{ uri = "harness.sync", allow = ["publish"] }}]
    [[realm.role]]
    name = "support"
    permission = [{{ uri = "spillway.session.", match = "prefix", allow = ["call"] }}]
    [[realm.user]]
    authid = {json.dumps(AUTHID)}
    role = "trusted"
    ticket = "t"
    [[realm.user]]
    authid = "admin"
    role = "trusted"
    ticket = "t"
    [[realm.user]]
    authid = "support"
    role = "support"
    ticket = "t"
"""


def join(router, authid):
    return log_in(router, "ticket", authid, ticket="t")


async def record_of(admin, session):
    """Waits for the counts, which follow the end."""
    (record,) = await eventually(
        lambda: admin.call("spillway.session.history", contains=str(session.id)),
        lambda records: records and records[0]["sent"] is not None,
    )
    return record


async def test_a_killed_session_is_in_the_history_and_in_the_log(start_router):
    router = start_router(CONFIG)
    began = time.time()
    admin, ada = await join(router, "admin"), await join(router, AUTHID)
    peer = (await admin.call("wamp.session.get", ada.id))["transport"]["peer"]
    inbox = await ada.watch("news")
    await admin.announce("news", 1)
    await inbox.next()
    await admin.call("wamp.session.kill", ada.id, reason="app.banned", message="two\nlines")

    record = await record_of(admin, ada)
    assert await admin.call("spillway.session.history", authid=AUTHID) == [record]
    wanted = {"session": ada.id, "authid": AUTHID, "authrole": "trusted", "peer": peer}
    wanted |= {"reason": "app.banned", "message": "two\nlines", "parked": False}
    # It has sent HELLO, AUTHENTICATE and SUBSCRIBE.
    assert (wanted | {"received": 3, "sent": 1, "dropped": 0}).items() <= record.items()
    assert record["unconfirmed"] in (0, 1)
    assert began - 1 < record["joined_ms"] / 1000 <= record["ended_ms"] / 1000 <= time.time()
    line = f"session {ada.id} of {json.dumps(AUTHID)} from {peer} was closed: "
    line += r'"app.banned": "two\nlines"'
    await eventually(lambda: line in router.log)
    assert "\n[error] forged" not in router.log


async def test_addresses_are_only_for_those_who_may_read_a_sessions_details(start_router):
    router = start_router(CONFIG)
    guest, support = await router.join(), await join(router, "support")
    with fails_with("wamp.error.not_authorized"):
        await guest.call("spillway.session.history")
    guest.drop()
    record = await record_of(support, guest)
    assert (record["reason"], record["peer"]) == ("connection_lost", None)
    admin = await join(router, "admin")
    for procedure in ("spillway.session.history", "spillway.session.slowest"):
        assert await support.call(procedure, contains="127.0.0.1") == []
        assert await admin.call(procedure, contains="127.0.0.1")


async def test_an_authorizer_decides_who_sees_addresses(start_router):
    router = start_router(
        CONFIG.replace('name = "support"', 'name = "support"\nauthorizer = "may"')
    )
    admin, support = await join(router, "admin"), await join(router, "support")
    allowed = set()
    await admin.register(lambda _who, uri, _action, _options: uri in allowed, "may")
    (await router.join()).drop()
    await eventually(lambda: admin.call("spillway.session.history"))
    for procedure in ("spillway.session.history", "spillway.session.slowest"):
        allowed.clear()
        assert await support.call(procedure, contains="127.0.0.1") == []
        allowed.add("wamp.session.get")
        assert await support.call(procedure, contains="127.0.0.1")


async def test_clients_cannot_flood_the_log_and_the_history_still_has_them(router):
    for _ in range(150):
        client = await router.bare("unix")
        await client.send([Wamp.WELCOME, 1, {}])
        await client.ending()
    admin = await router.join()
    await record_of(admin, client)
    records = await admin.call("spillway.session.history", limit=1000)
    assert [each["reason"] for each in records] == ["wamp.error.protocol_violation"] * 150
    # The limit starts afresh after ten seconds, which a loaded machine can take.
    if records[0]["ended_ms"] - records[-1]["ended_ms"] < 9000:
        await eventually(lambda: router.log.count("was closed"), lambda count: count >= 100)
        assert router.log.count("was closed") <= 101
