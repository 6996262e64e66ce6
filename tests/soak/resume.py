"""Resumable subscribers that keep losing their connection, and others that never come back."""

import asyncio
import contextlib

from harness import Wamp, eventually
from harness.resuming import ON_GAP, Ledger, messages
from soak.client import dialed, joined

PADDING = "x" * 1024
DROPPING = {"slow_client": {"policy": "drop_oldest", "max_events": 20}}


class Resumer:
    """With `exact`, it says which event it handled last, and so must get no repeat."""

    def __init__(self, name, serializer, *, exact=False, extra=None):
        self.name = name
        self.ledger = Ledger()
        self.may_lose = extra is not None
        self.exact = exact
        self._serializer = serializer
        self._extra = {"resume": f"resumable-client-{name}"} | (extra or {})

    @contextlib.asynccontextmanager
    async def connected(self, router):
        """It reads during the block, and then its connection is cut."""
        ledger = self.ledger
        if self.exact and ledger.due:
            self._extra["resume_after"] = ledger.publications[ledger.due - 1]
        async with dialed(router, "ws", self._serializer) as wire, asyncio.TaskGroup() as tasks:
            await wire.handshake()
            await wire.hello(authextra=self._extra)
            ledger.on_join(wire.welcome["authextra"]["resumed"])
            gaps = await wire.subscribe(ON_GAP)
            await wire.subscribe("ticks")
            reader = tasks.create_task(self._read(wire, gaps))
            yield wire, reader
            reader.cancel()

    async def _read(self, wire, gaps):
        async for message in messages(wire):
            match message:
                case [Wamp.EVENT, subscription, _, _, [notice]] if subscription == gaps:
                    self.ledger.on_gap(notice)
                case [Wamp.EVENT, _, publication, _, [number, _]]:
                    self.ledger.on_event(number, publication)
                case _:
                    assert message[2] == "wamp.close.goodbye_and_out", f"{self.name} got {message}"
                    return
            assert not self.ledger.faults, f"{self.name}: {self.ledger.faults}"
        raise AssertionError(f"the router closed the connection of {self.name}")


async def come_and_go(run, resumer):
    async for number in run.rounds(0, at_least=2):
        async with resumer.connected(run.router):
            await asyncio.sleep((0.3, 0.05, 1.3)[number % 3])  # the longest outlasts a checkpoint
        await asyncio.sleep(0.4)


async def publish(run, until):
    async with joined(run.router) as publisher:
        async for number in run.rounds(0.01, until):
            await publisher.publish("ticks", number, PADDING)
    return number + 1


async def settle(run, resumer, published):
    """It catches up, and leaves for good."""
    ledger, name = resumer.ledger, resumer.name
    async with resumer.connected(run.router) as (wire, reader):
        await eventually(lambda: ledger.due, lambda due: due == published)
        await wire.send([Wamp.GOODBYE, {}, "wamp.close.close_realm"])
        await reader
    assert all(ledger.joins[1:]), f"the state of {name} was lost"
    assert resumer.may_lose or not ledger.notices, f"{name} was told {ledger.notices}"
    assert not (resumer.exact and ledger.repeats), f"{name} got {ledger.repeats} repeats"
    run.counts["resumes"] += len(ledger.joins) - 1
    run.counts["events repeated on resuming"] += ledger.repeats
    run.counts["events dropped while parked"] += published - len(ledger.publications)


async def abandon(run):
    """Each parks a backlog under a new ID, in the realm whose window is short."""
    async with joined(run.router, realm="brief") as admin:
        async for number in run.rounds(0.2):
            extra = {"resume": f"abandoned-client-{number}"}
            async with joined(run.router, "ws", realm="brief", authextra=extra) as client:
                await client.subscribe(f"left.{number}", lambda _: None)
            await admin.publish(f"left.{number}", PADDING)
            run.counts["parked sessions abandoned"] += 1
        await eventually(lambda: admin.call("spillway.session.parked"), lambda left: not left)
        subscriptions = await admin.call("wamp.subscription.list")
        assert not any(subscriptions.values()), "subscriptions have outlived their window"


async def resume(run):
    resumers = [
        Resumer("plain", "json"),
        Resumer("exact", "msgpack", exact=True),
        Resumer("dropping", "cbor", extra=DROPPING),
    ]
    for resumer in resumers:
        async with resumer.connected(run.router):
            pass  # its subscription now stands, from the first event on
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(abandon(run))
        visits = [tasks.create_task(come_and_go(run, resumer)) for resumer in resumers]
        published = await publish(run, until=lambda: all(task.done() for task in visits))
    for resumer in resumers:
        await settle(run, resumer, published)
