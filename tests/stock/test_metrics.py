"""What /metrics counts, what Prometheus makes of it, and the procedures that list the same."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import fails_with
from harness.http import fetch, metrics_reach, scrape
from harness.logins import log_in
from harness.streams import ORDERS, ask, worker

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "examples/alerts.yml"
COUNT = 400  # with events of 4 KiB, many times what a Unix socket holds
NO_BACKLOG = {
    "backlogs{cause=transport}": 0,
    "backlogs{cause=burst}": 0,
    "backlog_events": 0,
    "backlog_bytes": 0,
    "backlog_spilled_bytes": 0,
}


def promtool(*arguments, text=""):
    """`./run test` fetches it."""
    command = ["promtool", *arguments]
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


async def stalled(router, **policy):
    extra = {"slow_client": policy} if policy else None
    session = await router.join("unix", "msgpack", authextra=extra)
    inbox = await session.watch("news")
    session.stall()
    return session, inbox


async def test_promtool_accepts_a_scrape_of_several_realms_with_awkward_names(start_router):
    router = start_router(ORDERS + "[[realm]]\nname = 'a\"b\\c'")
    await worker(router)
    got = await fetch(router, "/metrics")
    assert got.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert 'spillway_sessions{realm="a\\"b\\\\c"} 0\n' in got.text
    promtool("check", "metrics", text=got.text)


def test_promtool_accepts_the_example_alerts_and_they_fire_when_they_should():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


async def test_the_manual_has_every_metric_and_the_alerts_use_no_other(start_router):
    text = (await fetch(start_router(ORDERS), "/metrics")).text
    served = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert served - set(re.findall(r"`(\w+)`", manual)) == set()
    assert set(re.findall(r"spillway_\w+", ALERTS.read_text())) - served == set()


async def test_traffic_is_counted_without_the_routers_own(router):
    publisher, *subscribers = [await router.join() for _ in range(4)]
    for session in (publisher, *subscribers):
        await session.watch("news", "wamp.session.on_leave")
    await subscribers[0].register(lambda: 1, "one")
    for _ in range(5):
        await publisher.announce("news")
    await publisher.call("one")
    with fails_with("wamp.error.invalid_uri"):
        await publisher.announce("wamp.news")
    subscribers[1].drop()

    totals = {"publications": 5, "events": 15, "calls": 1}
    wanted = {f"{name}_total": value for name, value in totals.items()}
    wanted |= {"sessions": 3, "sessions_joined_total": 4, "subscriptions": 2, "registrations": 1}
    wanted |= {"connections": 4, "publications_refused_total{reason=invalid_uri}": 1}
    await metrics_reach(router, wanted)
    assert (totals | {"sessions": 3}).items() <= (await ask(publisher, "realm.stats")).items()


async def test_a_backlog_is_counted_in_memory_and_on_disk_until_it_drains(start_router):
    router = start_router('[overflow]\nmemory = "256KiB"\ndisk = "1GiB"')
    admin, (slow, inbox) = await router.join(), await stalled(router)
    await router.flood("news", COUNT)
    slowness = {"backlogs{cause=transport}": 1, "slow_sessions{policy=notify}": 1}
    await metrics_reach(router, slowness | {"overflow_budget_bytes{medium=disk}": 1 << 30})
    own = await ask(admin, "session.backlog", slow.id)
    sizes = {"backlog_events": own["queued_events"], "backlog_bytes": own["queued_bytes"]}
    found = await metrics_reach(router, sizes)
    assert 0 < found["backlog_spilled_bytes"] <= found["backlog_bytes"]
    assert found["overflow_used_bytes{medium=disk}"] > 0
    assert (await ask(admin, "realm.stats"))["queued_events"] == own["queued_events"] > 0

    slow.resume()
    await inbox.values(COUNT)
    drained = NO_BACKLOG | {"slow_sessions{policy=notify}": 0}
    found = await metrics_reach(router, drained | {"overflow_used_bytes{medium=memory}": 0})
    assert not any(value for name, value in found.items() if "dropped" in name)


@pytest.mark.parametrize("policy", ["drop_oldest", "drop_newest", "conflate"])
async def test_drops_are_counted_by_reason_exactly(router, policy):
    admin, (slow, _) = await router.join(), await stalled(router, policy=policy, max_events=10)
    await router.flood("news", COUNT)
    own = await ask(admin, "session.backlog", slow.id)
    assert own["dropped"] > 0
    dropped = {f"events_dropped_total{{reason={policy}}}": own["dropped"]}
    await metrics_reach(router, dropped | {f"slow_sessions{{policy={policy}}}": 1})

    await admin.call("wamp.session.kill", slow.id)
    dropped["events_dropped_total{reason=session_ended}"] = own["queued_events"]
    await metrics_reach(router, dropped | NO_BACKLOG | {f"slow_sessions{{policy={policy}}}": 0})


async def test_an_event_that_its_recipient_cannot_take_is_a_drop(router):
    small = await router.dial("tcp")
    await small.negotiate(max_message=2048)
    await small.hello()
    await small.subscribe("news")
    await router.flood("news", 3)
    await metrics_reach(router, {"events_dropped_total{reason=too_large}": 3})


async def test_an_eviction_is_counted_with_its_limit(router):
    await stalled(router, policy="disconnect", max_events=10)
    await router.flood("news", COUNT)
    await metrics_reach(router, NO_BACKLOG | {"evictions_total{reason=max_events}": 1})


async def test_refused_logins_and_sockets_are_counted(start_router):
    user = '[[realm]]\n[[realm.user]]\nauthid = "ada"\nrole = "trusted"\nticket = "right"'
    router = start_router(user)
    await log_in(router, "ticket", "ada", ticket="right")
    with fails_with("wamp.error.authentication_denied"):
        await log_in(router, "ticket", "ada", ticket="wrong")
    await fetch(router, "/")
    refused = {"logins_refused_total{reason=authentication_denied}": 1}
    await metrics_reach(router, refused | {"connections_refused_total": 1, "sessions": 1})


async def test_topics_are_counted_as_owned_or_not_until_they_are_unwanted(router):
    provider, consumer = await router.join(), await router.join()
    offers = await provider.watch("spillway.listen.on_offer")
    await ask(provider, "listen.start", "px.")
    await consumer.watch("px.a", "px.b")
    first, second = await offers.values(2)
    await ask(provider, "listen.accept", first["offer"])
    await ask(provider, "listen.reject", second["offer"], reason="unsupported")
    counts = {"listen_providers": 1, "listen_assignments_total": 1}
    await metrics_reach(router, counts | {"listen_owned_topics": 1, "listen_unowned_topics": 1})
    consumer.drop()
    await metrics_reach(router, counts | {"listen_owned_topics": 0, "listen_unowned_topics": 0})


async def test_streams_and_queues_are_counted_and_listed_also_after_a_restart(start_router):
    router = start_router(ORDERS)
    session, deliveries = await worker(router, max_attempts=1, max_in_flight=1)
    await ask(session, "queue.join", "orders", "audit")
    await ask(session, "queue.leave", "orders", "audit")
    await session.announce("shop.order.new")
    await ask(session, "queue.retry", (await deliveries.value())["delivery"])
    router.stop()
    await router.exited()

    router = start_router(ORDERS, data_dir=router.data_dir)
    wanted = {"store_up": 1, "stream_events{stream=orders}": 1, "queues{stream=orders}": 2}
    for state, events in {"pending": 1, "in_flight": 0, "dead": 1}.items():
        wanted[f"queue_events{{stream=orders,state={state}}}"] = events
    assert wanted.items() <= (await scrape(router)).items()
    assert await ask(await router.join(), "stream.list", limit=1) == [
        {
            "stream": "orders",
            "topic": "shop.order.",
            "match": "prefix",
            "first_sequence": 1,
            "current_sequence": 1,
            "total_queues": 2,
            "queues": [{"queue": "audit", "pending": 1, "in_flight": 0, "dead": 0}],
        }
    ]


async def test_topics_are_listed_by_subscribers_within_a_limit_and_a_filter(router):
    first, second = await router.join(), await router.join()
    await first.watch("px.a", "px.b", "news", "wamp.session.on_join")
    await second.watch("px.b")
    await second.watch("px.", match="prefix")

    async def listed(**options):
        found = await ask(first, "topic.list", **options)
        return found["total"], [(t["topic"], t["match"], t["subscribers"]) for t in found["topics"]]

    assert await listed(limit=2) == (4, [("px.b", "exact", 2), ("px.a", "exact", 1)])
    assert await listed(contains="ew") == (1, [("news", "exact", 1)])
    assert (await listed(contains="x."))[1][-1] == ("px.", "prefix", 1)
    assert await listed(limit=0) == (4, [])


async def test_the_process_is_described_as_the_kernel_sees_it(start_router):
    router = start_router(rlimits={"nofile": 512})
    found = await scrape(router)
    assert found["process_max_fds"] == 512
    assert abs(found["process_open_fds"] - len(os.listdir(f"/proc/{router.process.pid}/fd"))) <= 2
    assert 1 << 20 < found["process_resident_memory_bytes"] < found["process_virtual_memory_bytes"]
