"""Bytes that change on disk, in the database and in spill files. SPILLWAY_SEED says which."""

import os
import random

import pytest

from harness import eventually, fails_with, spillway
from harness.http import metrics_reach
from harness.logins import log_in
from harness.streams import ON_EVENT, ON_GAP, ORDERS, ask, read_all

pytestmark = pytest.mark.one_process

SEED = int(os.environ.get("SPILLWAY_SEED", "1"))
FLIPS = 25
DRIVERS = 7
QUEUE_ROLES = """
[[realm.role]]
name = "admin"
permission = [
  { uri = "shop.", match = "prefix", allow = ["subscribe"] },
  { uri = "spillway.", match = "prefix", allow = ["call"] },
  { uri = "harness.sync", allow = ["publish"] },
]
[[realm.role]]
name = "clerk"
queues = ["damaged"]
permission = [{ uri = "spillway.", match = "prefix", allow = ["call"] }]
[[realm.user]]
authid = "admin"
role = "admin"
ticket = "t"
[[realm.user]]
authid = "clerk"
role = "clerk"
ticket = "t"
"""


def topic_of(n):
    return f"shop.order.driver{n % DRIVERS}"


def flip(path, offset, chance):
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1 << chance.randrange(8)]), offset)


def padding_runs(path, size):
    """Where the paddings are that no page's end has cut in two."""
    content, found = path.read_bytes(), []
    while (at := content.find(b"x" * size, found[-1] + size if found else 0)) >= 0:
        found.append(at)
    return found


async def store_and_stop(start_router, data, count, size):
    router = start_router(ORDERS, data_dir=data)
    await router.flood(topic_of, count, size)
    events = await read_all(await router.join("unix", "msgpack"))
    assert len(events) == count
    assert await router.finish() is None
    return events


async def test_a_stored_event_with_a_flipped_byte_is_never_delivered(start_router, scratch):
    chance, data = random.Random(SEED), scratch / "data"
    stored = await store_and_stop(start_router, data, 1300, 100)
    database = data / "streams/realm1.db"
    whole = spillway("verify", "--data-dir", data)
    assert whole.returncode == 0
    assert whole.stdout == f"{database}: ok: 1 stream, 1300 events, 0 queues, 0 schedules\n"

    # A record's checksum, id, time, sizes and topic are within the 50 bytes before its padding.
    runs = [at for at in padding_runs(database, 100) if at % 4096 > 200]
    for at in chance.sample(runs, FLIPS):
        flip(database, at + chance.randrange(-50, 100), chance)

    router = start_router(ORDERS, data_dir=data)
    session = await router.join("unix", "msgpack")
    gaps, followed = await session.watch(ON_GAP), await session.watch(ON_EVENT)
    await ask(session, "stream.follow", "orders")
    delivered, lost = [], []

    def accounted_for():
        delivered.extend(event.value for event in followed.so_far())
        for gap in (event.value for event in gaps.so_far()):
            assert gap["reason"] == "corrupt"
            lost.extend(range(gap["sequence"], gap["sequence"] + gap["dropped"]))
        return len(delivered) + len(lost)

    await eventually(accounted_for, lambda count: count >= len(stored))
    assert 0 < len(lost) <= FLIPS
    assert delivered == [event for event in stored if event["sequence"] not in lost]
    for driver in range(DRIVERS):
        page = await ask(session, "stream.read", "orders", topic=topic_of(driver))
        assert page["events"] == [each for each in delivered if each["topic"] == topic_of(driver)]
    await router.logged("is corrupt")

    damaged = spillway("verify", database)
    assert damaged.returncode == 1
    assert damaged.stdout.startswith(f"{database}: damaged: ")
    assert all(f" {sequence}" in damaged.stdout for sequence in (lost[0], lost[-1]))


async def test_a_spilled_event_with_a_flipped_byte_is_never_delivered(start_router):
    chance, count, size = random.Random(SEED), 700, 4096
    router = start_router('[overflow]\nmemory = "128KiB"')
    slow = await router.join("unix", "msgpack")
    inbox = await slow.watch("news", ON_GAP)
    slow.stall()
    await router.flood("news", count, size)

    # The first of these may have been read back already.
    (path,) = await eventually(router.spill_files)
    runs = await eventually(lambda: padding_runs(path, size)[100:], lambda found: len(found) > 300)
    for at in chance.sample(runs, FLIPS):
        flip(path, at + chance.randrange(size), chance)

    slow.resume()
    lost = 0
    for n in range(count):
        event = await inbox.next()
        if event.args != [n, "x" * size]:
            assert (event.value["reason"], event.value["dropped"]) == ("corrupt", 1)
            lost += 1
    assert lost == FLIPS
    await router.logged("spilled bytes are corrupt")
    await metrics_reach(router, {"events_dropped_total{reason=corrupt}": FLIPS})


def test_verify_names_what_it_cannot_check(scratch):
    absent = spillway("verify", "--data-dir", scratch)
    assert absent.returncode == 2
    assert "found no database" in absent.stdout

    (scratch / "notes.db").write_text("not a database\n" * 100)
    foreign = spillway("verify", scratch)
    assert foreign.returncode == 1
    assert "not a database" in foreign.stdout


async def test_a_damaged_queue_hides_no_other_and_a_role_can_delete_it(start_router, scratch):
    config = ORDERS + QUEUE_ROLES
    router = start_router(config, data_dir=scratch / "data")
    admin = await log_in(router, "ticket", "admin", ticket="t")
    await admin.watch("spillway.queue.on_message")
    await ask(admin, "queue.join", "orders", "damaged", topic="shop.order.damaged")
    await ask(admin, "queue.join", "orders", "intact")
    assert await router.finish() is None
    database = scratch / "data/streams/realm1.db"
    database.write_bytes(database.read_bytes().replace(b"order.damaged", b"order.damagex"))

    router = start_router(config, data_dir=scratch / "data")
    admin, clerk = [await log_in(router, "ticket", name, ticket="t") for name in ("admin", "clerk")]
    (stream,) = await ask(admin, "stream.list")
    assert [queue["queue"] for queue in stream["queues"]] == ["intact"]
    for session, procedure in [(admin, "queue.stats"), (clerk, "queue.delete")]:
        with fails_with("spillway.error.storage_failed"):
            await ask(session, procedure, "orders", "damaged")
    assert await ask(admin, "queue.delete", "orders", "damaged") is True
    assert await ask(admin, "queue.delete", "orders", "damaged") is False
