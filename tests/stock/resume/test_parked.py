"""What an operator sees of parked sessions, and what a client is told once its state is gone."""

import pytest

from harness import eventually
from harness.http import metrics_reach, scrape
from resume.wire import arrive, confirm, park, parked, resumed, subscribe, values

pytestmark = pytest.mark.one_process

KEYS = {"authid", "authrole", "parked_ms", "queued_events", "queued_bytes", "dropped"}


async def assert_told(router, reason):
    client = await arrive(router)
    assert resumed(client) is False
    await client.subscribe("spillway.session.on_gap")
    (notice,) = await values(client, 1)
    assert (notice["reason"], notice["subscription"], notice["topic"]) == (reason, None, None)
    return notice


async def test_parked_sessions_are_listed_largest_first(router):
    admin = await router.join()
    for letter in "ab":
        await park(router, admin, f"resume={letter * 16}")
        await admin.announce("news", "x" * 1000)
    listed = await parked(admin, 2)
    assert [set(each) for each in listed] == [KEYS] * 2
    assert [(each["queued_events"], each["dropped"]) for each in listed] == [(2, 0), (1, 0)]
    assert listed[0]["queued_bytes"] > 2000 > listed[1]["queued_bytes"] > 1000
    (largest,) = await admin.call("spillway.session.parked", limit=1)
    assert largest["queued_events"] == 2
    assert await admin.call("spillway.session.parked", authid="nobody") == []


async def test_the_metrics_follow_a_session_that_parks_and_resumes(router):
    admin = await router.join()
    await park(router, admin)
    await admin.announce("news", "x" * 1000)
    await metrics_reach(router, {"parked_sessions": 1, "resumes_total{outcome=new}": 1})
    # A queued event can spill, so it counts only once it is sent and unconfirmed.
    await eventually(lambda: scrape(router), lambda found: 0 < found["resume_bytes"] < 1000)

    client = await arrive(router)
    await subscribe(client)
    await values(client, 1)
    await eventually(lambda: scrape(router), lambda found: found["resume_bytes"] > 1000)
    await confirm(client)
    outcomes = {"new": 1, "resumed": 1, "lost": 0}
    wanted = {f"resumes_total{{outcome={name}}}": count for name, count in outcomes.items()}
    await metrics_reach(router, wanted | {"parked_sessions": 0, "resume_bytes": 0})


async def test_a_state_that_expires_is_counted_and_its_owner_told(start_router):
    router = start_router('[[realm]]\nname = "realm1"\nresume.window = "50ms"')
    client = await arrive(router)
    await subscribe(client)
    client.drop()
    await metrics_reach(router, {"parked_expired_total{reason=window}": 1, "parked_sessions": 0})
    await assert_told(router, "expired")
    await metrics_reach(router, {"resumes_total{outcome=lost}": 1})


async def test_a_client_is_told_of_a_crash(start_router):
    router = start_router()
    await park(router, await router.join())
    await router.crash()
    notice = await assert_told(start_router(data_dir=router.data_dir), "restart")
    assert notice["dropped"] is None


async def test_another_node_lists_a_parked_session_and_tells_of_its_nodes_death(start_cluster):
    cluster = start_cluster(lease="3s")
    await cluster.agreed()
    home, other, _ = cluster.nodes
    admin = await other.join()
    await park(home, admin)
    await admin.announce("news", 1)
    await eventually(lambda: parked(admin), lambda found: found[0]["queued_events"] == 1)

    await home.crash()
    assert (await assert_told(other, "restart"))["dropped"] is None
