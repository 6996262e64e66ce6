"""`spillway top`, into a pipe and on a terminal."""

import fcntl
import os
import pty
import re
import signal
import struct
import termios

import pytest

from harness import eventually
from harness.tools import Tool, run_tool

AUTHID = "\x1b]0;x\x07\x9b2J"
CONFIG = r"""
    [[realm]]
    auth.anonymous = "watcher"
    [[realm.role]]
    name = "watcher"
    permission = [
      { uri = "spillway.session.slowest", allow = ["call"] },
      { uri = "harness.sync", allow = ["publish"] },
      { uri = "news", allow = ["publish"] },
    ]
    [[realm.user]]
    authid = "\u001b]0;x\u0007\u009b2J"
    role = "trusted"
    ticket = "t"
"""
LOGIN = ["--authid", AUTHID, "--authmethod", "ticket", "--secret", "t"]


async def stall_a_subscriber(router):
    sub = await Tool.start(router.urls["unix"], "sub", "news", *LOGIN)
    session = await sub.subscribed()
    await router.flood("news", 1000)
    return sub, session


async def test_a_pipe_gets_the_ranking_as_json_lines(start_router):
    router = start_router(CONFIG)
    sub, session = await stall_a_subscriber(router)

    async def first_row(*login):
        ending = await run_tool(router.urls["ws"], "top", "--count", "1", "--limit", "1", *login)
        assert ending.status == 0
        ((row,),) = (line["slowest"] for line in ending.lines)
        return row

    row = await eventually(lambda: first_row(*LOGIN), lambda row: row["cause"] == "transport")
    assert (row["session"], row["authid"]) == (session, AUTHID)
    assert row["queued_events"] > 0

    without_names = await first_row()
    assert without_names["session"] == session
    assert "authid" not in without_names
    sub.process.kill()
    await sub.process.communicate()


@pytest.mark.parametrize(("key", "status"), [(b"q", 0), (b"\x03", -signal.SIGINT)])
async def test_a_terminal_gets_a_harmless_table_and_is_left_as_it_was(start_router, key, status):
    router = start_router(CONFIG)
    sub, session = await stall_a_subscriber(router)
    keyboard, terminal = pty.openpty()
    os.set_blocking(keyboard, False)
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    settings = termios.tcgetattr(terminal)
    top = await Tool.start(
        router.urls["ws"],
        *["top", "--interval", "50ms", *LOGIN],
        stdin=terminal,
        stdout=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    shown = bytearray()

    def last_screen():
        try:
            shown.extend(os.read(keyboard, 1 << 16))
        except BlockingIOError:
            return ""
        return b"".join(shown.split(b"\x1b[J")[-2:-1]).decode("ascii")

    screen = await eventually(last_screen, lambda screen: "transport" in screen)
    lines = re.sub(r"\x1b\[\d?[HJKm]", "", screen).split("\r\n")
    assert all(line.isprintable() and len(line) < 80 for line in lines)
    assert lines[3].split()[:3] == [str(session), r"\u001b]0;x\u", "transport"]

    os.write(keyboard, key)
    await eventually(lambda: (last_screen(), top.process.returncode)[1] is not None)
    assert (await top.ending()).status == status
    assert termios.tcgetattr(terminal) == settings
    sub.process.kill()
    await sub.process.communicate()
    os.close(keyboard)
    os.close(terminal)
