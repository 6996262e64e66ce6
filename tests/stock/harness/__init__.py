"""What the end-to-end tests are written with.

    async def test_an_event_arrives(router):
        subscriber, publisher = await router.join(), await router.join("tcp", "cbor")
        inbox = await subscriber.watch("news")
        await publisher.announce("news", 1)
        assert (await inbox.next()).args == [1]

`router.join()` gives a stock Autobahn session, and `router.bare()` a client that sends anything.
The program under test is $SPILLWAY, or else build/spillway.
"""

import pytest

pytest.register_assert_rewrite("harness.bare", "harness.router", "harness.session")

from harness.bare import Bare, Refused, Wamp  # noqa: E402
from harness.router import Router, spillway  # noqa: E402
from harness.session import fails_with  # noqa: E402
from harness.waiting import eventually, soon  # noqa: E402

__all__ = ["Bare", "Refused", "Router", "Wamp", "eventually", "fails_with", "soon", "spillway"]
