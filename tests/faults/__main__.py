"""Kills, freezes and cuts off a loaded cluster's nodes and nats-servers, and checks the history.

The program under test is $SPILLWAY, or else build/spillway. $NATS_SERVER chooses the server.
"""

import argparse
import asyncio
import contextlib
import logging
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import txaio

from faults.history import History
from faults.resumers import Resumers
from faults.workload import CONFIG, Workload
from harness import eventually
from harness.cluster import NODES, Cluster
from harness.nats import Nats, nats_version
from harness.streams import ask, read_all
from harness.valve import Valve

LONGEST_FAULT = 6.0  # twice the lease
CALM = 2.0  # at the start and the end
HEALING_TIME = 120


class Saboteur:
    """Each fault is a context, and is mended on leaving it."""

    def __init__(self, cluster, nats, valves):
        self._cluster, self._nats, self._valves = cluster, nats, valves
        self.faults = [
            self.kill_node,
            self.freeze_node,
            self.cut_off_node,
            self.stop_node,
            self.kill_nats,
            self.freeze_nats,
            self.cut_off_nats,
        ]

    @contextlib.asynccontextmanager
    async def kill_node(self, index):
        await self._cluster.nodes[index].crash()
        yield
        self._cluster.restart(index)

    @contextlib.asynccontextmanager
    async def stop_node(self, index):
        self._cluster.nodes[index].stop()
        await self._cluster.nodes[index].exited()
        yield
        self._cluster.restart(index)

    @contextlib.asynccontextmanager
    async def kill_nats(self, index):
        self._nats.kill(index)
        yield
        self._nats.start(index)

    def freeze_node(self, index):
        return frozen(self._cluster.nodes[index].process)

    def freeze_nats(self, index):
        return frozen(self._nats.processes[index])

    def cut_off_node(self, index):
        return shut(self._valves[index])

    def cut_off_nats(self, index):
        """From the other servers, while its nodes stay connected to it."""
        return shut(self._nats.routes_of(index))


@contextlib.asynccontextmanager
async def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextlib.asynccontextmanager
async def shut(valves):
    for valve in valves:
        valve.shut()
    yield
    for valve in valves:
        valve.open()


async def patiently(wait):
    """JetStream can take longer to heal than a test's usual wait."""
    deadline = time.monotonic() + HEALING_TIME
    while True:
        try:
            return await wait()
        except Exception:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.2)


async def heal(cluster):
    await asyncio.to_thread(cluster.wait_until_ready)
    return await patiently(cluster.agreed)


async def pass_calm_time(history):
    """A schedule counts as untouched if it was asked for in the first half."""
    start = time.monotonic()
    await asyncio.sleep(CALM)
    history.calm.append((start, start + CALM / 2))


async def strike(cluster, saboteur, history, count, chance):
    faults = []
    for number in range(1, count + 1):
        # Every kind has its turn before any comes again.
        faults = faults or chance.sample(saboteur.faults, len(saboteur.faults))
        fault, index = faults.pop(), chance.randrange(len(NODES))
        seconds = chance.uniform(0.2, LONGEST_FAULT)
        async with fault(index):
            await asyncio.sleep(seconds)
        mended = time.monotonic()
        await heal(cluster)
        history.tally[fault.__name__.replace("_", " ")] += 1
        healing = time.monotonic() - mended
        print(f"{number}: {fault.__name__} {index} for {seconds:.1f} s, healed in {healing:.1f} s")
        await asyncio.sleep(0.3)


async def settle(cluster, workload, history):
    """Waits until all that was promised has been done, and reads the stream."""
    reader = await cluster.nodes[0].join()

    async def is_idle():
        stats = await ask(reader, "queue.stats", "orders", "packers")
        busy = any(client.awaits_answers() for client in workload.clients)
        pending = stats["pending"] + stats["in_flight"] or await ask(reader, "schedule.list")
        queues = [node["queued_bytes"] for node in (await ask(reader, "cluster.status"))["nodes"]]
        return not busy and not pending and not any(queues)

    await patiently(lambda: eventually(is_idle))
    return reader


async def run(directory, count, seed):
    txaio.config.loop = asyncio.get_running_loop()
    history = History()
    async with contextlib.AsyncExitStack() as stack:
        nats = Nats(directory / "nats", valves=True)
        stack.callback(nats.close)
        valves = [[Valve(port) for port in nats.ports] for _ in NODES]
        ports = [[valve.port for valve in own] for own in valves]
        cluster = Cluster(
            directory / "nodes",
            nats,
            CONFIG,
            ports=ports,
            listen=["tcp://127.0.0.1:0", "ws://127.0.0.1:0"],
        )
        stack.push_async_callback(finish, cluster, directory, history)
        await heal(cluster)
        workload = Workload(cluster, history)
        resumers = Resumers(cluster, history, seed)
        await eventually(lambda: history.worked and history.owners)
        await pass_calm_time(history)

        await strike(cluster, Saboteur(cluster, nats, valves), history, count, random.Random(seed))

        workload.producing = False
        await settle(cluster, workload, history)
        workload.producing = True
        await pass_calm_time(history)
        workload.producing = False
        reader = await settle(cluster, workload, history)
        status = await heal(cluster)
        history.stored = await read_all(reader)
        await resumers.stop()
        await workload.stop()
    return history, status


async def finish(cluster, directory, history):
    with (directory / "nodes.log").open("w") as log, contextlib.redirect_stdout(log):
        history.faults_at_exit = await cluster.finish()


def main():
    parser = argparse.ArgumentParser(prog="./run faults", description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=100, help="faults (100)")
    parser.add_argument("seed", nargs="?", type=int, help="of their order (a new one)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the logs and the data")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    logging.disable(logging.WARNING)  # Autobahn warns of every session that leaves
    seed = random.randrange(1_000_000) if arguments.seed is None else arguments.seed
    version = ".".join(map(str, nats_version()))
    print(f"{arguments.count} faults with the seed {seed}, on nats-server {version}")

    with tempfile.TemporaryDirectory(prefix="spillway-") as scratch:
        if arguments.keep:
            arguments.keep.mkdir()
        directory = (arguments.keep or Path(scratch)).resolve()
        history, status = asyncio.run(run(directory, arguments.count, seed))
    violations = [*filter(None, [history.faults_at_exit]), *history.violations()]

    history.tally["events acknowledged"] = len(history.acknowledged)
    history.tally["schedules"] = len(history.scheduled)
    history.tally["queue deliveries"] = history.worked.total()
    for name, number in sorted(history.tally.items()):
        print(f"{number:9,} {name}")
    print(f"every node's checksum is {status['checksum']}")
    print(*violations[:50], f"{len(violations)} violations", sep="\n")
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
