"""Waits that end on a condition. The deadline is only reached by a test that fails."""

import asyncio
import inspect

PATIENCE = 30


async def soon(awaitable):
    async with asyncio.timeout(PATIENCE):
        return await awaitable


async def eventually(probe, condition=bool):
    """Calls `probe`, which may be async, until its result meets `condition`; returns that."""
    deadline = asyncio.get_running_loop().time() + PATIENCE
    while True:
        value = probe()
        if inspect.isawaitable(value):
            value = await soon(value)
        if condition(value):
            return value
        if asyncio.get_running_loop().time() > deadline:
            raise AssertionError(f"the condition was never met; the last value was {value!r}")
        await asyncio.sleep(0.01)
