"""examples/order_workers, by the commands of its README, and as d3f6dc8 released it."""

import asyncio
import contextlib
import sys

import pytest

from harness import eventually, soon
from harness.manual import ROOT, examples
from harness.router import BINARY
from harness.streams import read_all

EXAMPLE = ROOT / "examples/order_workers"
RELEASED = ROOT / "tests/packaging/d3f6dc8"
DECISIONS = ["coffee: cancelled", "scones: shipped", "tea: shipped"]


def from_readme(program):
    """The README's command that starts this program, from the build under test."""
    (block,) = (example for example in examples("sh") if example.page.parent == EXAMPLE)
    commands = [line.removesuffix("&").split() for line in block.text.splitlines()]
    (command,) = (words for words in commands if words[-1].endswith(f"/{program}"))
    return [BINARY.parent / word[6:] if word.startswith("build/") else word for word in command]


@contextlib.asynccontextmanager
async def running(*command):
    process = await asyncio.create_subprocess_exec(
        *command, cwd=ROOT, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
            await process.communicate()


async def decisions_of(shop):
    output, _ = await soon(shop.communicate())
    return sorted(output.decode().splitlines())


@pytest.fixture
def router(start_router):
    return start_router((EXAMPLE / "spillway.toml").read_text())


@pytest.mark.parametrize(
    ("program", "timeout"), [("order_worker", ["1"]), ("worker.py", ["--payment-timeout", "0.001"])]
)
async def test_a_late_worker_ships_what_was_paid_and_cancels_the_rest(router, program, timeout):
    url, session = router.urls["ws"], await router.join()
    async with running(*from_readme("shop.py"), url) as shop:
        await eventually(lambda: read_all(session), lambda events: len(events) == 5)
        async with running(*from_readme(program), url, *timeout) as worker:
            assert await decisions_of(shop) == DECISIONS
            if program == "order_worker":
                worker.terminate()
                assert await soon(worker.wait()) == 0


async def test_the_released_programs_still_work(router):
    url = router.urls["ws"]
    async with (
        running(sys.executable, RELEASED / "worker.py", url, "--payment-timeout", "2"),
        running(sys.executable, RELEASED / "shop.py", url) as shop,
    ):
        assert await decisions_of(shop) == DECISIONS
