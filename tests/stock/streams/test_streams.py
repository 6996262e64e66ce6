"""Streams and event history, as a stock client sees them."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from autobahn.wamp.exception import ApplicationError

from harness import Wamp, eventually, fails_with, soon, spillway
from harness.streams import ON_EVENT, ON_GAP, ORDERS, ask, read_all


@pytest.fixture
def router(start_router):
    return start_router(ORDERS)


async def test_a_stored_event_reaches_a_reader_of_any_serializer(router, serializer):
    publisher, reader = await router.join("ws", "cbor"), await router.join("ws", serializer)
    published = await publisher.announce("shop.order.new", b"\0\xff", 2**53, note="é")
    await publisher.announce("shop.other")
    result = await ask(reader, "stream.read", "orders")
    (event,) = result.pop("events")
    assert result == {"first_sequence": 1, "current_sequence": 1}
    assert event.pop("time_ms") > 1e12
    assert event == {
        "stream": "orders",
        "sequence": 1,
        "publication": published.id,
        "topic": "shop.order.new",
        "args": [b"\0\xff", 2**53],
        "kwargs": {"note": "é"},
    }


async def test_an_append_is_published_once_and_only_on_the_expected_sequence(router):
    session = await router.join()
    inbox = await session.watch("shop.order.new")
    for duplicate in (False, True):
        result = await ask(session, "stream.append", "shop.order.new", args=[1], key="k")
        assert result == {"stream": "orders", "sequence": 1, "duplicate": duplicate}
    with fails_with("spillway.error.conflict"):
        await ask(session, "stream.append", "shop.order.new", args=[2], expected_sequence=0)
    await ask(session, "stream.append", "shop.order.new", args=[3], expected_sequence=1)
    assert await inbox.values(2) == [1, 3]


async def test_a_follower_passes_from_stored_to_live_events_without_a_hole(router):
    await router.flood("shop.order.new", 1000, size=10)
    follower = await router.join()
    inbox = await follower.watch(ON_EVENT)
    # A flood is not acknowledged, and a position that is not stored yet is refused.
    await ask(follower, "stream.read", "orders", limit=0, min_sequence=10, wait_ms=20_000)
    await asyncio.gather(
        router.flood("shop.order.new", 1000, size=10),
        ask(follower, "stream.follow", "orders", after=10),
    )
    assert [event["sequence"] for event in await inbox.values(1990)] == list(range(11, 2001))


async def test_a_stalled_follower_keeps_its_backlog_in_the_store(router):
    follower, admin = await router.bare("unix", "msgpack"), await router.join()
    await follower.subscribe(ON_EVENT)
    await follower.request(Wamp.CALL, {}, "spillway.stream.follow", ["orders"])
    await router.flood("shop.order.new", 3000)
    await ask(admin, "stream.read", "orders", limit=0, min_sequence=3000, wait_ms=20_000)
    backlog = await eventually(
        lambda: ask(admin, "session.backlog", follower.id), lambda report: report["queued_bytes"]
    )
    assert backlog["queued_bytes"] < 1 << 20
    for sequence in range(1, 3001):
        assert (await follower.expect(Wamp.EVENT))[4][0]["sequence"] == sequence


async def test_a_subscriber_repairs_its_gaps_from_the_stream(router):
    policy = {"slow_client": {"policy": "drop_oldest", "max_events": 10}}
    subscriber = await router.join("unix", "msgpack", authextra=policy)
    inbox = await subscriber.watch("shop.order.new", ON_GAP)
    subscriber.stall()
    await router.flood("shop.order.new", 600)
    # In a cluster, a notice can arrive before its events are stored.
    await ask(await router.join(), "stream.read", "orders", min_sequence=600, wait_ms=20_000)
    subscriber.resume()
    seen, gaps = [], 0
    while len(seen) < 600:
        event = await inbox.next()
        if event.topic != ON_GAP:
            seen.append(event.value)
            continue
        gap, gaps = event.value, gaps + 1
        where = {"from_publication": gap["first_publication"], "limit": gap["dropped"]}
        missed = await ask(subscriber, "stream.read", gap["stream"], **where)
        seen += [stored["args"][0] for stored in missed["events"]]
    assert gaps > 0
    assert seen == list(range(600))


async def test_event_history_holds_what_came_before_the_subscription(router):
    session = await router.join()
    for n, topic in enumerate(["new", "paid", "new"]):
        await session.announce(f"shop.order.{topic}", n)
    (subscription,) = (await session.watch("shop.order.new")).subscriptions
    result = await soon(session.call("wamp.subscription.get_events", subscription.id, reverse=True))
    assert [event["args"] for event in result.results] == [[2], [0]]


@pytest.mark.one_process
async def test_an_event_that_excludes_a_session_is_hidden_after_a_restart(start_router):
    """That client may be back under another id."""
    router = start_router(ORDERS)
    publisher, excluded = await router.bare(), await router.join()
    options = {"acknowledge": True, "exclude": [excluded.id]}
    reader = await router.join()
    await publisher.request(Wamp.PUBLISH, options, "shop.order.new")
    assert len(await read_all(reader)) == 1
    await router.crash()
    assert await read_all(await start_router(ORDERS, data_dir=router.data_dir).join()) == []


@pytest.mark.one_process
async def test_old_events_go_and_their_space_comes_back(start_router):
    router = start_router(ORDERS + 'max_age = "1s"')
    session = await router.join()
    await router.flood("shop.order.new", 2000)
    await eventually(
        lambda: ask(session, "stream.read", "orders", limit=0),
        lambda result: result["first_sequence"] == 2001,
    )
    folder = router.data_dir / "streams"
    await eventually(lambda: sum(file.stat().st_size for file in folder.iterdir()) < 1 << 20)


@pytest.mark.one_process
async def test_a_full_disk_gives_errors_and_no_false_acknowledgement(start_router):
    router = start_router(ORDERS, rlimits={"fsize": 1 << 20})
    session = await router.join()
    errors = await session.watch("spillway.stream.on_error")
    stored, refusals = [], []
    for n in range(100):
        try:
            await session.announce("shop.order.new", n, "x" * 50_000)
            stored.append(n)
        except ApplicationError as error:
            refusals.append(error.error)
    assert stored
    assert set(refusals) == {"spillway.error.storage_failed"}
    assert (await errors.value())["stream"] == "orders"
    assert [event["args"][0] for event in await read_all(session)] == stored
    await router.assert_serving(session)

    await router.crash()
    session = await start_router(ORDERS, data_dir=router.data_dir).join()
    assert [event["args"][0] for event in await read_all(session)] == stored


@pytest.mark.one_process
async def test_a_backup_of_a_running_router_can_be_served(router, start_router, scratch):
    await (await router.join()).announce("shop.order.new", "kept")
    copy = scratch / "restored/streams/realm1.db"
    copy.parent.mkdir(parents=True)
    source = f"file:{router.data_dir}/streams/realm1.db?mode=ro"
    with closing(sqlite3.connect(source, uri=True)) as database:
        database.execute("VACUUM INTO ?", [str(copy)])
    with closing(sqlite3.connect(copy)) as database:
        assert database.execute("PRAGMA auto_vacuum").fetchone() == (2,)
    session = await start_router(ORDERS, data_dir=scratch / "restored").join()
    assert [event["args"] for event in await read_all(session)] == [["kept"]]


@pytest.mark.one_process
def test_a_damaged_database_stops_the_start(scratch):
    database = scratch / "streams/realm1.db"
    database.parent.mkdir()
    database.write_text("not a database\n" * 100)
    result = spillway("--listen", "ws://127.0.0.1:0", "--data-dir", scratch)
    assert result.returncode != 0
    assert f"{database}: it is damaged" in result.stdout
    assert database.read_text() == "not a database\n" * 100


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ('name = "b"\ntopic = "shop..paid"\nmatch = "wildcard"', '"orders" and "b" overlap'),
        ('name = "orders"\ntopic = "other"', "duplicate stream"),
        ('name = "b"', "needs a name and a topic"),
        ('name = "b"\ntopic = "wamp.session.on_join"', "bad stream topic"),
        ('name = "b"\ntopic = "t"\nmatch = "regex"', '"exact", "prefix" or "wildcard"'),
    ],
)
def test_a_bad_stream_is_refused_with_its_cause(scratch, keys, complaint):
    (scratch / "config.toml").write_text(f"{ORDERS}[[realm.stream]]\n{keys}\n")
    result = spillway("check", "--config", scratch / "config.toml")
    assert result.returncode != 0
    assert complaint in result.stdout


async def test_a_wrong_call_is_refused_with_its_cause(router):
    session = await router.join()
    invalid = "wamp.error.invalid_argument"
    for error, procedure, args, kwargs in [
        ("spillway.error.no_such_stream", "stream.read", ["nothing"], {}),
        ("spillway.error.no_such_stream", "stream.append", ["unstored"], {}),
        ("spillway.error.no_such_publication", "stream.read", ["orders"], {"from_publication": 1}),
        ("spillway.error.behind", "stream.read", ["orders"], {"after": 1}),
        ("spillway.error.not_subscribed", "stream.follow", ["orders"], {}),
        ("spillway.error.not_subscribed", "queue.join", ["orders", "q"], {}),
        ("spillway.error.no_such_queue", "queue.stats", ["orders", "q"], {}),
        ("wamp.error.invalid_uri", "schedule.publish", ["wamp.mine"], {"delay_ms": 1}),
        (invalid, "stream.read", ["orders"], {"after": -1}),
        (invalid, "stream.read", ["orders"], {"wait_ms": 2**53}),
        (invalid, "stream.append", ["shop.order.new"], {"key": "k" * 2000}),
        (invalid, "queue.join", ["orders", "q"], {"max_in_flight": 0}),
        (invalid, "queue.ack", [1, "two"], {}),
        (invalid, "schedule.publish", ["t"], {}),
        (invalid, "schedule.publish", ["t"], {"delay_ms": 1, "at_ms": 1}),
        (invalid, "schedule.publish", ["t"], {"at_ms": 2**53}),
        (invalid, "schedule.cancel", [], {}),
    ]:
        with fails_with(error):
            await ask(session, procedure, *args, **kwargs)
