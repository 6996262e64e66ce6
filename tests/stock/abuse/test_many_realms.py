"""A thousand realms, which all use their stores."""

import asyncio
import re
from pathlib import Path

from harness import Wamp, eventually
from harness.caps import MIB, is_sanitized

STREAM = 'stream = [{name = "s", topic = "t", max_age = "1d"}]\n'
BYTES_PER_REALM = 48 << 10  # the operator, and no client, decides how many there are
ROUTING_THREADS = 4
STORE_THREADS = 4 + 4  # writers and readers, which start as they are needed
OTHER_THREADS = 5  # the main one, the listeners', logging, spilling, and a sanitizer's
OPEN_DATABASES = 128


def threads(router):
    return list(Path(f"/proc/{router.process.pid}/task").iterdir())


def wake_ups(router):
    """For each thread, how often it has gone to sleep."""
    pattern = re.compile(r"^voluntary_ctxt_switches:\s+(\d+)", re.MULTILINE)
    return {
        task.name: int(pattern.search((task / "status").read_text())[1]) for task in threads(router)
    }


async def threads_that_woke(router):
    """Watches for longer than the router's shortest period of housekeeping, a second."""
    before = wake_ups(router)
    await asyncio.sleep(1.2)
    return sum(count != before.get(name) for name, count in wake_ups(router).items())


async def call(router, number, procedure, *args, **kwargs):
    client = await router.bare("unix", realm=f"realm{number}")
    reply = await client.request(Wamp.CALL, {}, f"spillway.{procedure}", args, kwargs)
    client.drop()
    assert reply[0] == Wamp.RESULT, reply
    return reply[3][0]


def has_stream(number):
    return number % 4 == 0


def use_store(router, number):
    if has_stream(number):
        return call(router, number, "stream.append", "t", [number])
    if number % 4 == 1:
        return call(router, number, "schedule.publish", "t", delay_ms=0)
    return call(router, number, "schedule.list")


async def test_realms_share_a_few_threads_and_files_and_do_nothing_when_idle(
    abused, scale, request
):
    count = 300 if is_sanitized() else 1000 * scale
    realms = (f'[[realm]]\nname = "realm{n}"\n' + STREAM * has_stream(n) for n in range(count))
    memory = 256 * MIB + count * BYTES_PER_REALM
    router = await abused("".join(realms), memory, threads=ROUTING_THREADS)
    for first in range(0, count, 50):
        await asyncio.gather(*(use_store(router, n) for n in range(first, first + 50)))
    # Its database has been closed meanwhile.
    page = await call(router, 0, "stream.read", "s")
    assert [event["args"] for event in page["events"]] == [[0]]

    assert len(threads(router)) <= ROUTING_THREADS + STORE_THREADS + OTHER_THREADS
    # ThreadSanitizer has a thread that polls, and a bystander keeps two busy.
    allowed = is_sanitized() + 2 * request.config.getoption("--measure", default=False)
    await eventually(lambda: threads_that_woke(router), lambda woke: woke <= allowed)
    assert len(list((router.data_dir / "streams").glob("*-wal"))) <= OPEN_DATABASES
