"""A resumable bare client, step by step."""

from harness import Bare, Wamp, eventually
from harness.bare import Kind
from harness.resuming import ON_GAP, messages

ID = "a-secret-of-the-client"


async def dial(router, query=f"resume={ID}"):
    """A WebSocket that has sent no HELLO yet."""
    client = Bare(f"{router.urls['ws']}?{query}")
    router.adopt(client)
    await client.connect()
    await client.handshake()
    return client


async def arrive(router, query=f"resume={ID}", **hello):
    client = await dial(router, query)
    await client.hello(**hello)
    return client


def resumed(client):
    """None if the session is not resumable."""
    return client.welcome.get("authextra", {}).get("resumed")


async def subscribe(client):
    """To gap notices and to "news". Nothing is replayed until both have been asked for."""
    await client.subscribe(ON_GAP)
    await client.subscribe("news")


async def values(client, count, confirm=True):
    """The first argument of each of the next events."""
    found = []
    async for message in messages(client, confirm):
        assert message[0] == Wamp.EVENT, message
        found.append(message[4][0])
        if len(found) == count:
            return found
    raise AssertionError(f"the connection ended after {len(found)} events")


async def confirm(client):
    """Answers the checkpoint that must come next, and waits until the router has the answer."""
    kind, payload = await client.read_frame()
    assert (kind, len(payload)) == (Kind.PING, 8)
    await client.write(client.frame(payload, Kind.PONG))
    await client.sync()


async def parked(admin, count=1):
    return await eventually(
        lambda: admin.call("spillway.session.parked"), lambda found: len(found) == count
    )


async def park(router, admin, query=f"resume={ID}", **hello):
    """A client subscribes, and loses its connection."""
    before = len(await admin.call("spillway.session.parked"))
    client = await arrive(router, query, **hello)
    await subscribe(client)
    client.drop()
    await parked(admin, before + 1)
