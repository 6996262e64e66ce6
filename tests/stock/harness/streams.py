"""What the tests of streams, queues and schedules share."""

from harness.waiting import soon

ON_EVENT = "spillway.stream.on_event"
ON_MESSAGE = "spillway.queue.on_message"
ON_GAP = "spillway.session.on_gap"
ORDERS = """
[[realm]]
name = "realm1"
[[realm.stream]]
name = "orders"
topic = "shop.order."
match = "prefix"
"""


async def ask(session, procedure, /, *args, **kwargs):
    """Calls a procedure under `spillway.`."""
    return await soon(session.call(f"spillway.{procedure}", *args, **kwargs))


async def read_all(session, after=0):
    events = []
    while page := (await ask(session, "stream.read", "orders", after=after))["events"]:
        events += page
        after = page[-1]["sequence"]
    return events


async def worker(router, queue="packers", **options):
    """A session that has joined the queue, and its deliveries."""
    session = await router.join()
    deliveries = await session.watch(ON_MESSAGE)
    await ask(session, "queue.join", "orders", queue, **options)
    return session, deliveries
