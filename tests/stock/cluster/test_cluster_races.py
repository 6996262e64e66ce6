"""A client on each of three real nodes wants the same thing at the same moment."""

import asyncio

from autobahn.wamp.exception import ApplicationError

from harness import fails_with, soon
from harness.streams import ORDERS, ask

RACES = 1000


async def errors_of(attempts):
    outcomes = await asyncio.gather(*attempts, return_exceptions=True)
    return [outcome.error for outcome in outcomes if isinstance(outcome, ApplicationError)]


async def test_one_append_wins_each_race_and_a_read_never_goes_back(start_cluster):
    sessions = [await node.join() for node in start_cluster(ORDERS).nodes]
    for last in range(RACES):
        errors = await errors_of(
            ask(session, "stream.append", "shop.order.new", expected_sequence=last)
            for session in sessions
        )
        assert errors == ["spillway.error.conflict"] * 2
        if last % 25 == 0:
            place = {"after": last, "min_sequence": last + 1, "wait_ms": 20_000}
            for session in sessions:
                page = await ask(session, "stream.read", "orders", **place)
                assert [event["sequence"] for event in page["events"]] == [last + 1]
    with fails_with("spillway.error.behind"):
        await ask(sessions[0], "stream.read", "orders", min_sequence=RACES + 1)


async def test_one_provider_wins_each_race_for_a_lease(start_cluster):
    config = '[[realm]]\nlisten.offer_timeout = "1h"\n'
    sessions = [await node.join() for node in start_cluster(config).nodes]
    epochs = {f"lease.{n}": asyncio.Queue() for n in range(RACES)}
    for session in sessions:

        async def accept(offer, session=session):
            epochs[offer["topic"]].put_nowait(await ask(session, "listen.accept", offer["offer"]))

        await session.subscribe(accept, "spillway.listen.on_offer")

    async def race(topic):
        terms = {"match": "exact", "standing": True}
        await asyncio.gather(*(ask(each, "listen.start", topic, **terms) for each in sessions))
        await soon(epochs[topic].get())
        errors = await errors_of(each.announce(topic) for each in sessions)
        assert errors == ["spillway.error.not_owner"] * 2

    topics = list(epochs)
    for first in range(0, RACES, 50):
        await asyncio.gather(*map(race, topics[first : first + 50]))
    assert all(further.empty() for further in epochs.values())
