"""Loads from clients that have not logged in: wrong tickets, large HELLOs and TLS handshakes."""

import asyncio
import contextlib
import json
import re
import ssl
from pathlib import Path

import pytest

from harness import Wamp, eventually
from harness.bare import ROLES
from harness.caps import MIB, is_sanitized
from harness.certificates import Authority
from harness.http import scrape
from harness.proxies import ForwardingNginx, HAProxy
from harness.visitor import Visitor, visit

# No timeout ends a client here, however slow the machine is.
PATIENT = 'limits = { hello_timeout = "1h", ping_interval = "0s" }\n'
USERS = """
[[realm]]
auth = { anonymous = "member", failure_window = "10h" }
role = [{ name = "member", permission = [
  { uri = "harness.", match = "prefix", allow = ["publish", "subscribe"] }] }]
user = [{ authid = "ada", role = "member", ticket = "right" }]
"""
DENIED, LOCKED_OUT = "wamp.error.authentication_denied", "spillway.error.too_many_failures"
EVICTED = "connections_limited_total{limit=login_memory}"


@pytest.fixture
def crowd(scale, descriptors):
    """Scales a number of simultaneous clients, as far as there are descriptors for them."""
    return lambda usual, sanitized: min(sanitized if is_sanitized() else usual * scale, descriptors)


def hello_of(size):
    """Nearly all of it is small objects, which take the most memory once they are parsed."""
    details = {"authid": "ada", "authmethods": ["ticket"], "authextra": {"x": [{}] * (size // 3)}}
    return json.dumps([Wamp.HELLO, "realm1", ROLES | details], separators=(",", ":")).encode()


async def assert_admits(router):
    for transport in ("ws", "tcp"):
        client = await visit(router, router.urls[transport])
        assert await client.log_in("ada", "right") == "welcome"


@pytest.mark.parametrize("server", [None, "send-proxy-v2"], ids=["nginx", "haproxy"])
async def test_wrong_tickets_through_a_proxy(abused, scale, scratch, server):
    # The proxies connect from 127.0.0.1, and so do the clients of the other listener.
    keys = f'trusted_proxies = ["127.0.0.1"]\nproxy_protocol = {json.dumps(bool(server))}'
    router = await abused(
        f'[[listener]]\nurl = "ws://127.0.0.2:0"\n{keys}\n{USERS}',
        listen=["ws://127.0.0.2:0", "ws://127.0.0.1:0"],
    )
    upstream = re.search(r"ws://127.0.0.2:\d+", router.log.split("listening on")[1])[0]
    directory = scratch / "proxy"
    proxy = HAProxy(directory, upstream, server) if server else ForwardingNginx(directory, upstream)

    async def attempt(source, authid, ticket, number=0):
        claimed = [f"X-Forwarded-For: 10.0.{number // 256 % 256}.{number % 256}"]
        client = await visit(router, proxy.url, source, headers=claimed)
        outcome = await client.log_in(authid, ticket)
        client.drop()
        return outcome

    async with proxy:
        named = [await attempt("127.0.0.7", f"u{n}", "wrong", n) for n in range(110 * scale)]
        assert named == [DENIED] * 100 + [LOCKED_OUT] * (len(named) - 100)
        nameless = [await attempt("127.0.0.8", None, "wrong", n) for n in range(11 * scale)]
        assert nameless == [DENIED] * 10 + [LOCKED_OUT] * (len(nameless) - 10)

        assert await attempt("127.0.0.7", "ada", "right") == LOCKED_OUT
        assert await attempt("127.0.0.9", "ada", "right") == "welcome"
        assert await attempt("127.0.0.9", None, "wrong") == DENIED
    await router.logged(r"from 127\.0\.0\.7:\d+ failed: .*it must now wait")


async def test_hellos_of_a_megabyte(abused, crowd):
    router = await abused(PATIENT + USERS, memory=150 * MIB)
    hello = hello_of(1_000_000)

    async def refusal(transport):
        client = await visit(router, router.urls[transport])
        # The router stops reading two seconds after its refusal.
        with contextlib.suppress(ConnectionError):
            await client.send(hello)
        ending = await client.ending()
        return ending.close_reason or ending.farewell[0]["message"]

    rounds = crowd(100, 20) // 2
    causes = await asyncio.gather(*map(refusal, ["ws", "tcp"] * rounds))
    assert set(causes) == {
        "the first message is larger than the limit of 65536 bytes: see max_login_message"
    }
    counts = await scrape(router)
    assert counts["connections_limited_total{limit=max_login_message}"] == len(causes)
    await assert_admits(router)


async def test_logins_just_under_the_limit_that_never_finish(abused, crowd):
    router = await abused(PATIENT + USERS, memory=256 * MIB)
    hello = hello_of(65_000)
    clients = [await visit(router, router.urls["tcp"]) for _ in range(crowd(1000, 50))]
    for client in clients:
        await client.send(hello)
    await assert_admits(router)

    # A client is evicted before its CHALLENGE or after it, and some 40 fit.
    replies = [await client.receive() for client in clients]
    await eventually(lambda: scrape(router), lambda found: found[EVICTED] >= len(clients) - 45)
    challenged = [
        client for client, reply in zip(clients, replies, strict=True) if reply[0] == Wamp.CHALLENGE
    ]
    evicted = await eventually(lambda: [c for c in challenged if c.is_closed_by_router()])
    aborts = [await evicted[0].receive(), *(reply for reply in replies if reply[0] == Wamp.ABORT)]
    for _, details, reason in aborts:
        assert reason == "wamp.error.unavailable"
        assert "unfinished logins are at their limit" in details["message"]
    await assert_admits(router)


@pytest.mark.parametrize("unfinished", ["request", "message"])
async def test_handshakes_that_never_finish(abused, crowd, unfinished):
    router = await abused(PATIENT + USERS, memory=256 * MIB)
    for _ in range(crowd(4500, 4500) if unfinished == "request" else crowd(1000, 600)):
        client = await router.dial()
        if unfinished == "request":
            await client.write(b"GET / HTTP/1.1\r\nCookie: " + b"x" * 16_000)
        else:
            await client.handshake()
            await client.write(client.header(65_000) + b" " * 64_000)
    await eventually(lambda: scrape(router), lambda found: found[EVICTED] > 0)
    await router.logged("refused .*: unfinished logins are at their limit")
    await assert_admits(router)


def threads_of(router):
    """Each thread's CPU time and the number of times that it has slept, by its id."""
    threads = {}
    for task in Path(f"/proc/{router.process.pid}/task").iterdir():
        user, system = (task / "stat").read_text().rpartition(")")[2].split()[11:13]
        sleeps = re.search(r"\bvoluntary_ctxt_switches:\s+(\d+)", (task / "status").read_text())
        threads[task.name] = {"ticks": int(user) + int(system), "sleeps": int(sleeps[1])}
    return threads


async def test_tls_handshakes_at_once(abused, crowd, scratch):
    authority = Authority(scratch)
    secure = "tls://127.0.0.1:0"
    router = await abused(
        f'{PATIENT}[[listener]]\nurl = "{secure}"\n{authority.issue("router").toml}',
        memory=256 * MIB,
        listen=["ws://127.0.0.1:0", secure],
        threads=1,
    )
    # Verifying would cost the clients several times what the router spends.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    clients = [Visitor(router.urls["tls"], tls=tls) for _ in range(crowd(2000, 300))]
    for client in clients:
        router.adopt(client)
        await client.connect()
    await eventually(lambda: scrape(router), lambda found: found["connections"] > len(clients))
    before = threads_of(router)

    for client in clients:
        client.prepare_tls()
    for client in clients:
        await client.flush_tls()
    # None of them answers yet, so most are still queued while these are served.
    await router.assert_serving(router.neighbour)
    await router.assert_serving()

    async def finish(client):
        await client.finish_tls()
        await client.handshake()
        if client is not clients[-1]:
            client.drop()

    await asyncio.gather(*map(finish, clients))
    after = threads_of(router)
    busiest = max(before, key=lambda thread: after[thread]["ticks"] - before[thread]["ticks"])
    # That thread sleeps through a session's round trips, so it is not the one that routes.
    await clients[-1].hello()
    for _ in range(200):
        await clients[-1].sync()
    assert threads_of(router)[busiest]["sleeps"] - after[busiest]["sleeps"] < 20
