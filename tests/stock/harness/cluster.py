"""Three routers that are one cluster, with the face of a single Router."""

import asyncio
import itertools
import json
import re
import secrets
from pathlib import Path

from harness.router import Router
from harness.waiting import eventually

NODES = "abc"


def cluster_table(ports, node, **keys):
    """To go at the end of a configuration."""
    keys = {"nats": [f"nats://127.0.0.1:{port}" for port in ports], "node": node} | keys
    return "\n[cluster]\n" + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in keys.items()
    )


class Cluster:
    """Each new client goes to the next node. Node i prefers nats-server i.

    `ports` gives each node's way to the servers, where that is not the direct one. `ws_ports`
    gives the port on which each node listens, in all of its runs.
    """

    def __init__(
        self, directory, nats, config="", *, ports=None, ws_ports=(0, 0, 0), lease="3s", **options
    ):
        self._ws_ports = ws_ports
        self._directory = directory
        self._options = options
        self._runs = itertools.count()
        self.name = secrets.token_hex(6)
        self._configs = []
        for index, node in enumerate(NODES):
            own = ports[index] if ports else nats.ports
            own = own[index:] + own[:index]
            self._configs.append(config + cluster_table(own, node, name=self.name, lease=lease))
        self.ended = []
        self.nodes = [self._start(index) for index in range(len(NODES))]
        self._turn = itertools.cycle(range(len(NODES)))

    def _start(self, index):
        directory = Path(f"{self._directory}-{NODES[index]}{next(self._runs)}")
        return Router(directory, self._configs[index], port=self._ws_ports[index], **self._options)

    def restart(self, index):
        """The node must have exited. Its successor may not be ready yet."""
        self.ended.append(self.nodes[index])
        self.nodes[index] = self._start(index)

    def wait_until_ready(self):
        for node in self.nodes:
            node.wait_until_ready()

    async def agreed(self, transport="ws"):
        """Waits until all nodes see each other, and hold the same state. Returns a status."""
        sessions = [await node.join(transport) for node in self.nodes]

        async def statuses():
            return [await session.call("spillway.cluster.status") for session in sessions]

        def agree(seen):
            states = [node["state"] for status in seen for node in status["nodes"]]
            views = {(status["checksum"], status["leader"]) for status in seen}
            return states == ["up"] * len(NODES) ** 2 and len(views) == 1 and seen[0]["leader"]

        status = (await eventually(statuses, agree))[0]
        for session in sessions:
            await session.leave()
        return status

    async def finish(self):
        faults = await asyncio.gather(*(node.finish() for node in self.ended + self.nodes))
        return next(filter(None, faults), None)

    # As a Router

    def _next(self):
        return self.nodes[next(self._turn)]

    @property
    def urls(self):
        return self._next().urls

    @property
    def data_dir(self):
        return self.nodes[0].data_dir

    @property
    def log(self):
        return "".join(node.log for node in self.nodes)

    async def logged(self, pattern):
        return await eventually(lambda: re.search(pattern, self.log))

    def spill_files(self):
        return [file for node in self.nodes for file in node.spill_files()]

    def stop(self):
        for node in self.nodes:
            node.stop()

    def adopt(self, client):
        self.nodes[0].adopt(client)

    async def join(self, *arguments, **keywords):
        return await self._next().join(*arguments, **keywords)

    async def dial(self, *arguments, **keywords):
        return await self._next().dial(*arguments, **keywords)

    async def bare(self, *arguments, **keywords):
        return await self._next().bare(*arguments, **keywords)

    async def flood(self, *arguments, **keywords):
        return await self._next().flood(*arguments, **keywords)

    assert_serving = Router.assert_serving
