"""A real nginx or HAProxy, in the foreground and on a port of its own."""

import os
import shutil
import signal
import socket
import subprocess
from urllib.parse import urlsplit

from harness.manual import ROOT
from harness.nats import free_port
from harness.waiting import eventually


class Proxy:
    """A subclass writes its configuration into `directory`. `async with` starts and ends it."""

    def __init__(self, directory, program, *arguments):
        directory.mkdir()
        self.directory = directory
        self.port = free_port()
        self._program, self._arguments = program, arguments
        self._process = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        self.kill()

    async def start(self):
        # Where ./run unpacks it, and where Debian installs it.
        folders = [*os.get_exec_path(), f"{ROOT}/.cache/{self._program}/usr/sbin", "/usr/sbin"]
        program = shutil.which(self._program, path=os.pathsep.join(folders))
        assert program, f"there is no {self._program}: ./run test unpacks one"
        # setpriv ends it with the test's own process, however that ends.
        command = ["setpriv", "--pdeathsig", "KILL", program, *self._arguments]
        self._process = subprocess.Popen(command, cwd=self.directory)
        await eventually(self._is_listening)

    def _is_listening(self):
        assert self._process.poll() is None, f"{self._program} has exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


class ExampleNginx(Proxy):
    """Has the configuration of examples/resume_in_browser, with `routing` for its proxy_pass."""

    EXAMPLE = ROOT / "examples/resume_in_browser"

    def __init__(self, directory, routing):
        super().__init__(directory, "nginx", "-e", "stderr", "-p", directory, "-c", "nginx.conf")
        text = (self.EXAMPLE / "nginx.conf").read_text()
        for old, new in {
            "listen 127.0.0.1:8000;": f"listen 127.0.0.1:{self.port};",
            "root .;": f'root "{self.EXAMPLE}";',
            "alias ../../": f"alias {directory}/root/",
            "proxy_pass http://127.0.0.1:8080;": routing,
        }.items():
            assert old in text
            text = text.replace(old, new)
        (directory / "root").symlink_to(ROOT)
        (directory / "nginx.conf").write_text(text)


class ForwardingNginx(ExampleNginx):
    def __init__(self, directory, upstream):
        super().__init__(
            directory,
            f"proxy_pass http://{urlsplit(upstream).netloc};"
            "proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;",
        )
        self.url = f"ws://127.0.0.1:{self.port}"


class HAProxy(Proxy):
    """`server` has the options of the server's line. Without any it forwards HTTP."""

    def __init__(self, directory, upstream, server=""):
        super().__init__(directory, "haproxy", "-db", "-f", "haproxy.cfg")
        address = urlsplit(upstream)
        self.url = f"{address.scheme}://127.0.0.1:{self.port}"
        lines = ["global", "nbthread 1", "maxconn 256", "listen wamp"]
        lines += [f"timeout {name} 1m" for name in ("connect", "client", "server")]
        lines += ["mode tcp"] if server else ["mode http", "option forwardfor"]
        lines += [f"bind 127.0.0.1:{self.port}", f"server router {address.netloc} {server}"]
        (directory / "haproxy.cfg").write_text("\n".join(lines) + "\n")
