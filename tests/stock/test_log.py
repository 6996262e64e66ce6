"""The router's log: as JSON, and with a reader that stalls."""

import asyncio
import json
import re
from datetime import datetime

import pytest

from harness import Bare, Wamp, eventually, soon, spillway
from harness.router import BINARY


@pytest.fixture
def logging_router(loop, scratch):
    """A router's process, whose JSON log only the test reads, and its URL."""

    async def start():
        url = f"unix://{scratch}/socket"
        flags = ["--log-format", "json", "--log-level", "debug", "--listen", url]
        process = await asyncio.create_subprocess_exec(
            BINARY, *flags, cwd=scratch, stderr=asyncio.subprocess.PIPE
        )
        while json.loads(await soon(process.stderr.readline()))["message"] != "ready":
            pass
        return process, url

    process, url = loop.run_until_complete(start())
    yield process, url
    if process.returncode is None:
        process.kill()
    loop.run_until_complete(process.communicate())


async def log_kills(url, count, reason):
    """Each call costs one line of the log, which quotes the reason."""
    client = Bare(url, "msgpack")
    await client.connect()
    await client.handshake()
    await client.hello()
    for _ in range(count // 100):
        for _ in range(100):
            call = [Wamp.CALL, client.next_request(), {}, "wamp.session.kill_all", []]
            await client.send([*call, {"reason": reason}])
        for _ in range(100):
            await client.expect(Wamp.RESULT)
    client.drop()


async def test_each_line_is_json_whatever_a_client_sends_and_the_last_is_kept(logging_router):
    process, url = logging_router
    await log_kills(url, 100, '"}\\%v{é' + "€" * 60)
    process.terminate()
    lines = [json.loads(line) for line in (await soon(process.communicate()))[1].splitlines()]
    assert process.returncode == 0
    assert all(list(line) == ["time", "level", "message"] for line in lines)
    assert datetime.fromisoformat(lines[0]["time"]).tzinfo
    assert sum("%v{" in line["message"] for line in lines) == 100
    assert any("shutting down" in line["message"] for line in lines)


def test_a_failure_to_start_is_json_too(scratch):
    result = spillway("--log-format", "json", "--config", scratch / '"\udcff\n')
    assert result.returncode == 2
    line = json.loads(result.stdout)
    assert line["level"] == "error"
    assert '"\ufffd\n' in line["message"]


async def test_an_unread_log_holds_up_no_call_and_counts_what_it_drops(logging_router):
    process, url = logging_router
    await log_kills(url, 10_000, "é" * 60)
    kept = dropped = 0
    while kept + dropped < 10_000:
        message = json.loads(await soon(process.stderr.readline()))["message"]
        kept += "killed" in message
        if note := re.match(r"(\d+) log lines were dropped", message):
            dropped += int(note[1])
    assert kept > 0
    assert dropped > 0


async def test_an_unread_log_does_not_prevent_the_exit(logging_router):
    process, url = logging_router
    await log_kills(url, 2000, "é" * 60)
    process.terminate()
    assert await eventually(lambda: process.returncode, lambda status: status is not None) == 0
