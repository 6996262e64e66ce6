"""Checks that a router has all that record.py stored, on one node and in a cluster alike."""

from pathlib import Path

import pytest

from harness import eventually
from harness.streams import ask, worker
from upgrade.contents import (
    ARGS,
    KWARGS,
    LARGE,
    PHASES,
    QUEUE_OPTIONS,
    SERIALIZERS,
    generated_values,
    stored,
)

RELEASES = [Path(__file__).with_name(name) for name in ["d3f6dc8"]]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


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
