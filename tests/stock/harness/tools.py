"""`spillway pub`, `sub`, `call` and `top`, run as a script would run them."""

import asyncio
import json
import os
from asyncio.subprocess import PIPE
from dataclasses import dataclass

from harness.router import BINARY, SANITIZER_REPORT
from harness.waiting import soon


@dataclass
class Ending:
    status: int
    lines: list
    remarks: str


class Tool:
    def __init__(self, process):
        self.process = process

    @classmethod
    async def start(cls, url, *arguments, env=None, **streams):
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | streams
        clean = {key: text for key, text in os.environ.items() if not key.startswith("SPILLWAY_")}
        env = clean | {"SPILLWAY_URL": url} | (env or {})
        return cls(await asyncio.create_subprocess_exec(BINARY, *arguments, env=env, **streams))

    async def subscribed(self):
        """Waits for `sub` to say so, and returns its session's id."""
        remark = await soon(self.process.stderr.readline())
        assert b"subscribed" in remark
        return int(remark.split()[-1])

    async def line(self):
        return json.loads(await soon(self.process.stdout.readline()))

    async def ending(self, given=None):
        """Without input to give, it leaves standard input open."""
        output, remarks = await soon(self.process.communicate(given))
        assert not SANITIZER_REPORT.search(remarks.decode(errors="replace"))
        lines = [json.loads(line) for line in (output or b"").splitlines()]
        return Ending(self.process.returncode, lines, remarks.decode(errors="replace"))


async def run_tool(url, *arguments, given=b"\n", **options):
    return await (await Tool.start(url, *arguments, **options)).ending(given)
