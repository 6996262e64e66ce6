"""A subscriber that stops reading while the kernel's buffers still take all of its events."""

import asyncio
import re

from harness import Wamp, eventually
from harness.bare import Kind
from harness.http import metrics_reach
from harness.tools import run_tool

STRICT = {"slow_client": {"policy": "disconnect", "max_age_ms": 1000}}


async def test_a_stalled_subscriber_is_seen_and_loses_nothing(start_router):
    router = start_router()
    admin, publisher = await router.join(), await router.join("tcp")
    announcements = await admin.watch("spillway.session.on_slow", "spillway.session.on_evicted")
    healthy, raw = await router.join(), await router.join("tcp")
    stalled = await router.join(authextra=STRICT)
    resumable = await router.join(authextra={"resume": "r" * 16})
    inboxes = [await session.watch("news") for session in (healthy, raw, stalled, resumable)]
    deaf_to_pings = await router.bare(authextra=STRICT)
    await deaf_to_pings.subscribe("news")
    stalled.stall()
    resumable.stall()
    for n in range(20):
        await publisher.announce("news", n)

    async def backlog(session):
        return await admin.call("spillway.session.backlog", session.id)

    for session in (stalled, resumable, deaf_to_pings):
        report = await eventually(lambda s=session: backlog(s), lambda report: report["stalled"])
        assert (report["unconfirmed"], report["queued_events"], report["cause"]) == (
            20,
            0,
            "transport",
        )
        assert report["unconfirmed_ms"] >= 5000
    report = await eventually(lambda: backlog(healthy), lambda report: report["unconfirmed"] == 0)
    assert (report["stalled"], report["unconfirmed_ms"], report["cause"]) == (False, 0, "none")
    report = await backlog(raw)
    assert (report["stalled"], report["unconfirmed"], report["unconfirmed_ms"]) == (
        False,
        None,
        None,
    )

    behind = {stalled.id, resumable.id, deaf_to_pings.id}
    top = await run_tool(router.urls["ws"], "top", "--count", "1", "--limit", "3")
    assert {row["session"] for row in top.lines[0]["slowest"]} == behind
    await metrics_reach(router, {"stalled_sessions": 3})
    address = re.escape((await admin.call("wamp.session.get", stalled.id))["transport"]["peer"])
    await router.logged(
        f'session {stalled.id} of "{stalled.details.authid}" from {address} has stalled'
    )

    stalled.resume()
    resumable.drop()
    for inbox in inboxes[:3]:
        assert await inbox.values(20) == list(range(20))
    frames = [await deaf_to_pings.read_frame() for _ in range(21)]
    assert [kind for kind, _ in frames].count(Kind.PING) == 1
    await deaf_to_pings.sync()

    async def outcomes():
        episodes = await admin.call("spillway.session.slow_history")
        return {each["session"]: (each["limit"], each["outcome"]) for each in episodes}

    wanted = {stalled.id: "recovered", resumable.id: "parked", deaf_to_pings.id: None}
    await eventually(outcomes, {s: ("unconfirmed", how) for s, how in wanted.items()}.__eq__)
    await metrics_reach(router, {"stalled_sessions": 1})
    assert announcements.so_far() == []


async def test_a_flooding_publisher_comes_first_by_what_it_sends(start_router):
    router = start_router(
        '[[realm]]\nname = "realm1"\nrate_limit = { messages = 200, burst = "1s" }'
    )
    admin, flooder = await router.join(), await router.bare("unix")
    quiet = await router.bare()
    await quiet.sync()
    report = await admin.call("spillway.session.backlog", quiet.id)
    assert (report["received"], report["throttled"]) == (2, False)

    publications = ([Wamp.PUBLISH, flooder.next_request(), {}, "noise"] for _ in range(20_000))
    flood = asyncio.create_task(
        flooder.write_patiently(b"".join(flooder.frame(flooder.encode(p)) for p in publications))
    )

    async def first():
        ending = await run_tool(router.urls["ws"], "top", "--by", "received", "--count", "1")
        return ending.lines[0]["slowest"][0]

    row = await eventually(first, lambda row: row["throttled"])
    assert row["session"] == flooder.id
    assert row["received_bytes"] > 15 * row["received"] > 15 * 200
    assert row["received_per_s"] > 0
    flood.cancel()
    await admin.call("wamp.session.kill", flooder.id)
