"""Publishes and calls with Autobahn on Twisted, and prints what came back.

Usage: twisted_client.py URL SERIALIZER. It is a program of its own, because a process can use
Autobahn on Twisted or on asyncio, but not on both.
"""

import sys
from urllib.parse import urlsplit

from autobahn.twisted.component import Component
from autobahn.wamp.types import PublishOptions
from twisted.internet.defer import Deferred
from twisted.internet.task import react


def transport(url, serializer):
    address = urlsplit(url)
    if address.scheme == "ws":
        return {"type": "websocket", "url": url, "serializers": [serializer]}
    if address.scheme == "unix":
        endpoint = {"type": "unix", "path": address.path}
    else:
        endpoint = {"type": "tcp", "host": address.hostname, "port": address.port}
    return {
        "type": "rawsocket",
        "url": "rs://localhost",
        "endpoint": endpoint,
        "serializer": serializer,
    }


async def converse(_reactor, session):
    event = Deferred()
    await session.subscribe(event.callback, "news")
    await session.publish(
        "news", b"\0\xff", options=PublishOptions(acknowledge=True, exclude_me=False)
    )
    print("event", await event)
    await session.register(lambda n: n + 1, "increment")
    print("result", await session.call("increment", 2**62))


if __name__ == "__main__":
    transports = [transport(*sys.argv[1:]) | {"max_retries": 0}]
    react(Component(main=converse, transports=transports, realm="realm1").start)
