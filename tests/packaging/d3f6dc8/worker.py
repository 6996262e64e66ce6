"""One of any number of order workers. It keeps no state, so it may be killed at any moment."""

import argparse
import asyncio
from typing import Any

from autobahn.asyncio.component import Component

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url", nargs="?", default="ws://127.0.0.1:8080")
parser.add_argument("--payment-timeout", type=float, default=5, metavar="SECONDS")
options = parser.parse_args()


async def decide(session: Any, order: dict[str, str], outcome: str) -> None:
    # A payment and its timeout may race, on two workers. The key lets only the first through.
    await session.call(
        "spillway.stream.append",
        "shop.order.decided",
        args=[order, outcome],
        key=f"decided {order['id']}",
    )


async def handle(session: Any, event: dict[str, Any]) -> None:
    """An event may come twice, so each step is safe to repeat."""
    order = event["args"][0]
    timeout_key = f"unpaid {order['id']}"
    match event["topic"]:
        case "shop.order.placed":
            await session.call(
                "spillway.schedule.publish",
                "shop.order.unpaid",
                args=[order],
                at_ms=event["time_ms"] + round(options.payment_timeout * 1000),
                key=timeout_key,
            )
        case "shop.order.paid":
            await decide(session, order, "shipped")
            await session.call("spillway.schedule.cancel", key=timeout_key)
        case "shop.order.unpaid":
            await decide(session, order, "cancelled")


async def on_join(session: Any, _details: Any) -> None:
    async def on_message(event: dict[str, Any]) -> None:
        try:
            await handle(session, event)
        except Exception:
            await session.call("spillway.queue.retry", event["delivery"], delay_ms=1000)
            raise
        await session.call("spillway.queue.ack", event["delivery"])

    await session.subscribe(on_message, "spillway.queue.on_message")
    await session.call("spillway.queue.join", "orders", "workers", max_in_flight=4)


async def main() -> None:
    component = Component(transports=options.url, realm="realm1")
    component.on("join", on_join)
    await component.start(asyncio.get_running_loop())


asyncio.run(main())
