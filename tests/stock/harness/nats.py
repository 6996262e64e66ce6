"""Real nats-servers with JetStream, on loopback."""

import contextlib
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import time

from harness.valve import Valve
from harness.waiting import PATIENCE

# Debian puts it in /usr/sbin, which is not on an ordinary user's PATH.
NATS_SERVER = shutil.which("nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


def free_port(count=1):
    """The first of so many, below those that the kernel gives out, so that they stay free."""
    while True:
        first = random.SystemRandom().randrange(20_000, 32_000)
        with contextlib.suppress(OSError):
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
            return first


class Nats:
    """With `valves`, each route between two servers goes through one, so that it can be cut."""

    def __init__(self, directory, count=3, *, config="", jetstream=True, valves=False):
        directory.mkdir()
        self._directory = directory
        self.ports = [free_port() for _ in range(count)]
        self.processes = [None] * count
        route_ports = [free_port() for _ in range(count)]
        pairs = list(itertools.permutations(range(count), 2))
        self._valves = {pair: Valve(route_ports[pair[1]]) for pair in pairs if valves}
        # What a server advertises would be a way round the valves, so that leads nowhere.
        self._dead_end = socket.socket()
        self._dead_end.bind(("127.0.0.1", 0))
        advertise = f'advertise: "127.0.0.1:{self._dead_end.getsockname()[1]}"' if valves else ""

        for index in range(count):
            lines = [f"server_name: n{index}", f'listen: "127.0.0.1:{self.ports[index]}"', config]
            if jetstream:
                lines.append(f'jetstream {{ store_dir: "{directory}/data{index}" }}')
            if count > 1:
                others = [pair for pair in pairs if pair[0] == index]
                ports = [self._valves[p].port if valves else route_ports[p[1]] for p in others]
                routes = json.dumps([f"nats://127.0.0.1:{port}" for port in ports])
                listen = f'listen: "127.0.0.1:{route_ports[index]}"'
                lines += ["cluster {", "name: test", listen, f"routes: {routes}", advertise, "}"]
            (directory / f"{index}.conf").write_text("\n".join(lines) + "\n")
            self.start(index)

    def start(self, index):
        with (self._directory / f"{index}.log").open("a") as log:
            # setpriv ends it with the test's own process, however that ends.
            self.processes[index] = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", NATS_SERVER, "--config", f"{index}.conf"],
                cwd=self._directory,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + PATIENCE
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.ports[index])) == 0:
                    return
            assert self.processes[index].poll() is None, self.log(index)
            assert time.monotonic() < deadline, self.log(index)
            time.sleep(0.01)

    def kill(self, index):
        self.processes[index].kill()
        self.processes[index].wait()

    def routes_of(self, index):
        return [valve for pair, valve in self._valves.items() if index in pair]

    def log(self, index):
        return (self._directory / f"{index}.log").read_text()

    def close(self):
        for index in range(len(self.processes)):
            self.kill(index)
        for valve in self._valves.values():
            valve.close()
        self._dead_end.close()

    def ask(self, api):
        """One request to JetStream's API, without a body."""
        with socket.create_connection(("127.0.0.1", self.ports[0]), PATIENCE) as connection:
            request = (
                f'CONNECT {{"verbose":false}}\r\nSUB reply 1\r\nPUB $JS.API.{api} reply 0\r\n\r\n'
            )
            connection.sendall(request.encode())
            with connection.makefile("rb") as lines:
                next(line for line in lines if line.startswith(b"MSG"))
                return json.loads(lines.readline())

    def delete_streams(self):
        for name in self.ask("STREAM.NAMES")["streams"] or []:
            self.ask(f"STREAM.DELETE.{name}")
