"""A client that times its own round trips, in a process that the load cannot hold up."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

from harness.bare import Bare

PAUSE = 0.002


class Bystander:
    def __init__(self, url, realm):
        self._process = subprocess.Popen(
            [sys.executable, "-B", "-m", "harness.bystander", url, realm],
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._process.stdout.readline() == "joined\n"

    def finish(self):
        """Returns the longest round trip, in milliseconds."""
        return float(self._process.communicate()[0])


async def main(url, realm):
    client = Bare(url)
    await client.connect()
    await client.handshake()
    await client.hello(realm)
    print("joined", flush=True)
    input_ended = asyncio.create_task(asyncio.to_thread(sys.stdin.read))
    longest = 0
    while not input_ended.done():
        start = time.monotonic()
        await client.sync()
        longest = max(longest, time.monotonic() - start)
        await asyncio.sleep(PAUSE)
    print(longest * 1000)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
