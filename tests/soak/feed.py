"""One busy topic, and subscribers that stall under each policy."""

import asyncio
import contextlib

from harness import Wamp, eventually, soon
from soak.client import joined

PADDING = "x" * 4096
BURST, PERIOD = 10, 0.05


class Subscriber:
    """Checks that each event arrives in its place, or that a gap notice stands there."""

    def __init__(self, client):
        self.client = client
        self.received = self.missed = 0

    def on_event(self, number):
        expected = self.received + self.missed
        assert number == expected, f"session {self.client.id} got {number} for {expected}"
        self.received += 1

    def on_gap(self, notice):
        self.missed += notice["dropped"]


async def subscribe(run, clients, transport, serializer, policy=None):
    extra = {"slow_client": {"policy": policy, "max_events": 50}} if policy else {}
    client = await clients.enter_async_context(
        joined(run.router, transport, serializer, authextra=extra)
    )
    subscriber = Subscriber(client)
    await client.subscribe("spillway.session.on_gap", subscriber.on_gap)
    await client.subscribe("feed", subscriber.on_event)
    return subscriber


async def stall(run, subscriber, outcome):
    """Stops reading until the account's `outcome` grows, catches up, and does so again."""
    client = subscriber.client
    async for _ in run.rounds(4):
        before = (await run.backlog(client))[outcome]
        client.reading.clear()
        await run.backlog(client, lambda account, before=before: account[outcome] > before)
        client.reading.set()
        await run.backlog(client, lambda account: account["queued_events"] == 0)
        run.counts[
            "stalls that spilled" if outcome == "spilled_bytes" else "stalls that dropped"
        ] += 1


async def get_evicted(run):
    policy = {"slow_client": {"policy": "disconnect", "max_events": 50}}
    evictions = await run.admin.inbox("spillway.session.on_evicted")
    async for _ in run.rounds(4):
        async with joined(run.router, authextra=policy) as client:
            await client.subscribe("feed", lambda _: None)
            client.reading.clear()
            eviction = await soon(evictions.get())
            assert eviction["session"] == client.id, f"another session was evicted: {eviction}"
            run.counts["evictions"] += 1


async def publish(run, until):
    async with joined(run.router) as publisher:
        async for burst in run.rounds(PERIOD, until):
            numbers = range(burst * BURST, (burst + 1) * BURST)
            wire = publisher.wire
            await wire.send(
                *([Wamp.PUBLISH, wire.next_request(), {}, "feed", [n, PADDING]] for n in numbers)
            )
            await publisher.publish("feed.sync")
            run.counts["events published"] += BURST


async def settle(run, subscriber):
    """The subscriber's books and the router's agree, to the event."""
    published = run.counts["events published"]
    await eventually(lambda: subscriber.received + subscriber.missed, lambda n: n == published)
    account = await run.backlog(subscriber.client)
    theirs = account["enqueued"], account["sent"], account["dropped"]
    ours = published, subscriber.received, subscriber.missed
    assert theirs == ours, f"the router counts {theirs} events, and the subscriber {ours}"
    assert account["policy"] != "notify" or subscriber.missed == 0, "notify has dropped events"
    run.counts["events received"] += subscriber.received
    run.counts["events covered by gap notices"] += subscriber.missed


async def feed(run):
    async with contextlib.AsyncExitStack() as clients:
        healthy = await subscribe(run, clients, "ws", "json")
        keeping = [await subscribe(run, clients, way, "msgpack") for way in ("unix", "ws")]
        dropping = [
            await subscribe(run, clients, "unix", "cbor", policy)
            for policy in ("drop_oldest", "drop_newest", "conflate")
        ]
        async with asyncio.TaskGroup() as tasks:
            stalls = [tasks.create_task(stall(run, each, "spilled_bytes")) for each in keeping]
            stalls += [tasks.create_task(stall(run, each, "dropped")) for each in dropping]
            stalls.append(tasks.create_task(get_evicted(run)))
            await publish(run, until=lambda: all(task.done() for task in stalls))
        for subscriber in (healthy, *keeping, *dropping):
            await settle(run, subscriber)
