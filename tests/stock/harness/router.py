"""The built program, run as a user would run it."""

import asyncio
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

from harness.bare import Bare, Wamp
from harness.session import Session
from harness.waiting import PATIENCE, eventually

BINARY = Path(os.environ.get("SPILLWAY", Path(__file__).parents[3] / "build/spillway")).resolve()
SANITIZER_REPORT = re.compile(r"\w+Sanitizer|runtime error:")


def spillway(*arguments):
    """Runs a command that ends by itself. Its stderr is joined to its `stdout`."""
    result = subprocess.run(
        [BINARY, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert not SANITIZER_REPORT.search(result.stdout)
    assert result.returncode >= 0, "it was ended by a signal"
    return result


class Router:
    """A router, by default on four threads and with a listener of each kind.

    `rlimits` names limits as prlimit does: {"nofile": 64}. `wrapper` is a command that runs it.
    `port` is the WebSocket's, for clients that must find it again after a restart.
    """

    def __init__(
        self,
        directory,
        config="",
        *,
        listen=None,
        port=0,
        threads=4,
        flags=(),
        data_dir=None,
        rlimits=None,
        wrapper=(),
    ):
        directory.mkdir()
        self.data_dir = data_dir or directory / "data"
        self.urls = {}
        self._clients = []
        self._expected_status = 0
        self._stopping = False
        self._lines = []
        self._started = threading.Event()

        if "spread_after" not in config:
            # Some sessions on the realm's thread and some on others, even in a small test.
            config = "spread_after = 1\n" + config
        (directory / "config.toml").write_text(config)
        if listen is None:
            listen = [f"ws://127.0.0.1:{port}", "tcp://127.0.0.1:0", f"unix://{directory}/socket"]
        command = [BINARY, "--config", "config.toml", "--data-dir", self.data_dir]
        command += ["--threads", str(threads), *flags]
        command += [argument for url in listen for argument in ("--listen", url)]
        if rlimits:
            command = ["prlimit", *(f"--{name}={n}" for name, n in rlimits.items()), *command]
        self.process = subprocess.Popen(
            [*wrapper, *command], cwd=directory, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    # The process

    def _read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                self._lines.append(line.decode(errors="replace"))
                if line.endswith(b"ready\n"):
                    self._started.set()
        self._started.set()

    @property
    def log(self):
        return "".join(self._lines)

    def wait_until_ready(self):
        self._started.wait(PATIENCE)
        assert re.search(r"\bready$", self.log, re.MULTILINE), self.log
        for url, scheme in re.findall(r"listening on ((\w+)://\S+)", self.log):
            self.urls[scheme] = url

    async def logged(self, pattern):
        """Waits for the log to match a regular expression, and returns the match."""
        return await eventually(lambda: re.search(pattern, self.log))

    def spill_files(self):
        """The files that hold backlogs at this moment."""
        return sorted((self.data_dir / "spill").glob("*"))

    def stop(self, number=signal.SIGTERM):
        """Begins the shutdown, unless it has begun: a second signal would cut it short."""
        if not self._stopping:
            self._stopping = True
            self.process.send_signal(number)

    async def exited(self):
        """Waits for the exit status. The log is whole after that."""
        await eventually(self.process.poll, lambda status: status is not None)
        self._reader.join(PATIENCE)
        return self.process.returncode

    async def crash(self):
        self._expected_status = -signal.SIGKILL
        self.process.kill()
        await self.exited()

    async def finish(self):
        """Ends the clients and the router, and says what was wrong with its end, if anything."""
        for client in self._clients:
            client.drop()
        await asyncio.sleep(0)  # asyncio closes sockets on its next turn
        self.stop()
        try:
            await self.exited()
        except AssertionError:
            self.process.kill()
            self.process.wait()
            return "the router did not exit on SIGTERM"
        finally:
            print(self.log)  # pytest shows it if the test has failed
        if SANITIZER_REPORT.search(self.log):
            return "a sanitizer reported on the router"
        if self.process.returncode != self._expected_status:
            return f"the router exited with {self.process.returncode}"
        return None

    # Its clients

    def adopt(self, client):
        """The client is dropped before the router is stopped."""
        self._clients.append(client)

    async def join(self, transport="ws", serializer="json", *, realm="realm1", **hello):
        """An Autobahn session. `hello` goes to its join(): authextra, authid and so on."""
        self._clients.append(await Session.open(self.urls[transport], serializer, realm, hello))
        return self._clients[-1]

    async def dial(self, transport="ws", serializer="json"):
        """A bare client that has connected, and sent nothing."""
        client = Bare(self.urls[transport], serializer)
        self._clients.append(client)
        await client.connect()
        return client

    async def bare(self, transport="ws", serializer="json", **hello):
        """A bare client that has joined."""
        client = await self.dial(transport, serializer)
        await client.handshake()
        await client.hello(**hello)
        return client

    async def flood(self, topic, count, size=4096):
        """Publishes [n, padding] for each n below `count`, and waits until all are routed.

        `topic` may be a function of n.
        """
        publisher = await self.bare("unix", "msgpack")
        topic_of = topic if callable(topic) else lambda _: topic
        for n in range(count):
            request = publisher.next_request()
            await publisher.send([Wamp.PUBLISH, request, {}, topic_of(n), [n, "x" * size]])
        await publisher.sync()
        publisher.drop()

    async def assert_serving(self, *sessions):
        """Each session still gets its own publication; by default, a new session does."""
        for session in sessions or [await self.join()]:
            inbox = await session.watch(f"harness.alive.{session.id}")
            await session.announce(f"harness.alive.{session.id}", "alive", exclude_me=False)
            assert await inbox.value() == "alive"
            await inbox.subscriptions[0].unsubscribe()
