"""A light client that reads in the background, and can stop reading."""

import asyncio
import contextlib

from harness import Bare, Wamp, soon


class CallFailed(Exception):
    """The argument is the error's URI."""


class Client:
    def __init__(self, wire):
        self.wire = wire
        self.id = wire.id
        self.reading = asyncio.Event()
        self.reading.set()
        self.farewell = asyncio.get_running_loop().create_future()
        self._answers = {}
        self._handlers = {}

    async def request(self, message_type, *fields, handler=None):
        request = self.wire.next_request()
        answer = asyncio.get_running_loop().create_future()
        self._answers[request] = answer, handler
        await self.wire.send([message_type, request, *fields])
        message = await soon(answer)
        if message[0] == Wamp.ERROR:
            raise CallFailed(message[4])
        return message

    async def call(self, procedure, /, *args, **kwargs):
        result = await self.request(Wamp.CALL, {}, procedure, args, kwargs)
        return result[3][0] if len(result) > 3 else None

    async def publish(self, topic, *args):
        await self.request(Wamp.PUBLISH, {"acknowledge": True}, topic, args)

    async def subscribe(self, topic, handler):
        """The handler gets each event's first argument."""
        await self.request(Wamp.SUBSCRIBE, {}, topic, handler=handler)

    async def inbox(self, topic):
        events = asyncio.Queue()
        await self.subscribe(topic, events.put_nowait)
        return events

    async def read(self):
        """Until the router's last message. Every invocation is answered with its arguments."""
        while await self.reading.wait():
            match message := await self.wire.receive():
                case [Wamp.EVENT, subscription, _, _, [value, *_], *_]:
                    self._handlers[subscription](value)
                case [Wamp.INVOCATION, request, _, _, args]:
                    await self.wire.send([Wamp.YIELD, request, {}, args])
                case [Wamp.GOODBYE | Wamp.ABORT, details, reason]:
                    self.farewell.set_result((details, reason))
                    return
                case [Wamp.ERROR, _, request, *_] | [_, request, *_]:
                    answer, handler = self._answers.pop(request)
                    if message[0] == Wamp.SUBSCRIBED:
                        self._handlers[message[2]] = handler
                    if not answer.cancelled():
                        answer.set_result(message)


@contextlib.asynccontextmanager
async def dialed(router, transport, serializer):
    wire = Bare(router.urls[transport], serializer)
    wire.fix_receive_buffer(128 << 10)
    try:
        await wire.connect()
        yield wire
    finally:
        wire.drop()


@contextlib.asynccontextmanager
async def joined(router, transport="unix", serializer="msgpack", **hello):
    """A client whose connection is cut, without a GOODBYE, at the end of the block."""
    async with dialed(router, transport, serializer) as wire, asyncio.TaskGroup() as tasks:
        await wire.handshake()
        await wire.hello(**hello)
        client = Client(wire)
        reader = tasks.create_task(client.read())
        yield client
        reader.cancel()
