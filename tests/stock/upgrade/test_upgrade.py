"""Data that an earlier release wrote opens whole. record.py says what is in it."""

import contextlib
import json
import sqlite3
import time
from pathlib import Path

import pytest

from harness import Router, Wamp, eventually, jetstream_copy
from harness.cluster import cluster_table
from harness.nats import Nats
from harness.streams import ask, worker
from upgrade.contents import (
    ARGS,
    CONFIG,
    KWARGS,
    LARGE,
    PHASES,
    QUEUE_OPTIONS,
    SERIALIZERS,
    generated_values,
    load,
    stored,
)

RELEASES = [Path(__file__).with_name(name) for name in ["d3f6dc8"]]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture
def one_server(scratch):
    server = Nats(scratch / "nats", 1)
    yield server
    server.close()


def payloads(events):
    return [(event["args"], event["kwargs"]) for event in events]


async def check_schedules(router, written):
    """The two that are overdue fire in order, under their ids. The keys of the others hold."""
    session = await router.join("ws", "cbor")
    overdue, pending = written["schedules"][:2], written["schedules"][2:]
    fired = await eventually(lambda: stored(session, "alarms"), lambda events: len(events) >= 2)
    assert [event["publication"] for event in fired] == [each["id"] for each in overdue]
    assert payloads(fired) == [([phase, *ARGS], KWARGS) for phase in PHASES]
    await eventually(lambda: ask(session, "schedule.list"), lambda listed: listed == pending)
    for each in pending:
        again = {"at_ms": each["at_ms"], "key": each["key"]}
        assert await ask(session, "schedule.publish", "alarm", **again) == each["id"]


async def check_events(router, written):
    for serializer in SERIALIZERS:
        session = await router.join("ws", serializer)
        assert payloads(await stored(session, "orders")) == [
            *[(ARGS, KWARGS)] * 3,
            *(([value], {}) for value in ("once", LARGE, "last")),
        ]
    found = await generated_values(session)
    assert (found["orders"], found["notes"]) == (written["orders"], written["notes"])

    notes = await ask(session, "stream.read", "notes")
    assert (notes["first_sequence"], notes["current_sequence"]) == (2, 5)
    assert [event["args"] for event in notes["events"]] == [["for the role"], ["with details"]]
    assert "publisher" in notes["events"][1]["details"]
    third = written["orders"][2]["publication"]
    from_third = await ask(session, "stream.read", "orders", from_publication=third, limit=1)
    assert from_third["events"][0]["sequence"] == 3


async def check_queue(router, name):
    member, inbox = await worker(router, name)
    joined = await ask(member, "queue.join", "orders", name)
    assert joined.items() >= QUEUE_OPTIONS.items()
    messages = await inbox.values(2)
    assert sorted((each["sequence"], each["attempt"]) for each in messages) == [(5, 2), (6, 1)]
    stats = await ask(member, "queue.stats", "orders", name)
    assert stats == {"pending": 1, "in_flight": 2, "dead": 1}
    (dead,) = await ask(member, "queue.dead", "orders", name)
    assert (dead["sequence"], dead["args"]) == (2, ARGS)


async def check_store(router, written):
    await check_events(router, written)
    await check_schedules(router, written)
    for phase in PHASES:
        await check_queue(router, phase)

    session = await router.join()
    repeated = await ask(session, "stream.append", "shop.order.keyed", key="order-4")
    assert repeated == {"stream": "orders", "sequence": 4, "duplicate": True}
    assert (await ask(session, "stream.append", "shop.order.new"))["sequence"] == 7


@each_release
async def test_the_database_of_a_single_router_opens_whole(release, scratch, run_to_the_end):
    streams = scratch / "data/streams"
    streams.mkdir(parents=True)
    for name in ("realm1.db", "realm1.db-wal"):
        (streams / name).write_bytes(load(release / f"{name}.gz"))
    # The key of an append counts for two minutes, so a copy has it renewed.
    with contextlib.closing(sqlite3.connect(streams / "realm1.db")) as database, database:
        database.execute("UPDATE append_keys SET time = ?", [time.time_ns() // 1000])

    router = run_to_the_end(Router(scratch / "router", CONFIG, data_dir=streams.parent))
    await check_store(router, json.loads((release / "values.json").read_text())["single"])


@each_release
async def test_the_streams_and_logs_of_a_cluster_open_whole(
    release, one_server, scratch, run_to_the_end
):
    streams = json.loads(load(release / "jetstream.json.gz"))
    logs = [stream["messages"] for stream in streams if "_log_" in stream["config"]["name"]]
    assert [messages[0]["seq"] > 1 for messages in logs] == [True, True], "both need a snapshot"
    jetstream_copy.restore(one_server, streams)

    table = cluster_table(one_server.ports, "new", replicas=1, lease="20s")
    node = run_to_the_end(Router(scratch / "node", CONFIG + table))
    session = await node.join("ws", "cbor")
    # The node that wrote the data is expelled, and its session's testament published.
    testaments = await eventually(lambda: stored(session, "testaments"))
    assert payloads(testaments) == [(ARGS, KWARGS)]
    await check_store(node, json.loads((release / "values.json").read_text())["cluster"])

    subscriber = await node.bare()
    for phase in PHASES:
        await subscriber.subscribe(f"price.{phase}", get_retained=True)
        assert (await subscriber.expect(Wamp.EVENT))[4] == [phase]
    assert (await ask(session, "cluster.status"))["rebuilds"] == 0
