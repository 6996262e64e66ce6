"""Past the disk budget, the subscriber that filled it goes."""

import pytest

from harness.bare import Wamp
from harness.caps import MIB, is_sanitized
from harness.waiting import eventually

LARGE, SMALL = 32 << 10, 1 << 10


async def stalled(router, topic):
    client = await router.bare("unix", "msgpack")
    await client.subscribe(topic)
    return client


@pytest.mark.parametrize("spread_after", [1, 100])
async def test_the_subscriber_that_fills_the_disk_goes(abused, scale, spread_after):
    disk = (8 if is_sanitized() else 32) * MIB * scale
    router = await abused(
        f'spread_after = {spread_after}\n[overflow]\nmemory = "64KiB"\ndisk = "{disk}B"',
        192 * MIB,
    )
    evictions = await router.neighbour.watch("spillway.session.on_evicted")
    small, large = await stalled(router, "small"), await stalled(router, "large")
    publisher = await router.bare("unix", "msgpack")

    async def publish(topic, serial, size):
        await publisher.send(
            [Wamp.PUBLISH, publisher.next_request(), {}, topic, [serial, "x" * size]]
        )

    # The small backlog is the first on disk, and then has a part of every file.
    first, total = 1000, 1000 + disk // LARGE * 5 // 4
    for serial in range(first):
        await publish("small", serial, SMALL)
    await eventually(router.spill_files)
    for serial in range(first, total):
        await publish("large", serial, LARGE)
        await publish("small", serial, SMALL)
    await publisher.sync()

    eviction = await evictions.value()
    assert (eviction["session"], eviction["reason"]) == (large.id, "disk_budget")
    await eventually(lambda: size_of(router.spill_files()), lambda size: size < disk // 3)
    for serial in range(total):
        assert (await small.expect(Wamp.EVENT))[4][0] == serial
    await eventually(router.spill_files, lambda files: not files)


def size_of(files):
    try:
        return sum(file.stat().st_size for file in files)
    except FileNotFoundError:
        return float("inf")
