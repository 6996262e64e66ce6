"""A router's HTTP routes, through Python's own client."""

import asyncio
import http.client
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness.waiting import PATIENCE, eventually


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str


async def fetch(router, path, method="GET", tls=None):
    """With `tls`, an SSLContext, it asks the wss:// listener."""

    def exchange():
        if tls:
            address = urlsplit(router.urls["wss"]).netloc
            connection = http.client.HTTPSConnection(address, timeout=PATIENCE, context=tls)
        else:
            address = urlsplit(router.urls["ws"]).netloc
            connection = http.client.HTTPConnection(address, timeout=PATIENCE)
        connection.request(method, path)
        with connection.getresponse() as response:
            return Response(response.status, response.headers, response.read().decode())

    return await asyncio.to_thread(exchange)


async def scrape(router):
    """Each sample's value, by its name and labels without the prefix and label that most share."""
    text = (await fetch(router, "/metrics")).text
    for common in ("spillway_", '{realm="realm1"}', 'realm="realm1",', '"'):
        text = text.replace(common, "")
    lines = [line.rpartition(" ") for line in text.splitlines() if not line.startswith("#")]
    return {name: float(value) for name, _, value in lines}


async def metrics_reach(router, wanted):
    """Waits for a scrape that has those values, and returns all of it."""
    return await eventually(lambda: scrape(router), lambda found: wanted.items() <= found.items())
