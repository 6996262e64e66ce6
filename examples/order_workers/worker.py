"""One of any number of order workers. It keeps no state, so it may be killed at any moment."""

import argparse
import asyncio
from typing import Any

from autobahn.asyncio.component import Component

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url", nargs="?", default="ws://127.0.0.1:8080")
parser.add_argument("--payment-timeout", type=float, default=5, metavar="SECONDS")
options = parser.parse_args()


def topic_of(event: dict[str, Any], step: str) -> str:
    return f"{event['topic'].rpartition('.')[0]}.{step}"


async def decide(session: Any, event: dict[str, Any], outcome: str) -> None:
    # A payment and its timeout may race, on two workers. The key lets only the first through.
    decided = topic_of(event, "decided")
    await session.call("spillway.stream.append", decided, [*event["args"], outcome], key=decided)


async def handle(session: Any, event: dict[str, Any]) -> None:
    """An event may come twice, so each step is safe to repeat."""
    overdue = topic_of(event, "overdue")
    match event["queue"]:
        case "placed":
            due = event["time_ms"] + round(options.payment_timeout * 1000)
            await session.call(
                "spillway.schedule.publish", overdue, event["args"], at_ms=due, key=overdue
            )
        case "paid":
            await decide(session, event, "shipped")
            await session.call("spillway.schedule.cancel", key=overdue)
        case "overdue":
            # The payment may be stored, and still wait for a worker.
            paid = topic_of(event, "paid")
            if not (await session.call("spillway.stream.read", "orders", topic=paid))["events"]:
                await decide(session, event, "cancelled")


async def on_join(session: Any, _details: Any) -> None:
    async def on_message(event: dict[str, Any]) -> None:
        try:
            await handle(session, event)
        except Exception:
            await session.call("spillway.queue.retry", event["delivery"], delay_ms=1000)
            raise
        await session.call("spillway.queue.ack", event["delivery"])

    await session.subscribe(on_message, "spillway.queue.on_message")
    for step in ("placed", "paid", "overdue"):
        topic = f"shop.order..{step}"
        await session.call("spillway.queue.join", "orders", step, topic=topic, match="wildcard")


async def main() -> None:
    component = Component(transports=options.url, realm="realm1")
    component.on("join", on_join)
    await component.start(asyncio.get_running_loop())


asyncio.run(main())
