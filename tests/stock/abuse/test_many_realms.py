"""A thousand realms, each with a stream."""

import asyncio
import re
from pathlib import Path

from harness import Wamp, eventually
from harness.caps import is_sanitized

REALM = '[[realm]]\nname = "realm{}"\nstream = [{{name = "s", topic = "t", max_age = "1d"}}]\n'
ROUTING_THREADS = 4
STORE_THREADS = 4
OTHER_THREADS = 4  # the main one, spilling, and a sanitizer's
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


async def visit(router, number, *request):
    client = await router.bare("unix", realm=f"realm{number}")
    reply = await client.request(*request)
    client.drop()
    return reply


async def test_realms_share_a_few_threads_and_files_and_do_nothing_when_idle(
    abused, scale, request
):
    count = 150 if is_sanitized() else 1000 * scale
    config = "".join(REALM.format(n) for n in range(count))
    router = await abused(config, threads=ROUTING_THREADS)
    for first in range(0, count, 50):
        stores = (
            visit(router, n, Wamp.PUBLISH, {"acknowledge": True}, "t", [n])
            for n in range(first, first + 50)
        )
        assert {reply[0] for reply in await asyncio.gather(*stores)} == {Wamp.PUBLISHED}
    # Its database has been closed meanwhile.
    reply = await visit(router, 0, Wamp.CALL, {}, "spillway.stream.read", ["s"])
    assert [event["args"] for event in reply[3][0]["events"]] == [[0]]

    assert len(threads(router)) <= ROUTING_THREADS + STORE_THREADS + OTHER_THREADS
    # ThreadSanitizer has a thread that polls, and a bystander keeps two busy.
    allowed = is_sanitized() + 2 * request.config.getoption("--measure")
    await eventually(lambda: threads_that_woke(router), lambda woke: woke <= allowed)
    assert len(list((router.data_dir / "streams").glob("*-wal"))) <= OPEN_DATABASES
