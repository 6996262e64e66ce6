"""The router outlives a shortage of descriptors or disk, and says whom it cost."""

import asyncio

import pytest

from harness import Refused, eventually


async def test_running_out_of_descriptors_is_survived(start_router):
    router = start_router(rlimits={"nofile": 64})
    bystander = await router.join()

    crowd = [await router.dial("tcp") for _ in range(80)]
    await router.logged("(?i)too many open files")
    await router.assert_serving(bystander)

    for client in crowd:
        client.drop()

    async def can_join():
        try:
            return await router.bare("tcp")
        except (Refused, EOFError, ConnectionError):
            return None

    await (await eventually(can_join)).sync()


@pytest.mark.parametrize(
    ("disk", "rlimits", "reason"),
    [
        ("1MiB", None, "disk_budget"),
        ("0B", None, "memory"),
        ("1GiB", {"fsize": 100_000}, "disk_error"),
    ],
)
async def test_running_out_of_disk_evicts_only_the_stalled(start_router, disk, rlimits, reason):
    router = start_router(f'[overflow]\nmemory = "512KiB"\ndisk = "{disk}"', rlimits=rlimits)
    admin, slow = await router.join(), await router.bare("unix", "msgpack")
    evictions = await admin.watch("spillway.session.on_evicted")
    await slow.subscribe("news")

    flooding = asyncio.create_task(router.flood("news", 2000))
    eviction = await evictions.value()
    ending = await slow.ending()
    await flooding

    assert (eviction["session"], eviction["reason"]) == (slow.id, reason)
    details, goodbye_reason = ending.farewell
    assert goodbye_reason == "spillway.close.slow_client"
    assert details["dropped"] == eviction["dropped"] > 0
    received = [event[4][0] for event in ending.messages[:-1]]
    assert received == list(range(len(received)))
    await eventually(router.spill_files, lambda files: not files)
    await router.assert_serving(admin)
