"""A client past its rate is read more slowly, loses nothing, and shows."""

import signal

import pytest

from harness import Wamp, eventually
from harness.http import scrape

ROLES = """
[realm.auth]
anonymous = "guest"

[[realm.role]]
name = "guest"
permission = [{ uri = "", match = "prefix", allow = ["publish", "subscribe", "call"] }]
"""


def realm(rate_limit, rest=""):
    return f"[[realm]]\nrate_limit = {{ {rate_limit} }}\n{rest}"


async def publish(client, count, padding=""):
    await client.send(
        *([Wamp.PUBLISH, client.next_request(), {}, "news", [n, padding]] for n in range(count))
    )


async def held_back_ms(client, *session):
    reply = await client.request(Wamp.CALL, {}, "spillway.session.backlog", list(session))
    return reply[3][0]["rate_limited_ms"]


@pytest.mark.parametrize("limit", ["messages = 1000", 'bytes = "1MB"'])
async def test_a_client_past_its_rate_loses_nothing(start_router, transport, limit):
    router = start_router(realm(f'{limit}, burst = "0s"'))
    subscriber, publisher = await router.bare(), await router.bare(transport)
    await subscriber.subscribe("news")
    await publish(publisher, 200, "x" * 1000)
    for n in range(200):
        assert (await subscriber.expect(Wamp.EVENT))[4][0] == n
    assert await held_back_ms(publisher) > 0


@pytest.mark.one_process
async def test_a_client_waits_out_its_rate_while_others_are_served_until_a_reload(start_router):
    router = start_router(realm('bytes = "1kB", burst = "2s"'))
    subscriber, publisher = await router.bare(), await router.bare()
    await subscriber.subscribe("news")
    # The first of them is ten minutes' worth.
    await publish(publisher, 1, "x" * 600_000)
    await publish(publisher, 3)
    await subscriber.expect(Wamp.EVENT)
    await subscriber.sync()
    assert await held_back_ms(subscriber) == 0
    await eventually(
        lambda: scrape(router), lambda found: found["rate_limited_seconds_total"] > 590
    )
    (router.data_dir.parent / "config.toml").write_text("spread_after = 1\n")
    router.process.send_signal(signal.SIGHUP)
    for n in range(3):
        assert (await subscriber.expect(Wamp.EVENT))[4][0] == n


@pytest.mark.parametrize(("of_role", "is_limited"), [("", False), ("messages = 500", True)])
async def test_a_roles_table_replaces_the_realms(start_router, of_role, is_limited):
    role = f'{ROLES}rate_limit = {{ burst = "0s"{", " if of_role else ""}{of_role} }}\n'
    router = start_router(realm('bytes = "1B"', role))
    publisher = await router.bare()
    await publish(publisher, 50)
    assert (await held_back_ms(publisher) > 0) == is_limited


@pytest.mark.parametrize("size", [10, 2000], ids=["in one read", "in many"])
async def test_each_message_of_a_batch_counts(start_router, size):
    router = start_router(realm('messages = 1000, burst = "0s"'))
    subscriber = await router.bare()
    await subscriber.subscribe("news")
    client = await router.dial()
    await client.upgrade("wamp.2.json.batched")
    await client.send(client.encode([Wamp.HELLO, "realm1", {"roles": {"publisher": {}}}]) + b"\x1e")
    _, welcome = await client.read_frame()
    batch = (client.encode([Wamp.PUBLISH, 1, {}, "news", [n, "x" * size]]) for n in range(50))
    await client.send(*[b"\x1e".join(batch) + b"\x1e"] * 2)
    for n in range(100):
        assert (await subscriber.expect(Wamp.EVENT))[4] == [n % 50, "x" * size]
    assert await held_back_ms(subscriber, client.decode(welcome[:-1])[1]) > 0


@pytest.mark.one_process
async def test_a_shutdown_does_not_wait_for_a_paused_client_that_has_gone(start_router):
    router = start_router('shutdown_timeout = "1h"\n' + realm('bytes = "1kB"'))
    client = await router.bare("unix")
    for match in ("exact", "prefix"):
        await client.subscribe("news", match=match)
    await client.send([Wamp.PUBLISH, 3, {"exclude_me": False}, "news", ["x" * 4_000_000]])
    await eventually(lambda: scrape(router), lambda found: found["backlog_events"] == 1)
    client.drop()
    router.stop()
    assert await router.exited() == 0
