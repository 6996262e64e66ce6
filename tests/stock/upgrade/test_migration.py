"""The conversion of a single router's database from format version 1, and what may interrupt it."""

import asyncio
import contextlib
import os
import random
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

from harness import Router, spillway
from harness.router import BINARY
from harness.streams import ORDERS, ask, read_all, worker
from harness.volume import Volume
from harness.waiting import PATIENCE
from upgrade.contents import load

SEED = int(os.environ.get("SPILLWAY_SEED", "1"))
KILLS = int(os.environ.get("SPILLWAY_KILLS", "20")) // 5
HERE = Path(__file__).parent
RELEASED_EVENTS = 6
ADDED = range(RELEASED_EVENTS + 1, 9001)
PADDING = " " * 1200
PROGRESS = re.compile(r"(\d+) of (\d+) events are converted")


def topic_of(sequence):
    return f"shop.order.driver{sequence % 100}"


def write_version_1(data):
    """The released database, with enough events added that its conversion takes several steps."""
    path = data / "streams/realm1.db"
    path.parent.mkdir(parents=True)
    for name in ("realm1.db", "realm1.db-wal"):
        path.with_name(name).write_bytes(load(HERE / "d3f6dc8" / f"{name}.gz"))
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        ((stream,),) = database.execute("SELECT id FROM streams WHERE name = 'orders'")
        contents = [(n, topic_of(n), f"[{n}{PADDING}]".encode()) for n in ADDED]
        rows = [(stream << 48 | n, n, len(t) + len(args), t, args) for n, t, args in contents]
        database.executemany("INSERT INTO events VALUES (?, ?, 0, ?, ?, x'', 0, ?, x'')", rows)
        database.execute(
            "UPDATE streams SET last = ?, bytes = bytes + ? WHERE id = ?",
            (ADDED[-1], sum(row[2] for row in rows), stream),
        )
    return path


async def kill_until_converted(data, runs, chance):
    """Returns how many starts found the conversion partly done."""
    resumed, longest = 0, 0.005
    while True:
        router = Router(next(runs), ORDERS, data_dir=data)
        await router.logged("upgrading|ready\n")
        await asyncio.sleep(chance.uniform(0, longest))
        await router.crash()
        if progress := PROGRESS.search(router.log):
            resumed += 0 < int(progress[1]) < int(progress[2])
        if "upgraded" in router.log or "ready\n" in router.log:
            return resumed
        longest *= 1.4


async def test_a_migration_survives_kills_at_any_point(scratch, run_to_the_end):
    chance, data = random.Random(SEED), scratch / "data"
    original = write_version_1(scratch / "original").parents[1]
    runs = (scratch / f"router{n}" for n in range(50 * KILLS))
    resumed = 0
    while resumed < KILLS:
        shutil.rmtree(data, ignore_errors=True)
        shutil.copytree(original, data)
        resumed += await kill_until_converted(data, runs, chance)
        checked = spillway("verify", data)
        assert checked.returncode == 0, checked.stdout
        assert "version 1" not in checked.stdout

    router = run_to_the_end(Router(next(runs), ORDERS, data_dir=data))
    session = await router.join("unix", "json")
    events = await read_all(session, RELEASED_EVENTS)
    found = [(e["sequence"], e["publication"], e["topic"], e["args"]) for e in events]
    assert found == [(n, n, topic_of(n), [n]) for n in ADDED]
    page = await ask(session, "stream.read", "orders", topic=topic_of(42))
    assert [event["sequence"] for event in page["events"]] == list(range(42, ADDED[-1], 100))
    located = await ask(session, "stream.read", "orders", from_publication=1234, limit=1)
    assert located["events"][0]["sequence"] == 1234
    assert {"early", "late"} <= {each["key"] for each in await ask(session, "schedule.list")}


async def test_a_migration_does_not_begin_without_room(scratch, run_to_the_end):
    original = write_version_1(scratch / "original")
    with contextlib.closing(Volume(scratch / "volume", "40m")) as disk:

        def run(*command):
            return subprocess.run(
                [*disk.wrapper, *command],
                capture_output=True,
                text=True,
                timeout=PATIENCE,
                check=False,
            )

        assert run("cp", "-r", original.parent, disk.path).returncode == 0
        assert run("fallocate", "-l", "20M", disk.path / "filler").returncode == 0
        refused = run(BINARY, "--data-dir", disk.path, "--listen", "tcp://127.0.0.1:0")
        assert refused.returncode == 1
        assert re.search(r"needs \d+ MiB of free disk space, and there are \d+", refused.stderr)
        assert run("cmp", original, disk.path / "streams/realm1.db").returncode == 0

        disk.free()
        where = {"data_dir": disk.path, "wrapper": disk.wrapper}
        router = run_to_the_end(Router(scratch / "router", ORDERS, **where))
        assert "to format version 2" in router.log
        page = await ask(await router.join(), "stream.read", "orders", limit=0)
        assert page["current_sequence"] == ADDED[-1]


async def test_a_database_of_format_version_2_opens_whole(scratch, run_to_the_end):
    path = scratch / "data/streams/realm1.db"
    path.parent.mkdir(parents=True)
    path.write_bytes(load(HERE / "format2/realm1.db.gz"))
    router = run_to_the_end(Router(scratch / "router", ORDERS, data_dir=path.parents[1]))
    assert spillway("verify", path).stdout.endswith("1 stream, 1100 events, 1 queue, 1 schedule\n")

    session = await router.join()
    events = await read_all(session)
    assert [(e["topic"], e["args"]) for e in events] == [
        (topic_of(n), [n, ""]) for n in range(1100)
    ]
    page = await ask(session, "stream.read", "orders", topic=topic_of(42))
    assert page["events"] == events[42::100]
    _, deliveries = await worker(router, topic=topic_of(7))
    again = await deliveries.value()
    assert (again["sequence"], again["attempt"]) == (108, 2)
    assert [each["key"] for each in await ask(session, "schedule.list")] == ["far"]
