"""What serves the stock clients: a publisher of numbers, and an authenticator that can be held."""

import asyncio
import contextlib
import os

from harness import Wamp, eventually
from harness.resuming import messages

# The backend comes by the Unix socket. A held login must outlast a node's restart.
CONFIG = f"""
[limits]
hello_timeout = "1m"
[[realm]]
name = "realm1"
auth.timeout = "1m"
user = [{{ authid = "backend", role = "trusted", uid = {os.getuid()} }}]
role = [{{ name = "reader", permission = [{{ uri = "numbers", allow = ["subscribe"] }}] }}]
authenticator = [{{ methods = ["ticket", "anonymous"], procedure = "app.authenticate" }}]
"""
BURST, PERIOD = 5, 0.01


class Feed:
    """Publishes 0, 1, 2 and so on, at up to 500 a second."""

    def __init__(self):
        self.publications = []  # the id of each that was acknowledged

    @contextlib.asynccontextmanager
    async def flowing(self, router):
        """Until the block or the router ends."""
        client, done = await router.bare("unix"), asyncio.Event()
        publishing = asyncio.create_task(self._publish(client, done))
        try:
            yield
        finally:
            done.set()
            await publishing

    async def _publish(self, client, done):
        answers = messages(client)
        while not done.is_set():
            first, options = len(self.publications), {"acknowledge": True}
            burst = range(first, first + BURST)
            with contextlib.suppress(ConnectionError):  # the answers say how far it came
                await client.send(
                    *([Wamp.PUBLISH, client.next_request(), options, "numbers", [n]] for n in burst)
                )
            for _ in burst:
                answer = await anext(answers)
                if answer[0] == Wamp.GOODBYE:
                    client.drop()
                    return
                assert answer[0] == Wamp.PUBLISHED, answer
                self.publications.append(answer[2])
            await asyncio.sleep(PERIOD)

    async def advances(self, count=100):
        """Waits for so many more events, and returns the total."""
        goal = len(self.publications) + count
        return await eventually(lambda: len(self.publications), lambda total: total >= goal)


class Authenticator:
    """Admits everybody as a reader."""

    def __init__(self):
        self.waiting = 0
        self._open = asyncio.Event()
        self._open.set()
        self._session = None

    async def move_to(self, router):
        if self._session and self._session.is_attached():
            await self._registration.unregister()
        self._session = await router.join("unix")
        self._registration = await self._session.register(self._authenticate, "app.authenticate")

    def hold(self):
        self._open.clear()

    def release(self):
        self._open.set()

    async def _authenticate(self, realm, authid, details):
        self.waiting += 1
        await self._open.wait()
        self.waiting -= 1
        return "reader"
