"""What the parts of a soak share."""

import asyncio
import collections
import time

from harness import eventually


class Run:
    def __init__(self, router, admin, seconds):
        self.router = router
        self.admin = admin
        self.counts = collections.Counter()
        self._end = time.monotonic() + seconds

    @property
    def is_over(self):
        return time.monotonic() >= self._end

    async def rounds(self, period, until=None, at_least=1):
        """Counts from 0, at most once a period, until the time is up or else `until` is true."""
        done = 0
        while done < at_least or not (until() if until else self.is_over):
            due = time.monotonic() + period
            yield done
            done += 1
            await asyncio.sleep(due - time.monotonic())

    async def backlog(self, client, condition=bool):
        """The client's account at the router, once it meets the condition."""

        async def probe():
            await asyncio.sleep(0.1)
            return balanced(await self.admin.call("spillway.session.backlog", session=client.id))

        return await eventually(probe, condition)


def balanced(account):
    gone_or_waiting = account["sent"] + account["queued_events"] + account["dropped"]
    assert account["enqueued"] == gone_or_waiting, f"an account does not balance: {account}"
    return account
