"""Provides price.* on stock Autobahn, beside any other providers: provider.py URL [NAME]"""

import asyncio
import random
import sys
from typing import Any

from autobahn.asyncio.component import Component
from autobahn.wamp.exception import ApplicationError


async def provide(session: Any, name: str) -> None:
    prices: dict[str, float] = {}
    # Autobahn resumes a caller on a later turn, so a revoke can overtake the accept's result.
    accepting: set[str] = set()

    async def on_offer(offer: dict[str, Any]) -> None:
        accepting.add(offer["topic"])
        try:
            await session.call("spillway.listen.accept", offer["offer"])
            if offer["topic"] in accepting:
                prices[offer["topic"]] = 100.0
        except ApplicationError as error:
            if error.error != "spillway.error.offer_expired":
                raise
        finally:
            accepting.discard(offer["topic"])

    def on_revoke(revoke: dict[str, Any]) -> None:
        accepting.discard(revoke["topic"])
        prices.pop(revoke["topic"], None)

    await session.subscribe(on_offer, "spillway.listen.on_offer")
    await session.subscribe(on_revoke, "spillway.listen.on_revoke")
    listener = await session.call("spillway.listen.start", "price.", heartbeat_ms=2000)

    # The loop that does the work also beats, so that the router notices if it hangs.
    while True:
        await session.call("spillway.listen.heartbeat", listener)
        for topic in prices:
            prices[topic] *= random.uniform(0.99, 1.01)
            session.publish(topic, {"price": prices[topic], "provider": name})
        await asyncio.sleep(0.2)


async def main(url: str, name: str = "python") -> None:
    component = Component(
        transports=url, realm="realm1", main=lambda _, session: provide(session, name)
    )
    await component.start(asyncio.get_running_loop())


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
