"""Places three orders, pays for two, and prints what the workers decide."""

import asyncio
import sys
import uuid
from typing import Any

from autobahn.asyncio.component import Component
from autobahn.wamp.types import PublishOptions

STORED = PublishOptions(acknowledge=True)  # the acknowledgement means that it is on disk


async def shop(_loop: Any, session: Any) -> None:
    orders = [{"id": str(uuid.uuid4()), "item": item} for item in ("tea", "coffee", "scones")]
    decisions: asyncio.Queue[str] = asyncio.Queue()

    def on_decided(order: dict[str, str], outcome: str) -> None:
        if order in orders:
            decisions.put_nowait(f"{order['item']}: {outcome}")

    await session.subscribe(on_decided, "shop.order.decided")
    for order in orders:
        await session.publish("shop.order.placed", order, options=STORED)
        if order["item"] != "coffee":
            await session.publish("shop.order.paid", order, options=STORED)
    for _ in orders:
        print(await decisions.get(), flush=True)


async def main(url: str = "ws://127.0.0.1:8080") -> None:
    await Component(transports=url, realm="realm1", main=shop).start(asyncio.get_running_loop())


asyncio.run(main(*sys.argv[1:]))
