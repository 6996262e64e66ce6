"""A stock Autobahn session, with a few awaitable conveniences on top."""

import asyncio
import contextlib
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from autobahn.asyncio.rawsocket import WampRawSocketClientFactory, WampRawSocketClientProtocol
from autobahn.asyncio.wamp import ApplicationSession
from autobahn.asyncio.websocket import WampWebSocketClientFactory
from autobahn.wamp import serializer as serializers
from autobahn.wamp.exception import ApplicationError
from autobahn.wamp.types import ComponentConfig, PublishOptions, SubscribeOptions

from harness.waiting import soon

SERIALIZERS = {
    "json": serializers.JsonSerializer,
    "msgpack": serializers.MsgPackSerializer,
    "cbor": serializers.CBORSerializer,
}


@contextlib.contextmanager
def fails_with(uri):
    with pytest.raises(ApplicationError) as caught:
        yield caught
    assert caught.value.error == uri


@dataclass
class Event:
    topic: str
    args: list
    kwargs: dict

    @property
    def value(self):
        """The first argument: all that the router's own events carry."""
        return self.args[0]


class Inbox:
    """The events of one or more subscriptions, in the order of their arrival."""

    def __init__(self):
        self.subscriptions = []
        self._queue = asyncio.Queue()

    def _on_event(self, *args, details, **kwargs):
        self._queue.put_nowait(Event(details.topic, list(args), kwargs))

    async def next(self):
        return await soon(self._queue.get())

    async def value(self):
        return (await self.next()).value

    async def values(self, count):
        return [await self.value() for _ in range(count)]

    def so_far(self):
        """Takes what has arrived, without waiting."""
        return [self._queue.get_nowait() for _ in range(self._queue.qsize())]


class RawSocket(WampRawSocketClientProtocol):
    """In Autobahn 22.7 the raw socket for asyncio lacks this accessor, and so can join no router.

    The one for Twisted has it, and is tested as it comes.
    """

    @property
    def transport_details(self):
        return self._transport_details


class Session(ApplicationSession):
    def __init__(self, realm, hello):
        super().__init__(ComponentConfig(realm))
        loop = asyncio.get_running_loop()
        self._hello = hello
        self._joined = loop.create_future()
        self._left = loop.create_future()
        self._socket = None

    @classmethod
    async def open(cls, url, serializer, realm, hello):
        """Raises ApplicationError with the router's reason if it refuses."""
        session, codec, address = cls(realm, hello), SERIALIZERS[serializer](), urlsplit(url)
        loop = asyncio.get_running_loop()
        if address.scheme == "ws":
            factory = WampWebSocketClientFactory(lambda: session, url=url, serializers=[codec])
            factory.setProtocolOptions(openHandshakeTimeout=0)
        else:
            factory = WampRawSocketClientFactory(lambda: session, serializer=codec)
            factory.protocol = RawSocket
        if address.scheme == "unix":
            connecting = loop.create_unix_connection(factory, address.path)
        else:
            connecting = loop.create_connection(factory, address.hostname, address.port)
        session._socket, _ = await connecting
        session.details = await soon(session._joined)
        session.id = session.details.session
        return session

    def onConnect(self):
        self.join(self.config.realm, **self._hello)

    def onJoin(self, details):
        self._joined.set_result(details)

    def onLeave(self, details):
        if not self._joined.done():
            self._joined.set_exception(ApplicationError(details.reason, details.message))
        if not self._left.done():
            self._left.set_result(details)
        return super().onLeave(details)

    async def watch(self, *topics, match=None):
        inbox = Inbox()
        options = SubscribeOptions(match=match, details_arg="details")
        for topic in topics:
            inbox.subscriptions.append(await soon(self.subscribe(inbox._on_event, topic, options)))
        return inbox

    async def announce(self, topic, /, *args, exclude_me=None, **kwargs):
        """Publishes, and waits for the acknowledgement."""
        options = PublishOptions(acknowledge=True, exclude_me=exclude_me)
        return await soon(self.publish(topic, *args, options=options, **kwargs))

    async def ended(self):
        """Waits for the end of the session, and returns its `reason` and `message`."""
        return await soon(self._left)

    def stall(self):
        """Stops reading the socket, as a hung or overloaded program would."""
        self._socket.pause_reading()

    def resume(self):
        self._socket.resume_reading()

    def drop(self):
        """Closes the socket without a word."""
        self._socket.abort()
