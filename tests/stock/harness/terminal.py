"""An interactive bash on a pseudo-terminal, so that Ctrl-C and Ctrl-Z do what they do for users."""

import contextlib
import os
import re
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

from harness.waiting import PATIENCE

PROMPT = re.compile(r"<exit status (\d+)>\n")
ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def tidy(text):
    """Without colours, overwritten text, blank lines and the spaces that align columns."""
    shown = (line.rstrip("\r").rpartition("\r")[2] for line in ESCAPE.sub("", text).split("\n"))
    lines = (" ".join(line.split()) for line in shown)
    return "".join(f"{line}\n" for line in lines if line)


class Terminal:
    def __init__(self, directory, environment):
        self._screen, device = os.openpty()
        termios.tcsetwinsize(device, (40, 120))
        modes = termios.tcgetattr(device)
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(device, termios.TCSANOW, modes)
        # A test that was started in the background would pass on an ignored SIGINT.
        launcher = ["env", "--default-signal", "setsid", "--ctty"]
        self._shell = subprocess.Popen(
            [*launcher, "bash", "--norc", "--noediting", "-o", "pipefail", "-i"],
            cwd=directory,
            env=environment | {"PS1": "<exit status $?>\n", "PS2": "", "TERM": "xterm"},
            stdin=device,
            stdout=device,
            stderr=device,
        )
        os.close(device)
        self._last_line = b""
        self._unread = ""
        self.transcript = ""
        self.await_prompt()

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def await_prompt(self):
        """Returns the rest of the command's output, and its exit status."""
        deadline = time.monotonic() + PATIENCE
        while not (prompt := PROMPT.search(self._unread)):
            self._read(deadline)
        output, self._unread = self._unread[: prompt.start()], self._unread[prompt.end() :]
        return tidy(output), int(prompt[1])

    def await_output(self, pattern):
        """Waits until a command that keeps running has printed this next."""
        deadline = time.monotonic() + PATIENCE
        while not (printed := re.match(pattern, self._unread)):
            assert not PROMPT.search(self._unread), f"the command ended:\n{self._unread}"
            self._read(deadline)
        self._unread = self._unread[printed.end() :]

    def _read(self, deadline):
        left = deadline - time.monotonic()
        ready = left > 0 and select.select([self._screen], [], [], left)[0]
        assert ready, f"the terminal showed only this:\n{self._unread}"
        received = self._last_line + os.read(self._screen, 1 << 16)
        lines, _, self._last_line = received.rpartition(b"\n")
        text = tidy(lines.decode(errors="replace"))
        self._unread += text
        self.transcript += text

    def close(self):
        """Ends all that was started here. The shell is reaped last, so its id is not reused."""
        while processes := self._processes():
            for process in processes:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)
            time.sleep(0.01)
        self._shell.wait()
        os.close(self._screen)

    def _processes(self):
        living = []
        for file in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                state, _, _, session = file.read_bytes().rpartition(b")")[2].split()[:4]
                if int(session) == self._shell.pid and state != b"Z":
                    living.append(int(file.parent.name))
        return living
