"""Starts a fresh server on free ports and in a scratch directory, held to one core by default."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

SERVER_CORE = min(os.sched_getaffinity(0))
LOAD_CORE = max(os.sched_getaffinity(0))


class BenchError(Exception):
    """A measurement could not be taken."""


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    data_dir: Path
    signals: list[signal.Signals] = field(default_factory=list)

    def end(self, how: signal.Signals) -> None:
        """Its exit is then no failure."""
        self.signals.append(how)
        os.kill(self.pid, how)


def on_core(core: int | None, *command: str | Path) -> list[str]:
    """None leaves the command free to use every core."""
    return [*(() if core is None else ("taskset", "-c", str(core))), *map(str, command)]


def find_nats_server() -> Path:
    # Debian puts it in /usr/sbin, which is not on an ordinary user's PATH.
    found = shutil.which("nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if found is None:
        raise BenchError("nats-server is not installed")
    return Path(found)


@contextlib.contextmanager
def _certificate() -> Iterator[tuple[str, str]]:
    """The paths of a new certificate and of its key."""
    with tempfile.TemporaryDirectory(prefix="spillway-bench-") as scratch:
        command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=bench -keyout key -out crt"
        subprocess.run(command.split(), cwd=scratch, check=True, capture_output=True)
        yield f"{scratch}/crt", f"{scratch}/key"


@contextlib.contextmanager
def spillway(
    binary: Path, transport: str, config: str, core: int | None = SERVER_CORE
) -> Iterator[Server]:
    with contextlib.ExitStack() as stack:
        sockets = stack.enter_context(tempfile.TemporaryDirectory(prefix="spillway-bench-"))
        url = f"unix://{sockets}/socket" if transport == "unix" else f"{transport}://127.0.0.1:0"
        if transport == "wss":
            crt, key = stack.enter_context(_certificate())
            config += f'\n[[listener]]\nurl = "{url}"\ncertificate = "{crt}"\nkey = "{key}"\n'
        command = [str(binary), "--listen", url, "--data-dir", "data"]
        with _running(command, config, r"listening on (\S+).*\bready\b", core) as server:
            yield server


@contextlib.contextmanager
def nats(program: Path, transport: str, config: str = "") -> Iterator[Server]:
    scheme, announcement = {
        "ws": ("nats+ws", "websocket clients on ws://"),
        "wss": ("nats+wss", "websocket clients on wss://"),
        "tcp": ("nats", "client connections on "),
    }[transport]
    with contextlib.ExitStack() as stack:
        tls = "no_tls: true"
        if transport == "wss":
            crt, key = stack.enter_context(_certificate())
            tls = f'tls {{ cert_file: "{crt}", key_file: "{key}" }}'
        config += f'\nlisten: "127.0.0.1:-1"\nwebsocket {{ listen: "127.0.0.1:-1", {tls} }}\n'
        ready = rf"{announcement}(\S+).*Server is ready"
        server = stack.enter_context(_running([str(program)], config, ready))
        yield Server(f"{scheme}://{server.url}", server.pid, server.data_dir)


def version_of(nats_server: Path) -> str:
    return subprocess.check_output([nats_server, "--version"], text=True).split()[-1].lstrip("v")


def lone_jetstream() -> contextlib.AbstractContextManager[Server]:
    """One nats-server with JetStream, on the servers' core."""
    return _jetstream_server("", SERVER_CORE)


@contextlib.contextmanager
def jetstream(count: int) -> Iterator[list[Server]]:
    """A cluster of nats-servers, on every core."""
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        addresses = [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]
    routes = json.dumps([f"nats://{address}" for address in addresses])
    configs = (
        f'server_name: n{index}\ncluster {{ name: bench, listen: "{address}", routes: {routes} }}\n'
        for index, address in enumerate(addresses)
    )
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(_jetstream_server(config, None)) for config in configs]


@contextlib.contextmanager
def _jetstream_server(config: str, core: int | None) -> Iterator[Server]:
    config += 'listen: "127.0.0.1:-1"\njetstream { store_dir: data }\n'
    ready = r"client connections on (\S+).*Server is ready"
    with _running([str(find_nats_server())], config, ready, core) as server:
        yield Server(f"nats://{server.url}", server.pid, server.data_dir)


@contextlib.contextmanager
def _running(
    command: list[str], config: str, ready: str, core: int | None = SERVER_CORE
) -> Iterator[Server]:
    """`ready` matches the log of a server that has started, and captures its address."""
    with tempfile.TemporaryDirectory(prefix="spillway-bench-") as scratch:
        Path(scratch, "config").write_text(config)
        log = Path(scratch, "log")
        with log.open("w") as output:
            process = subprocess.Popen(
                on_core(core, *command, "--config", "config"),
                cwd=scratch,
                stdout=output,
                stderr=output,
            )
        try:
            deadline = time.monotonic() + 30
            while not (started := re.search(ready, log.read_text(), re.DOTALL)):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BenchError(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.02)
            server = Server(started[1], process.pid, Path(scratch, "data"))
            yield server
            if process.poll() is not None and not server.signals:
                raise BenchError(f"{command[0]} died ({process.returncode}):\n{log.read_text()}")
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(3)
            process.kill()
            process.wait()
