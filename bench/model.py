"""What a benchmark is: a way to measure, the figures to show, and the targets that they meet."""

import json
import operator
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bench import servers

Figures = dict[str, float]


@dataclass(frozen=True)
class Subject:
    """One column of the results: a server, and how it is spoken to."""

    spillway: Path | None  # None: nats-server
    transport: str
    serializer: str
    programs: Path  # where the load generators were built
    nats_server: Path | None = None  # by default, the one that is installed

    @property
    def label(self) -> str:
        if self.spillway:
            return f"Spillway, {self.serializer}"
        return f"nats-server {servers.version_of(self.nats_server or servers.find_nats_server())}"

    def start(
        self, config: str = "", core: int | None = servers.SERVER_CORE, nats_config: str = ""
    ) -> AbstractContextManager[servers.Server]:
        """`config` is Spillway's TOML."""
        if self.spillway is None:
            return servers.nats(
                self.nats_server or servers.find_nats_server(), self.transport, nats_config
            )
        return servers.spillway(self.spillway, self.transport, config, core)

    def drive(self, server: servers.Server, program: str, arguments: str) -> Figures:
        """Runs a load generator that prints its figures as JSON, on a core of its own."""
        return self.run(
            program, server.url, arguments, "--pid", str(server.pid), core=servers.LOAD_CORE
        )

    def run(
        self, program: str, url: str, arguments: str, *last: str, core: int | None = None
    ) -> Figures:
        """The same for any address, and on every core unless one is given."""
        command = servers.on_core(core, self.programs / program, url, *arguments.split())
        command += ["--serializer", self.serializer, *last]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise servers.BenchError(f"{self.label}: {result.stderr.strip()}")
        figures: Figures = json.loads(result.stdout)
        return figures


@dataclass(frozen=True)
class Target:
    figure: str
    relation: Literal["exactly", "at least", "at most", "under"]
    bound: float
    times_nats: bool = False  # the bound is on the ratio to nats-server's figure

    def is_met_by(self, value: float) -> bool:
        holds = {
            "exactly": operator.eq,
            "at least": operator.ge,
            "at most": operator.le,
            "under": operator.lt,
        }[self.relation]
        return bool(holds(value, self.bound))


@dataclass(frozen=True)
class Benchmark:
    name: str
    measure: Callable[[Subject], Figures]  # one run, on a server that it starts afresh
    figures: tuple[str, ...]
    targets: tuple[Target, ...] = ()
    on_nats: bool = True  # whether nats-server can do the same work
    rounds: int = 1  # for each run that is asked for: a noisy figure needs many short ones
