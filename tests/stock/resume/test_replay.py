"""What a client is sent when it comes back, on each transport and from each place."""

import pytest

from harness import Wamp, eventually
from harness.certificates import Authority
from harness.dialing import join_at, trusting
from harness.http import scrape
from harness.resuming import messages
from resume.wire import ID, arrive, confirm, park, parked, resumed, subscribe, values

pytestmark = pytest.mark.one_process

BUDGET = 256 << 10
SMALL_BUDGET = f'[overflow]\nmemory = "{BUDGET}B"\n'
RESUMABLE = {"authextra": {"resume": ID}}


@pytest.mark.parametrize("url", ["ws://127.0.0.1:0", "tcp://127.0.0.1:0"])
async def test_replay_begins_after_the_last_answered_checkpoint(start_router, url):
    transport = url.partition(":")[0]
    keys = "ping_raw_sockets = true" if transport == "tcp" else ""
    router = start_router(f'[[listener]]\nurl = "{url}"\n{keys}')
    admin, client = await router.join("unix"), await router.bare(transport, **RESUMABLE)
    await subscribe(client)
    await admin.announce("news", "confirmed")
    assert await values(client, 1) == ["confirmed"]
    await confirm(client)
    await admin.announce("news", "read")
    assert await values(client, 1, confirm=False) == ["read"]
    client.drop()
    await parked(admin)
    await admin.announce("news", "parked")

    client = await router.bare(transport, **RESUMABLE)
    await subscribe(client)
    assert await values(client, 2) == ["read", "parked"]


@pytest.mark.parametrize("transport", ["tcp", "unix"])
async def test_a_raw_socket_resumes_without_pings(router, transport):
    admin, client = await router.join(), await router.bare(transport, **RESUMABLE)
    await subscribe(client)
    await router.flood("news", 100)  # past 256 KiB, which would call for a checkpoint
    assert [(await client.receive())[4][0] for _ in range(100)] == list(range(100))
    await client.sync()  # like receive, it fails on a PING
    client.drop()
    await parked(admin)
    await admin.announce("news", 100)

    client = await router.bare(transport, **RESUMABLE)
    assert resumed(client) is True
    await subscribe(client)
    replayed = [(await client.receive())[4][0]]
    while replayed[-1] != 100:
        replayed.append((await client.receive())[4][0])
    assert replayed == list(range(replayed[0], 101))


async def test_events_that_tls_took_but_the_client_never_read_come_again(start_router, scratch):
    authority, url = Authority(scratch), "wss://127.0.0.1:0"
    listener = f'[[listener]]\nurl = "{url}"\n{authority.issue("router").toml}'
    router = start_router(listener, listen=[url, f"unix://{scratch}/socket"])

    def join():
        return join_at(router, "wss", tls=trusting(authority), query=f"/?resume={ID}")

    admin, session = await router.join("unix"), await join()
    await session.watch("news")
    session.stall()
    await router.flood("news", 10)
    session.drop()
    await parked(admin)
    await admin.announce("news", 10)
    assert await (await (await join()).watch("news")).values(11) == list(range(11))


async def test_a_client_resumes_on_either_of_two_threads(start_router):
    router = start_router("spread_after = 0\n", threads=2)
    admin = await router.join()
    await park(router, admin)
    for number in range(6):
        if number % 2:
            await router.bare()  # takes a thread's turn
        await admin.announce("news", number)
        client = await arrive(router)
        await subscribe(client)
        assert await values(client, number + 1, confirm=False) == list(range(number + 1))
        client.drop()
        await parked(admin)


@pytest.mark.parametrize("restart", [False, True], ids=["at once", "after a restart"])
async def test_a_backlog_that_spilled_is_replayed_whole(start_router, restart):
    router = start_router(SMALL_BUDGET)
    await park(router, await router.join())
    await router.flood("news", 1000)
    await eventually(router.spill_files)
    if restart:
        assert await router.finish() is None
        router = start_router(SMALL_BUDGET, data_dir=router.data_dir)

    client = await arrive(router)
    assert resumed(client) is True
    await subscribe(client)
    await (await router.join()).announce("news", 1000)
    assert await values(client, 1001) == list(range(1001))


async def test_a_client_that_answers_no_ping_stays_within_the_budget_and_loses_nothing(
    start_router,
):
    router = start_router(SMALL_BUDGET)
    client = await arrive(router)
    await subscribe(client)
    await router.flood("news", 1000)  # 16 times the budget

    # It reads all that it is sent. The router must hold that too, and so has to stop sending.
    await client.send([Wamp.PUBLISH, client.next_request(), {"acknowledge": True}, "harness.sync"])
    unconfirmed = 0
    async for message in messages(client, confirm=False):
        if message[0] == Wamp.PUBLISHED:
            break
        unconfirmed += 4096
    assert 0 < unconfirmed <= (await scrape(router))["resume_bytes"] <= BUDGET
    await eventually(
        lambda: scrape(router), lambda found: found["overflow_used_bytes{medium=memory}"] <= BUDGET
    )

    client = await arrive(router)
    await subscribe(client)
    assert await values(client, 1000) == list(range(1000))
