"""What a stock client and an admin see when a subscriber falls behind."""

import math

import pytest
from autobahn.exception import PayloadExceededError

from harness import Wamp, eventually, fails_with

GAP = "spillway.session.on_gap"
SLOW = "spillway.session.on_slow"
RECOVERED = "spillway.session.on_recovered"
EVICTED = "spillway.session.on_evicted"
SET_POLICY = "spillway.session.set_policy"

# With events of 4 KiB, many times what a Unix socket holds.
COUNT = 400


def realm_policy(settings):
    return f'[[realm]]\nname = "realm1"\n[realm.slow_client]\n{settings}'


async def stalled(router, *topics, transport="unix", match=None, **policy):
    """A session that has subscribed and reads no more, and its inbox."""
    extra = {"slow_client": policy} if policy else None
    session = await router.join(transport, "msgpack", authextra=extra)
    inbox = await session.watch(*topics, match=match)
    session.stall()
    return session, inbox


async def backlog(admin, session, enqueued):
    """The session's account, once all that was published has reached it. It must balance."""
    account = await eventually(
        lambda: admin.call("spillway.session.backlog", session=session.id),
        lambda account: account["enqueued"] == enqueued,
    )
    assert enqueued == account["sent"] + account["queued_events"] + account["dropped"]
    return account


async def read_with_gaps(inbox, count):
    """Reads until events and notices account for `count`. Each notice must be where its gap is."""
    delivered, gaps, position = [], [], 0
    while position < count:
        event = await inbox.next()
        if event.topic == GAP:
            gaps.append(event.value)
            position += event.value["dropped"]
        else:
            assert event.value == position
            delivered.append(position)
            position += 1
    assert position == count
    return delivered, gaps


async def test_by_default_a_stalled_subscriber_loses_nothing_and_slows_nobody(router, transport):
    slow, inbox = await stalled(router, "news", GAP, transport=transport)
    healthy = await router.join("unix", "msgpack")
    healthy_inbox = await healthy.watch("news")

    await router.flood("news", COUNT, size=32768)
    assert await healthy_inbox.values(COUNT) == list(range(COUNT))
    account = await backlog(healthy, slow, COUNT)
    assert account["queued_events"] > 0
    assert (account["policy"], account["dropped"]) == ("notify", 0)

    slow.resume()
    assert await inbox.values(COUNT) == list(range(COUNT))


async def test_a_backlog_past_the_memory_budget_goes_through_the_disk_in_order(start_router):
    router = start_router('[overflow]\nmemory = "256KiB"')
    admin = await router.join()
    reports = await admin.watch(SLOW)
    slow, inbox = await stalled(router, "news")

    await router.flood("news", 2000)
    assert (await reports.value())["session"] == slow.id
    assert (await backlog(admin, slow, 2000))["spilled_bytes"] > 4_000_000
    await eventually(router.spill_files)

    slow.resume()
    assert await inbox.values(2000) == list(range(2000))
    await eventually(router.spill_files, lambda files: not files)


@pytest.mark.parametrize(
    ("limit", "value"), [("max_events", 20), ("max_bytes", 100_000), ("max_age_ms", 50)]
)
async def test_slow_and_recovered_are_each_reported_once(router, limit, value):
    admin = await router.join()
    reports = await admin.watch(SLOW, RECOVERED)
    slow, inbox = await stalled(router, "news", policy="notify", **{limit: value})

    await router.flood("news", COUNT)
    report = await reports.next()
    assert report.topic == SLOW
    assert report.value.items() >= {"session": slow.id, "policy": "notify"}.items()
    assert report.value["limit"] == limit.removesuffix("_ms")
    assert report.value["cause"] == "transport"
    assert report.value["queued_bytes"] > report.value["queued_events"] * 4096 > 0

    await backlog(admin, slow, COUNT)
    slow.resume()
    assert await inbox.values(COUNT) == list(range(COUNT))
    report = await reports.next()
    assert (report.topic, report.value) == (RECOVERED, {"session": slow.id, "dropped": 0})
    assert (await backlog(admin, slow, COUNT))["cause"] == "none"
    assert reports.so_far() == []


@pytest.mark.parametrize("policy", ["drop_oldest", "drop_newest"])
async def test_dropped_events_are_counted_exactly_at_their_place(router, policy):
    admin = await router.join()
    recoveries = await admin.watch(RECOVERED)
    slow, inbox = await stalled(router, "news", GAP, policy=policy, max_events=10)

    await router.flood("news", COUNT)
    account = await backlog(admin, slow, COUNT)
    assert account["queued_events"] <= 10
    slow.resume()
    delivered, gaps = await read_with_gaps(inbox, COUNT)

    assert COUNT - len(delivered) == account["dropped"] > 0
    assert (COUNT - 1 in delivered) == (policy == "drop_oldest")
    expected = {"subscription": inbox.subscriptions[0].id, "topic": "news", "reason": policy}
    assert all(gap.items() >= expected.items() for gap in gaps)
    assert await recoveries.value() == {"session": slow.id, "dropped": account["dropped"]}


async def test_conflation_keeps_the_latest_of_each_topic(router):
    admin = await router.join()
    slow, inbox = await stalled(router, "price.", match="prefix", policy="conflate", max_events=10)
    await router.flood(lambda n: "price.rare" if n == 200 else f"price.p{n % 3}", COUNT)
    account = await backlog(admin, slow, COUNT)
    slow.resume()

    received = await inbox.values(COUNT - account["dropped"])
    assert account["dropped"] > 0
    assert received == sorted(set(received))
    assert {200, COUNT - 3, COUNT - 2, COUNT - 1} <= set(received)


async def test_a_late_subscriber_to_gaps_gets_its_total(router):
    admin = await router.join()
    slow, inbox = await stalled(router, "news", policy="drop_oldest", max_events=10)
    await router.flood("news", COUNT)
    dropped = (await backlog(admin, slow, COUNT))["dropped"]
    slow.resume()
    await inbox.values(COUNT - dropped)

    gap = await (await slow.watch(GAP)).value()
    assert (gap["topic"], gap["dropped"]) == ("news", dropped)


async def test_gap_notices_are_private_and_replies_are_never_dropped(router):
    other = await router.join()
    overheard = [await other.watch(GAP), await other.watch(GAP, match="prefix")]
    await other.register(lambda n: n, "echo")
    slow, inbox = await stalled(router, "news", GAP, policy="drop_oldest", max_events=10)

    await router.flood("news", COUNT)
    await backlog(other, slow, COUNT)
    calls = [slow.call("echo", n) for n in range(5)]
    await router.flood("news", COUNT)
    await backlog(other, slow, 2 * COUNT)
    slow.resume()

    assert [await call for call in calls] == list(range(5))
    await eventually(inbox.next, lambda event: event.topic == GAP)
    await router.assert_serving(other)
    assert [each.so_far() for each in overheard] == [[], []]


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("max_events = 20", "max_events"),
        ('max_bytes = "100KiB"', "max_bytes"),
        ('max_age = "300ms"', "max_age"),
    ],
)
async def test_disconnect_says_goodbye_and_tells_the_admin(start_router, setting, reason):
    router = start_router(realm_policy(f'policy = "disconnect"\n{setting}'))
    admin = await router.join()
    evictions = await admin.watch(EVICTED)
    slow, inbox = await stalled(router, "news")

    await router.flood("news", COUNT)
    eviction = await evictions.value()
    slow.resume()

    assert (eviction["session"], eviction["reason"]) == (slow.id, reason)
    assert (await slow.ended()).reason == "spillway.close.slow_client"
    received = [event.value for event in inbox.so_far()]
    assert received == list(range(len(received)))
    assert 0 < eviction["dropped"] <= COUNT - len(received)


async def test_killing_a_slow_session_tells_it_what_it_lost(router):
    admin, slow = await router.join(), await router.bare("unix", "msgpack")
    await slow.subscribe("news")
    await router.flood("news", COUNT)
    await backlog(admin, slow, COUNT)

    await admin.call("wamp.session.kill", slow.id)
    # The session may be on another thread, and reading before it ends would drain its backlog.
    await eventually(slow.is_closed_by_router)
    ending = await slow.ending()
    assert len(ending.messages[:-1]) + ending.farewell[0]["dropped"] == COUNT


async def test_slowest_lists_the_largest_backlog_first(router):
    admin = await router.join()
    small, _ = await stalled(router, "few")
    large, _ = await stalled(router, "many")
    await router.flood("few", COUNT)
    await router.flood("many", 2 * COUNT)
    await backlog(admin, small, COUNT)
    await backlog(admin, large, 2 * COUNT)

    slowest = await eventually(
        lambda: admin.call("spillway.session.slowest", limit=2),
        lambda entries: all(e["cause"] == "transport" and e["oldest_ms"] > 0 for e in entries),
    )
    assert [entry["session"] for entry in slowest] == [large.id, small.id]
    assert len(await admin.call("spillway.session.slowest", limit=1)) == 1
    own = await admin.call("spillway.session.backlog")
    assert (own["queued_events"], own["cause"]) == (0, "none")
    with fails_with("wamp.error.no_such_session"):
        await admin.call("spillway.session.backlog", session=1)


async def test_a_client_may_tighten_the_realms_policy_but_not_lift_it(start_router):
    router = start_router(realm_policy('policy = "disconnect"\nmax_events = 50'))
    admin, session = await router.join(), await router.join("unix", "msgpack")
    with fails_with("wamp.error.not_authorized"):
        await session.call(SET_POLICY, "notify")
    with fails_with("wamp.error.not_authorized"):
        await router.join(authextra={"slow_client": {"policy": "notify"}})

    await session.call(SET_POLICY, "drop_newest", max_events=5)
    await session.watch("news")
    session.stall()
    await router.flood("news", COUNT)
    account = await backlog(admin, session, COUNT)
    assert (account["policy"], account["queued_events"]) == ("drop_newest", 5)


async def test_a_realm_may_forbid_the_choice(start_router):
    session = await start_router(realm_policy("client_may_choose = false")).join()
    with fails_with("wamp.error.not_authorized"):
        await session.call(SET_POLICY, "drop_oldest", max_events=5)


async def test_a_wrong_policy_is_refused_with_its_cause(router):
    session = await router.join()
    for policy, limits, cause in [
        ("drop_all", {"max_events": 5}, "drop_all"),
        ("drop_oldest", {}, "limit"),
        ("drop_oldest", {"max_events": -1}, "max_events"),
        ("drop_oldest", {"max_evnets": 5}, "max_evnets"),
    ]:
        with fails_with("wamp.error.invalid_argument") as error:
            await session.call(SET_POLICY, policy, **limits)
        assert cause in error.value.args[0]


async def test_what_is_too_large_for_a_recipient_is_a_gap_or_an_error(router):
    small = await router.dial("tcp")
    await small.negotiate(max_message=1024)
    await small.hello()
    gaps, news = await small.subscribe(GAP), await small.subscribe("news")
    await small.register("work")
    sender = await router.join()

    await sender.announce("news", "x" * 2000)
    await sender.announce("news", "fits")
    notice, event = await small.expect(Wamp.EVENT), await small.expect(Wamp.EVENT)
    assert notice[1] == gaps
    assert notice[4] == [
        {"subscription": news, "topic": "news", "dropped": 1, "reason": "too_large"}
    ]
    assert event[4] == ["fits"]
    with pytest.raises(PayloadExceededError, match="1024"):
        await sender.call("work", "x" * 2000)


async def test_what_a_serializer_cannot_represent_is_a_gap_or_an_error(router):
    in_json, in_cbor = await router.join("ws", "json"), await router.join("ws", "cbor")
    json_inbox, cbor_inbox = await in_json.watch("news", GAP), await in_cbor.watch("news", GAP)
    await in_json.register(lambda value: value, "echo")
    sender = await router.join("ws", "msgpack")

    await sender.announce("news", math.inf)
    await sender.announce("news", 1.5)
    assert await cbor_inbox.values(2) == [math.inf, 1.5]
    gap, after = await json_inbox.values(2)
    assert (gap["reason"], gap["dropped"], after) == ("unrepresentable", 1, 1.5)
    with fails_with("spillway.error.unrepresentable"):
        await sender.call("echo", math.inf)
