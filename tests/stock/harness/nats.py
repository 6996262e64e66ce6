"""Real nats-servers with JetStream, on loopback. $NATS_SERVER may name the program."""

import contextlib
import functools
import itertools
import json
import os
import random
import re
import shutil
import socket
import subprocess
import time

from harness.valve import Valve
from harness.waiting import PATIENCE

# Debian puts it in /usr/sbin, which is not on an ordinary user's PATH.
NATS_SERVER = os.environ.get("NATS_SERVER") or shutil.which(
    "nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
)
NO_SUITABLE_PEERS = 10005
NO_SUCH_STREAM = 10059


@functools.cache
def nats_version():
    """Such as (2, 10, 27)."""
    said = subprocess.check_output([NATS_SERVER, "--version"], text=True)
    return tuple(map(int, re.search(r"(\d+)\.(\d+)\.(\d+)", said).groups()))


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

    def __init__(
        self, directory, count=3, *, config="", jetstream=True, valves=False, storage=None
    ):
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
                limit = f", max_file_store: {storage}" if storage else ""
                lines.append(f'jetstream {{ store_dir: "{directory}/data{index}"{limit} }}')
            if count > 1:
                others = [pair for pair in pairs if pair[0] == index]
                ports = [self._valves[p].port if valves else route_ports[p[1]] for p in others]
                routes = json.dumps([f"nats://127.0.0.1:{port}" for port in ports])
                listen = f'listen: "127.0.0.1:{route_ports[index]}"'
                lines += ["cluster {", "name: test", listen, f"routes: {routes}", advertise, "}"]
            (directory / f"{index}.conf").write_text("\n".join(lines) + "\n")
            self.start(index)
        if jetstream and count > 1:
            self._form_cluster()

    def _form_cluster(self):
        """Servers of 2.10.27 that start together sometimes never place a replica on one of them."""
        for _ in range(5):
            if self._places_replicas():
                return
            for index in range(len(self.ports)):
                self.kill(index)
                shutil.rmtree(self._directory / f"data{index}")
            for index in range(len(self.ports)):
                self.start(index)
        raise AssertionError(self.log(0))

    def _places_replicas(self):
        probe = {"name": "probe", "num_replicas": len(self.ports)}
        made = self._insist("STREAM.CREATE.probe", probe, {None})
        return made and self._insist("STREAM.DELETE.probe", None, {None, NO_SUCH_STREAM})

    def _insist(self, api, body, good_codes):
        """Whether it got one of those error codes in time. A new cluster can lose an answer."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                code = self.ask(api, body, timeout=0.5).get("error", {}).get("err_code")
                if code in good_codes:
                    return True
                if code == NO_SUITABLE_PEERS:
                    deadline = min(deadline, time.monotonic() + 4)
            time.sleep(0.05)
        return False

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

    def request(self, subject, data=b"", headers=b"", timeout=PATIENCE):
        """Returns JetStream's answer. `headers` is the whole block, from its NATS/1.0 on."""
        verb, sizes = "PUB", len(data)
        if headers:
            verb, sizes = "HPUB", f"{len(headers)} {len(headers) + len(data)}"
        start = 'CONNECT {"verbose":false,"headers":true}\r\nSUB reply 1\r\n'
        start += f"{verb} {subject} reply {sizes}\r\n"
        with socket.create_connection(("127.0.0.1", self.ports[0]), timeout) as connection:
            connection.sendall(start.encode() + headers + data + b"\r\n")
            with connection.makefile("rb") as lines:
                next(line for line in lines if line.startswith(b"MSG"))
                return json.loads(lines.readline())

    def ask(self, api, body=None, timeout=PATIENCE):
        """One request to JetStream's API."""
        data = json.dumps(body).encode() if body else b""
        return self.request(f"$JS.API.{api}", data, timeout=timeout)

    def delete_streams(self):
        """Repeats until none is listed.

        JetStream can delete a stream that is electing its leader, and never answer. While it elects
        a leader of its own, it drops or refuses any request.
        """
        deadline = time.monotonic() + 2 * PATIENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                listed = self.ask("STREAM.NAMES", timeout=2)
                if "error" in listed:
                    time.sleep(0.05)
                elif not listed["streams"]:
                    return
                for name in listed.get("streams") or []:
                    self.ask(f"STREAM.DELETE.{name}", timeout=2)
        raise AssertionError(f"JetStream did not delete its streams:\n{self.log(0)}")
