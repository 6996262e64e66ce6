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


async def held_back_ms(client):
    reply = await client.request(Wamp.CALL, {}, "spillway.session.backlog")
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
