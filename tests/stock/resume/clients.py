"""Four stock clients that subscribe to "numbers", with nothing for resuming but their URL."""

import asyncio
import contextlib
import json
from asyncio.subprocess import PIPE
from pathlib import Path

from autobahn.asyncio.component import Component
from autobahn.wamp.types import SubscribeOptions

from harness import eventually, soon
from harness.resuming import ON_GAP, Ledger

NAMES = ("python", "node", "wampy", "chromium")


class StockClients:
    def __init__(self):
        self.ledgers = {name: Ledger() for name in NAMES}
        self.page_totals = None
        self._subscribed = set()
        self._never = asyncio.Event()

    @contextlib.asynccontextmanager
    async def running(self, address):
        script = Path(__file__).with_suffix(".js")
        node = await asyncio.create_subprocess_exec(
            "node", script, address, stdin=PIPE, stdout=PIPE
        )
        reading = asyncio.create_task(self._read(node.stdout))
        component = self._component(address)
        component.start(asyncio.get_running_loop())
        try:
            await eventually(lambda: self._subscribed, lambda names: names == set(NAMES))
            yield self
        finally:
            component.stop()
            node.stdin.close()
            await soon(node.wait())
            await reading

    def _component(self, address):
        ledger = self.ledgers["python"]

        def on_number(number, details):
            ledger.on_event(number, details.publication)

        async def main(_, session):
            await session.subscribe(lambda notice: self._on_gap("python", notice), ON_GAP)
            await session.subscribe(on_number, "numbers", SubscribeOptions(details_arg="details"))
            self._subscribed.add("python")
            await self._never.wait()  # or the component would leave

        component = Component(
            main=main,
            transports=f"ws://{address}/ws?resume=desk",
            realm="realm1",
            authentication={"ticket": {"authid": "python", "ticket": "open sesame"}},
        )
        component.on_join(
            lambda _, details: ledger.on_join((details.authextra or {}).get("resumed"))
        )
        return component

    def _on_gap(self, name, notice):
        """A node that is 250 ms late for the first SUBSCRIBE rightly causes a notice.

        Nothing has been published by then, so it is left out, and excuses no missing event.
        """
        ledger = self.ledgers[name]
        if (notice["reason"], ledger.due, len(ledger.joins)) != ("cluster", 0, 1):
            ledger.on_gap(notice)

    async def _read(self, lines):
        async for line in lines:
            match json.loads(line):
                case [name, "event", number, publication]:
                    self.ledgers[name].on_event(number, publication)
                case [name, "joined", resumed]:
                    self.ledgers[name].on_join(resumed)
                case [name, "gap", notice]:
                    self._on_gap(name, notice)
                case [name, "subscribed"]:
                    self._subscribed.add(name)
                case [_, "totals", text]:
                    self.page_totals = text

    async def _all_reach(self, measure, least):
        await eventually(
            lambda: {name: measure(ledger) for name, ledger in self.ledgers.items()},
            lambda measures: min(measures.values()) >= least,
        )

    async def have_received(self, count):
        await self._all_reach(lambda ledger: ledger.due, count)

    async def have_joined(self, times):
        await self._all_reach(lambda ledger: len(ledger.joins), times)

    async def assert_nothing_missed(self, publications, returns):
        """`publications` has the id of each number."""
        await self.have_received(len(publications))
        for name, ledger in self.ledgers.items():
            assert (name, ledger.faults, ledger.notices) == (name, [], [])
            assert (name, ledger.joins) == (name, [False] + [True] * returns)
            shown = [None] * len(publications) if name == "wampy" else publications
            assert ledger.publications == dict(enumerate(shown)), name
        repeats = self.ledgers["chromium"].repeats
        assert self.page_totals == f"{len(publications)} received, 0 missing, {repeats} repeated"
