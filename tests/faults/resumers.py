"""Resumable subscribers, which keep cutting their connection and come back to any node."""

import asyncio
import contextlib
import random
import time

from faults.history import Resumer
from harness import Bare, Refused, Wamp, eventually
from harness.bare import ROLES
from harness.resuming import ON_GAP, messages

COUNT = 3
# So that some connections end before the first checkpoint, and some in the middle of their login.
LONGEST_STAY = 2.5


class Resumers:
    def __init__(self, cluster, history, seed):
        self._cluster = cluster
        self._history = history
        self._roaming = True
        history.resumers = [Resumer() for _ in range(COUNT)]
        self._tasks = [
            asyncio.create_task(self._roam(f"resumable-client-{index}", record, seed))
            for index, record in enumerate(history.resumers)
        ]

    async def stop(self):
        """First lets them catch up. One that cannot is reported by the history."""
        self._roaming = False
        with contextlib.suppress(AssertionError):
            await eventually(self._history.resumers_have_caught_up)
        for task in self._tasks:
            task.cancel()
        for outcome in await asyncio.gather(*self._tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def _roam(self, name, record, seed):
        chance = random.Random(f"{seed} {name}")
        with contextlib.ExitStack() as half_open:
            while True:
                if url := chance.choice(self._cluster.nodes).urls.get("ws"):
                    bare = Bare(f"{url}?resume={name}", "msgpack")
                    stay = chance.uniform(0, LONGEST_STAY) if self._roaming else None
                    with contextlib.suppress(EOFError, OSError):  # which includes TimeoutError
                        async with asyncio.timeout(stay):
                            await self._visit(bare, record)
                    half_open.close()
                    # Every other one stays open and unread, for the next connection to replace.
                    half_open.callback(bare.drop)
                    if chance.random() < 0.5:
                        half_open.close()
                await asyncio.sleep(chance.uniform(0, 0.3))

    async def _visit(self, bare, record):
        await bare.connect()
        try:
            await bare.handshake()
        except Refused:  # the node is stopping
            return
        await bare.send([Wamp.HELLO, "realm1", ROLES])
        topics = {}
        async for message in messages(bare):
            match message:
                case [Wamp.WELCOME, _, details]:
                    record.on_join(details["authextra"]["resumed"])
                    await bare.send(
                        [Wamp.SUBSCRIBE, 1, {}, ON_GAP],
                        [Wamp.SUBSCRIBE, 2, {"match": "prefix"}, "live."],
                    )
                case [Wamp.SUBSCRIBED, 1, subscription]:
                    topics[subscription] = ON_GAP
                case [Wamp.SUBSCRIBED, 2, subscription]:
                    topics[subscription] = "live."
                    record.since = min(record.since, time.monotonic())
                case [Wamp.EVENT, subscription, publication, _, args]:
                    if topics[subscription] == ON_GAP:
                        record.on_gap(args[0], time.monotonic())
                    else:
                        record.on_event(tuple(args), publication)
                case _:  # it was replaced or refused
                    return
