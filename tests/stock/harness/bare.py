"""A scripted client: it sends whatever a test says, and reads only when told to."""

import asyncio
import contextlib
import enum
import json
import select
import socket
import struct
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import cbor2
import msgpack

from harness.waiting import soon


class Wamp:
    HELLO, WELCOME, ABORT, CHALLENGE, AUTHENTICATE, GOODBYE, ERROR = 1, 2, 3, 4, 5, 6, 8
    PUBLISH, PUBLISHED = 16, 17
    SUBSCRIBE, SUBSCRIBED, UNSUBSCRIBE, UNSUBSCRIBED, EVENT = 32, 33, 34, 35, 36
    CALL, CANCEL, RESULT = 48, 49, 50
    REGISTER, REGISTERED, UNREGISTER, UNREGISTERED = 64, 65, 66, 67
    INVOCATION, INTERRUPT, YIELD = 68, 69, 70


class Kind(enum.Enum):
    MESSAGE, PING, PONG, CLOSE = range(4)


# name: (the raw socket's number for it, encode, decode)
CODECS = {
    "json": (1, lambda message: json.dumps(message).encode(), json.loads),
    "msgpack": (2, msgpack.packb, msgpack.unpackb),
    "cbor": (3, cbor2.dumps, cbor2.loads),
}
WEBSOCKET_KINDS = {1: Kind.MESSAGE, 2: Kind.MESSAGE, 8: Kind.CLOSE, 9: Kind.PING, 10: Kind.PONG}
ROLES = {"roles": {"publisher": {}, "subscriber": {}, "caller": {}, "callee": {}}}


class Refused(Exception):
    """The handshake failed. `code` is the HTTP status, or the raw socket's error number."""

    def __init__(self, code):
        super().__init__(code)
        self.code = code


@dataclass
class Ending:
    """All that came until the router closed the connection."""

    messages: list = field(default_factory=list)
    close_code: int | None = None
    close_reason: str = ""

    @property
    def farewell(self):
        """The details and reason of the last message, which must be an ABORT or a GOODBYE."""
        assert self.messages, "the router closed without a message"
        kind, details, reason = self.messages[-1]
        assert kind in (Wamp.ABORT, Wamp.GOODBYE)
        return details, reason


class Bare:
    def __init__(self, url, serializer="json"):
        self.serializer = serializer
        self.id = None
        self._address = urlsplit(url)
        self._websocket = self._address.scheme == "ws"
        self._number, self.encode, self.decode = CODECS[serializer]
        self._socket = socket.socket(
            socket.AF_UNIX if self._address.scheme == "unix" else socket.AF_INET
        )
        self._socket.setblocking(False)
        self._loop = asyncio.get_running_loop()
        self._unread = bytearray()
        self._last_request = 0

    # Bytes

    def fix_receive_buffer(self, size):
        """Else TCP can grow it until it takes in all that a stalled client is sent."""
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size)

    async def connect(self):
        address = self._address
        target = address.path if address.scheme == "unix" else (address.hostname, address.port)
        await soon(self._loop.sock_connect(self._socket, target))

    def is_closed_by_router(self):
        """Reads nothing, so a backlog stays as it is."""
        poll = select.poll()
        poll.register(self._socket, select.POLLRDHUP)
        return bool(poll.poll(0))

    def drop(self):
        self._socket.close()

    async def write(self, data):
        await soon(self._loop.sock_sendall(self._socket, data))

    async def write_patiently(self, data):
        """For a client that the router may hold up for long. Only the test's deadline ends it."""
        await self._loop.sock_sendall(self._socket, data)

    async def readable(self):
        """Waits for something to read, as patiently."""
        with contextlib.suppress(ConnectionResetError):
            self._unread += await self._loop.sock_recv(self._socket, 1 << 16)

    async def read(self, count):
        """Raises EOFError once the router has closed the connection."""
        while len(self._unread) < count:
            try:
                data = await soon(self._loop.sock_recv(self._socket, 1 << 16))
            except ConnectionResetError:
                data = b""
            if not data:
                raise EOFError("the router closed the connection")
            self._unread += data
        data = bytes(self._unread[:count])
        del self._unread[:count]
        return data

    # Handshakes

    async def handshake(self):
        if self._websocket:
            query = self._address.query
            await self.upgrade(f"wamp.2.{self.serializer}", path=f"/?{query}" if query else "/")
        else:
            await self.negotiate()

    async def upgrade(self, *protocol_headers, path="/"):
        """Returns the values of the response's Sec-WebSocket-Protocol headers."""
        request = [
            f"GET {path} HTTP/1.1",
            f"Host: {self._address.netloc}",
            "Upgrade: websocket",
            "Connection: Upgrade",
            "Sec-WebSocket-Version: 13",
            "Sec-WebSocket-Key: AAECAwQFBgcICQoLDA0ODw==",
            *(f"Sec-WebSocket-Protocol: {value}" for value in protocol_headers),
        ]
        await self.write(("\r\n".join(request) + "\r\n\r\n").encode())
        headers = await self.read_http_response()
        return [value for name, value in headers if name == "sec-websocket-protocol"]

    async def read_http_response(self):
        response = b""
        while not response.endswith(b"\r\n\r\n"):
            response += await self.read(1)
        status_line, *lines = response.decode().strip().split("\r\n")
        if (status := int(status_line.split()[1])) != 101:
            raise Refused(status)
        fields = (line.split(":", 1) for line in lines)
        return [(name.lower(), value.strip()) for name, value in fields]

    async def negotiate(self, max_message=1 << 24, serializer_number=None):
        """Returns the size of the largest message that the router accepts."""
        number = serializer_number or self._number
        await self.write(bytes([0x7F, (max_message.bit_length() - 10) << 4 | number, 0, 0]))
        magic, answer, *reserved = await self.read(4)
        assert (magic, reserved) == (0x7F, [0, 0])
        if answer & 15 == 0:
            raise Refused(answer >> 4)
        assert answer & 15 == number
        return 512 << (answer >> 4)

    # Frames

    def header(self, size, kind=Kind.MESSAGE):
        if not self._websocket:
            return struct.pack("!I", kind.value << 24 | size)
        data_opcode = 1 if self.serializer == "json" else 2
        opcode = {Kind.MESSAGE: data_opcode, Kind.CLOSE: 8, Kind.PING: 9, Kind.PONG: 10}[kind]
        # A mask of zeros is valid, and leaves the body as it is.
        if size < 126:
            return struct.pack("!BB4x", 0x80 | opcode, 0x80 | size)
        if size < 1 << 16:
            return struct.pack("!BBH4x", 0x80 | opcode, 0x80 | 126, size)
        return struct.pack("!BBQ4x", 0x80 | opcode, 0x80 | 127, size)

    def frame(self, body, kind=Kind.MESSAGE):
        return self.header(len(body), kind) + body

    async def read_frame(self):
        if not self._websocket:
            kind, size = divmod(int.from_bytes(await self.read(4)), 1 << 24)
            return Kind(kind), await self.read(size)
        first, size = await self.read(2)
        assert first & 0xF0 == 0x80, "a fragment, or reserved bits"
        if size >= 126:
            size = int.from_bytes(await self.read({126: 2, 127: 8}[size]))
        return WEBSOCKET_KINDS[first & 15], await self.read(size)

    # Messages

    async def send(self, *messages):
        """Sends them in one write. Each is a list, or bytes that are already encoded."""
        bodies = (m if isinstance(m, bytes) else self.encode(m) for m in messages)
        await self.write(b"".join(map(self.frame, bodies)))

    async def receive(self):
        """The next message. A WebSocket ping on the way is answered."""
        kind, body = await self.read_frame()
        while kind == Kind.PING and self._websocket:
            await self.write(self.frame(body, Kind.PONG))
            kind, body = await self.read_frame()
        assert kind == Kind.MESSAGE, body
        return self.decode(body)

    async def expect(self, message_type):
        message = await self.receive()
        assert message[0] == message_type, message
        return message

    async def ending(self):
        ending = Ending()
        try:
            while (frame := await self.read_frame())[0] != Kind.CLOSE:
                if frame[0] == Kind.MESSAGE:
                    ending.messages.append(self.decode(frame[1]))
            ending.close_code = int.from_bytes(frame[1][:2])
            ending.close_reason = frame[1][2:].decode()
        except EOFError:
            pass
        self.drop()
        return ending

    # Conversations

    def next_request(self):
        self._last_request += 1
        return self._last_request

    async def hello(self, realm="realm1", **details):
        await self.send([Wamp.HELLO, realm, ROLES | details])
        _, self.id, self.welcome = await self.expect(Wamp.WELCOME)

    async def request(self, message_type, *fields):
        """Sends a message under the next request id, and returns the next that arrives."""
        await self.send([message_type, self.next_request(), *fields])
        return await self.receive()

    async def subscribe(self, topic, **options):
        reply = await self.request(Wamp.SUBSCRIBE, options, topic)
        assert reply[0] == Wamp.SUBSCRIBED, reply
        return reply[2]

    async def register(self, procedure):
        reply = await self.request(Wamp.REGISTER, {}, procedure)
        assert reply[0] == Wamp.REGISTERED, reply
        return reply[2]

    async def sync(self):
        """Shows that the session is alive, that all it sent is handled, and that nothing came."""
        reply = await self.request(Wamp.PUBLISH, {"acknowledge": True}, "harness.sync")
        assert reply[0] == Wamp.PUBLISHED, reply
