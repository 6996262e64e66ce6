"""A real nginx, with the configuration of examples/resume_in_browser on ports of its own."""

import os
import shutil
import signal
import socket
import subprocess

from harness import eventually
from harness.manual import ROOT
from harness.nats import free_port

EXAMPLE = ROOT / "examples/resume_in_browser"
# Where ./run unpacks it, and where Debian installs it.
FOLDERS = [*os.get_exec_path(), str(ROOT / ".cache/nginx/usr/sbin"), "/usr/sbin"]


class Nginx:
    """New connections go to the one of `upstreams` that was chosen last, at first to the first."""

    def __init__(self, directory, upstreams):
        directory.mkdir()
        self._directory = directory
        self._process = None
        self.port = free_port()
        # A file says which, as a reload would leave it open when the change has taken effect.
        choice = "".join(
            f"if (-f {directory}/to-{port}) {{ set $to {port}; }}" for port in upstreams
        )
        text = (EXAMPLE / "nginx.conf").read_text()
        for old, new in {
            "listen 127.0.0.1:8000;": f"listen 127.0.0.1:{self.port};",
            "root .;": f'root "{EXAMPLE}";',
            "alias ../../": f"alias {directory}/root/",
            "proxy_pass http://127.0.0.1:8080;": (
                f'set $to ""; {choice} if ($to = "") {{ return 503; }}'
                "proxy_pass http://127.0.0.1:$to;"
            ),
        }.items():
            assert old in text
            text = text.replace(old, new)
        (directory / "root").symlink_to(ROOT)
        (directory / "nginx.conf").write_text(text)
        self.send_to(upstreams[0])

    def send_to(self, port):
        """With None, new connections are refused."""
        for file in self._directory.glob("to-*"):
            file.unlink()
        if port:
            (self._directory / f"to-{port}").touch()

    async def start(self):
        program = shutil.which("nginx", path=os.pathsep.join(FOLDERS))
        assert program, "there is no nginx: ./run test unpacks one"
        command = [program, "-e", "stderr", "-p", self._directory, "-c", "nginx.conf"]
        # setpriv ends it with the test's own process, however that ends.
        self._process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command])
        await eventually(self._is_listening)

    def _is_listening(self):
        assert self._process.poll() is None, "nginx has exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
