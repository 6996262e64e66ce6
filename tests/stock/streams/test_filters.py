"""Reading, following and queueing by topic, and the rights to that, as stock clients see them."""

import asyncio
import signal

import pytest

from harness import eventually, fails_with, soon
from harness.logins import log_in
from harness.streams import ON_EVENT, ON_GAP, ON_MESSAGE, ORDERS, ask, worker

ON_REVOKED = "spillway.session.on_revoked"
INVALID = "wamp.error.invalid_argument"
DENIED = "wamp.error.not_authorized"
ADA = {"topic": "shop.order.ada.", "match": "prefix"}
BOB = {"topic": "shop.order.bob.", "match": "prefix"}
CALLS = '{ uri = "spillway.", match = "prefix", allow = ["call"] }'


def fleet(own="shop.order.{authid}.", queues='queues = ["shared", "own.{authid}"]'):
    """Ada and Bob may see their own topics. So may Eve, but her role has no queues."""
    text = ORDERS
    for role, topics, more in [
        ("driver", own, queues),
        ("guest", "shop.order.{authid}.", ""),
        ("billing", "shop.order.", 'queues = ["billing"]'),
        ("auditor", "shop.order.", ""),
    ]:
        reading = f'{{ uri = "{topics}", match = "prefix", allow = ["subscribe"] }}'
        text += f'[[realm.role]]\nname = "{role}"\n{more}\npermission = [{CALLS}, {reading}]\n'
    users = {"root": "trusted", "ada": "driver", "bob": "driver", "eve": "guest"}
    for authid, role in (users | {"billing": "billing", "auditor": "auditor"}).items():
        text += f'[[realm.user]]\nauthid = "{authid}"\nrole = "{role}"\nticket = "{authid}!"\n'
    return text


async def users(router, *authids):
    return [await log_in(router, "ticket", name, ticket=f"{name}!") for name in authids]


async def append(session, *names):
    for name in names:
        await ask(session, "stream.append", f"shop.order.{name}")


def sequences(events):
    return [event["sequence"] for event in events]


async def test_readers_followers_and_history_get_only_their_topics(start_router):
    router = start_router(ORDERS)
    publisher, reader = await router.join(), await router.join()
    await append(publisher, "ada.new", "bob.new", "ada.paid", "bob.paid")
    for wanted, expected in [
        ({"topic": "shop.order.bob.new"}, [2]),
        (ADA, [1, 3]),
        ({"topic": "shop.order..paid", "match": "wildcard"}, [3, 4]),
        ({"topic": "shop.order.nobody"}, []),
    ]:
        page = await ask(reader, "stream.read", "orders", min_sequence=4, wait_ms=20_000, **wanted)
        assert (sequences(page["events"]), page["current_sequence"]) == (expected, 4)
    with fails_with(INVALID):
        await ask(reader, "stream.read", "orders", topic="shop.refund")

    inbox = await reader.watch(ON_EVENT)
    await ask(reader, "stream.follow", "orders", after=1, **ADA)
    await append(publisher, "bob.done", "ada.done")
    await append(reader, "bob.rated", "ada.rated")
    assert sequences(await inbox.values(3)) == [3, 6, 8]

    (subscription,) = (await reader.watch("shop.order.bob.", match="prefix")).subscriptions
    history = reader.call("wamp.subscription.get_events", subscription.id, reverse=True, limit=2)
    topics = [event["details"]["topic"] for event in (await soon(history)).results]
    assert topics == ["shop.order.bob.rated", "shop.order.bob.done"]


async def test_retention_of_other_topics_gives_an_idle_follower_or_queue_no_gap(start_router):
    session = await start_router(ORDERS + "max_events = 5").join()
    inbox = await session.watch(ON_EVENT, ON_MESSAGE, ON_GAP)
    await ask(session, "stream.follow", "orders", **ADA)
    await ask(session, "queue.join", "orders", "q", **ADA)
    await append(session, *["bob.new"] * 30, "ada.new")
    events = [await inbox.next() for _ in range(2)]
    assert {event.topic for event in events} == {ON_EVENT, ON_MESSAGE}
    assert sequences(event.value for event in events) == [31, 31]


async def test_a_queue_keeps_the_filter_and_the_start_of_its_first_join(start_router):
    router = start_router(ORDERS)
    admin = await router.join()
    await append(admin, "ada.new", "bob.new", "ada.paid")
    _, later = await worker(router, "later", after=1, **ADA)
    _, fresh = await worker(router, "fresh", after="now")
    await append(admin, "bob.paid", "ada.done")
    assert sequences(await later.values(2)) == [3, 5]
    assert sequences(await fresh.values(2)) == [4, 5]
    stats = await ask(admin, "queue.stats", "orders", "later")
    assert stats == {"pending": 0, "in_flight": 2, "dead": 0}

    await admin.watch(ON_MESSAGE)
    for again in ({}, ADA, {"after": 99}):
        assert (await ask(admin, "queue.join", "orders", "later", **again)).items() > ADA.items()
    for error, queue, wrong in [
        (INVALID, "later", BOB),
        (INVALID, "fresh", ADA),
        (INVALID, "never", {"after": "yesterday"}),
        ("spillway.error.behind", "never", {"after": 99}),
    ]:
        with fails_with(error):
            await ask(admin, "queue.join", "orders", queue, **wrong)
    (stream,) = await ask(admin, "stream.list")
    assert [(one["queue"], one.get("topic")) for one in stream["queues"]] == [
        ("fresh", None),
        ("later", ADA["topic"]),
    ]


async def test_a_role_reads_its_own_topics_and_no_others(start_router):
    root, ada, auditor = await users(start_router(fleet()), "root", "ada", "auditor")
    await append(root, "bob.new", "ada.new")
    inbox = await ada.watch(ON_EVENT)
    for procedure in ("stream.read", "stream.follow"):
        for others in ({}, BOB, {"topic": "shop.order..new", "match": "wildcard"}):
            with fails_with(DENIED):
                await ask(ada, procedure, "orders", **others)
    await ask(ada, "stream.follow", "orders", **ADA)
    assert (await inbox.value())["sequence"] == 2
    page = await ask(ada, "stream.read", "orders", topic="shop.order.ada.new")
    assert sequences(page["events"]) == [2]

    # This pattern reaches beyond the stream, and so beyond the role's permission.
    wide = {"topic": "shop...new", "match": "wildcard", "min_sequence": 2, "wait_ms": 20_000}
    assert sequences((await ask(auditor, "stream.read", "orders", **wide))["events"]) == [1, 2]


async def test_a_role_uses_only_its_queues_and_only_with_the_right_to_their_topics(start_router):
    everyone = await users(start_router(fleet()), "ada", "bob", "eve", "billing", "auditor")
    ada, bob, eve, billing, auditor = everyone
    for session in everyone:
        await session.watch(ON_MESSAGE)
    await ask(ada, "queue.join", "orders", "own.ada", **ADA)
    await ask(ada, "queue.join", "orders", "shared", **ADA)
    await ask(billing, "queue.join", "orders", "billing")

    for session, queue, wanted in [
        (bob, "own.bob", {}),
        (bob, "own.bob", ADA),
        (bob, "other", BOB),
        (bob, "shared", BOB),
        (eve, "own.eve", {"topic": "shop.order.eve.new"}),
    ]:
        with fails_with(DENIED):
            await ask(session, "queue.join", "orders", queue, **wanted)
    procedures = {"join": [], "stats": [], "dead": [], "requeue": [1], "discard": [1], "delete": []}
    for session, queue in [(bob, "own.ada"), (bob, "shared"), (billing, "shared"), (eve, "shared")]:
        for procedure, args in procedures.items():
            with fails_with(DENIED):
                await ask(session, f"queue.{procedure}", "orders", queue, *args)

    async def listed(session):
        (stream,) = await ask(session, "stream.list")
        assert stream["total_queues"] == len(stream["queues"])
        return [queue["queue"] for queue in stream["queues"]]

    assert [await listed(session) for session in everyone] == [
        ["own.ada", "shared"],
        [],
        ["billing", "own.ada", "shared"],
        ["billing"],
        ["billing", "own.ada", "shared"],
    ]
    assert (await ask(auditor, "queue.stats", "orders", "shared"))["pending"] == 0
    answers = await asyncio.gather(
        *(
            ask(ada, f"queue.{name}", "orders", "shared", *args)
            for name, args in procedures.items()
        ),
        ask(ada, "queue.delete", "orders", "shared"),
    )
    assert answers[0]["topic"] == ADA["topic"]
    assert answers[2:] == [[], False, False, True, False]


async def test_an_authorizer_is_asked_about_the_filter_of_a_queue(start_router):
    router = start_router(
        fleet().replace(
            'name = "guest"', 'name = "guest"\nauthorizer = "judge"\nqueues = ["a", "b"]'
        )
    )
    root, eve = await users(router, "root", "eve")
    await soon(root.register(lambda _who, uri, *_: uri == "shop.order.a", "judge"))
    await root.watch(ON_MESSAGE)
    for name in "ab":
        await ask(root, "queue.join", "orders", name, topic=f"shop.order.{name}")
        await ask(root, "queue.leave", "orders", name)
    inbox = await eve.watch(ON_MESSAGE)
    with fails_with(DENIED):
        await ask(eve, "queue.join", "orders", "b")
    await ask(eve, "queue.join", "orders", "a")
    await append(root, "b", "a")
    assert (await inbox.value())["sequence"] == 2


@pytest.mark.one_process
async def test_a_reload_ends_only_what_has_lost_its_right(start_router):
    router = start_router(fleet())
    root, ada = await users(router, "root", "ada")
    inbox = await ada.watch(ON_EVENT, ON_MESSAGE)
    revocations = await ada.watch(ON_REVOKED)
    paid = {"topic": "shop.order.ada.paid.cash"}
    await ask(ada, "stream.follow", "orders", label="all", **ADA)
    await ask(ada, "stream.follow", "orders", **paid)
    await ask(ada, "queue.join", "orders", "own.ada", **ADA)
    await ask(ada, "queue.join", "orders", "shared", **paid)

    async def reload(text):
        count = router.log.count("reloaded")
        (router.data_dir.parent / "config.toml").write_text(text)
        router.process.send_signal(signal.SIGHUP)
        await eventually(lambda: router.log.count("reloaded") > count)

    revoked = {"stream": "orders", "reason": DENIED}
    await reload(fleet(own="shop.order.{authid}.paid."))
    assert await revocations.values(2) == [
        revoked | {"label": "all"},
        revoked | {"queue": "own.ada"},
    ]
    await append(root, "ada.new", "ada.paid.cash")
    assert sequences(await inbox.values(2)) == [2, 2]
    await reload(fleet(queues='queues = ["own.{authid}"]'))
    assert await revocations.value() == revoked | {"queue": "shared"}
    assert await ask(ada, "stream.unfollow", "orders") is True
