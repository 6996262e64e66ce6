"""A single router's database on a disk that is full or failing, locked, or restored from a copy."""

import asyncio
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from autobahn.wamp.exception import ApplicationError

from harness import eventually, fails_with
from harness.http import metrics_reach, scrape
from harness.manual import examples
from harness.streams import ON_EVENT, ORDERS, ask, read_all, worker
from harness.volume import Volume

STORAGE_FAILED = "spillway.error.storage_failed"


@pytest.fixture
def volume(scratch):
    """Makes volumes, all at one path."""
    made = []

    def make(size="24m"):
        made.append(Volume(scratch / "volume", size))
        return made[-1]

    yield make
    for one in made:
        one.close()


async def is_stored(session, size):
    try:
        await session.announce("shop.order.new", "x" * size)
    except ApplicationError as error:
        if error.error != STORAGE_FAILED:
            raise
        return False
    return True


async def store_until_full(session):
    for size in (500_000, 20_000, 1000):
        while await is_stored(session, size):
            pass


async def test_storing_resumes_once_retention_has_made_room(volume, start_router):
    disk = volume()
    router = start_router(ORDERS + 'max_age = "1h"', data_dir=disk.path, wrapper=disk.wrapper)
    session = await router.join()
    await store_until_full(session)
    disk.fill()
    assert (await scrape(router))["store_up"] == 0

    config = disk.path.parent / "router0/config.toml"
    config.write_text(config.read_text().replace('"1h"', '"1ms"'))
    router.process.send_signal(signal.SIGHUP)
    await eventually(lambda: is_stored(session, 5_000_000))
    assert (await scrape(router))["store_up"] == 1


async def test_what_frees_space_works_on_a_disk_that_another_program_keeps_full(
    volume, start_router
):
    disk = volume()
    router = start_router(ORDERS, data_dir=disk.path, wrapper=disk.wrapper)
    session = await router.join()
    schedule = await ask(session, "schedule.publish", "later", delay_ms=3_600_000)
    await store_until_full(session)
    stored = len(await read_all(session))

    disk.fill()
    member, deliveries = await worker(router, max_in_flight=1)
    for sequence in range(1, stored + 1):
        message = await deliveries.value()
        assert message["sequence"] == sequence
        disk.fill()
        await ask(member, "queue.ack", message["delivery"])
    disk.fill()
    assert await ask(session, "schedule.cancel", schedule) is True
    assert await ask(session, "queue.delete", "orders", "packers") is True
    with fails_with(STORAGE_FAILED) as caught:
        await session.announce("shop.order.new", "x" * 5_000_000)
    assert "full" in caught.value.args[0]
    assert (await scrape(router))["store_up"] == 0


async def test_a_router_starts_on_a_full_disk(volume, start_router):
    disk = volume()
    where = {"data_dir": disk.path, "wrapper": disk.wrapper}
    router = start_router(ORDERS, **where)
    await (await router.join()).announce("shop.order.new", "kept")
    assert await router.finish() is None
    disk.fill()

    session = await start_router(ORDERS, **where).join()
    assert [event["args"] for event in await read_all(session)] == [["kept"]]
    assert not await is_stored(session, 100_000)
    disk.free()
    assert await is_stored(session, 100_000)


async def test_two_routers_may_have_a_volume_each_at_the_same_path(volume, start_router):
    for folder in ("", "not/made/yet"):
        for disk in (volume(), volume()):
            await start_router(data_dir=disk.path / folder, wrapper=disk.wrapper).assert_serving()


@pytest.mark.parametrize("config", [ORDERS, ""], ids=["stream", "schedules alone"])
async def test_the_store_is_down_until_a_write_succeeds(start_router, config):
    router = start_router(config)
    session = await router.join()

    async def write():
        await ask(session, "schedule.publish", "later", delay_ms=3_600_000)

    def limit_files_to(size):
        resource.prlimit(router.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    await write()
    limit_files_to(1)
    with fails_with(STORAGE_FAILED):
        await write()
    assert await ask(session, "schedule.list")
    assert (await scrape(router))["store_up"] == 0
    limit_files_to(resource.RLIM_INFINITY)
    assert (await scrape(router))["store_up"] == 0
    await write()
    assert (await scrape(router))["store_up"] == 1


async def test_a_lock_on_the_database_is_waited_for_but_not_for_ever(start_router):
    router = start_router(ORDERS)
    session = await router.join()
    await session.announce("shop.order.new", 1)
    with closing(sqlite3.connect(router.data_dir / "streams/realm1.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = asyncio.ensure_future(session.announce("shop.order.new", 2))
        # A scrape ends once the store has answered it, or has kept it waiting.
        await metrics_reach(router, {"store_up": 0})
        assert not waiting.done()
        other.rollback()
        await waiting

        other.execute("BEGIN IMMEDIATE")
        with fails_with(STORAGE_FAILED) as caught:
            await session.announce("shop.order.new", 3)
        assert "another program has locked" in caught.value.args[0]
        assert [event["args"] for event in await read_all(session)] == [[1], [2]]
    await metrics_reach(router, {"store_up": 1})


def back_up(directory):
    """Runs the manual's command, and returns the copy."""
    (command,) = [example.text for example in examples("sh") if example.page.name == "storage.md"]
    subprocess.run(["sh", "-c", command.replace("/backup/", "./")], cwd=directory, check=True)
    return directory / "realm1.db"


async def test_a_reader_of_a_restored_stream_is_refused_its_old_position(start_router, scratch):
    session = await start_router(ORDERS, data_dir=scratch / "spillway-data").join()
    for n in (1, 2):
        await session.announce("shop.order.new", n)
        copy = back_up(scratch)
    await session.announce("shop.order.new", "lost")
    _, kept, lost = await read_all(session)
    (scratch / "restored/streams").mkdir(parents=True)
    shutil.copy(copy, scratch / "restored/streams")

    session = await start_router(ORDERS, data_dir=scratch / "restored").join()
    inbox = await session.watch(ON_EVENT)

    async def assert_refused(error, current, **position):
        for procedure in ("stream.read", "stream.follow"):
            with fails_with(error) as caught:
                await ask(session, procedure, "orders", **position)
            assert caught.value.kwargs == {"current_sequence": current}

    await assert_refused("spillway.error.behind", 2, after=3)
    for n in (3, 4):
        await session.announce("shop.order.new", n)
    await assert_refused(
        "spillway.error.rewound", 4, after=3, after_publication=lost["publication"]
    )
    await ask(session, "stream.follow", "orders", after=2, after_publication=kept["publication"])
    assert [event["args"] for event in await inbox.values(2)] == [[3], [4]]
