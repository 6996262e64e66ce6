"""What the console needs to keep its place, and to find a topic or a parked session."""

from harness import eventually
from harness.http import fetch


async def test_other_addresses_of_the_console_lead_to_it_with_their_query(router):
    for path in ("/console/", "/console/index.html"):
        response = await fetch(router, f"{path}?realm=a%0D%0Ab")
        assert (response.status, response.headers["Location"]) == (308, "../console?realm=a%0D%0Ab")


async def test_a_topic_that_is_asked_for_by_its_whole_name_comes_first(router):
    first, second = await router.join(), await router.join()
    await first.watch("px.1.a", "px.10", "px.1")
    await second.watch("px.10")
    found = await first.call("spillway.topic.list", contains="px.1", limit=2)
    assert [each["topic"] for each in found["topics"]] == ["px.1", "px.10"]


async def test_a_parked_session_is_found_by_part_of_its_authid(router):
    clients = [await router.join(authextra={"resume": letter * 16}) for letter in "ab"]
    for client in clients:
        client.drop()
    admin = await router.join()
    await eventually(lambda: admin.call("spillway.session.parked"), lambda found: len(found) == 2)
    for authid in (client.details.authid for client in clients):
        found = await admin.call("spillway.session.parked", contains=authid[1:], limit=1)
        assert [each["authid"] for each in found] == [authid]
    ended = await eventually(
        lambda: admin.call("spillway.session.history"),
        lambda found: [each["parked"] for each in found] == [True, True],
    )
    assert {each["session"] for each in ended} == {client.id for client in clients}
