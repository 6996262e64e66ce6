"""A bare client with an address of its own, which can also add headers and speak TLS."""

import contextlib
import ssl

from harness.bare import ROLES, Bare, Wamp


class Visitor(Bare):
    """`source` is any loopback address. `tls` is an SSLContext, for a wss:// or tls:// URL.

    `preface` goes ahead of its first bytes, in the same write. `headers` go into its HTTP request.
    """

    def __init__(self, url, source="127.0.0.1", *, tls=None, preface=b"", headers=()):
        super().__init__(url.replace("wss:", "ws:"))
        self._socket.bind((source, 0))
        self.address = "{}:{}".format(*self._socket.getsockname())
        self._preface = preface
        self._headers = "".join(f"{header}\r\n" for header in headers).encode()
        self._from_router, self._to_router = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = tls and tls.wrap_bio(self._from_router, self._to_router, False, "localhost")

    async def open(self):
        await self.connect()
        if self._tls:
            await self.finish_tls()
        await self.handshake()
        return self

    async def log_in(self, authid, ticket):
        """Returns "welcome", or the reason of the ABORT."""
        await self.send(
            [Wamp.HELLO, "realm1", ROLES | {"authid": authid, "authmethods": ["ticket"]}]
        )
        if (reply := await self.receive())[0] == Wamp.CHALLENGE:
            await self.send([Wamp.AUTHENTICATE, ticket, {}])
            reply = await self.receive()
        return "welcome" if reply[0] == Wamp.WELCOME else reply[2]

    async def upgrade(self, *protocol_headers, path="/"):
        return await super().upgrade(*protocol_headers, path=path.replace("/", "/ws", 1))

    async def write(self, data):
        if data.startswith(b"GET "):
            data = data.replace(b"\r\n", b"\r\n" + self._headers, 1)
        if self._tls:
            self._tls.write(data)
            data = self._to_router.read()
        await self._write_raw(data)

    async def read(self, count):
        while self._tls and len(self._unread) < count:
            try:
                plain = self._tls.read(1 << 16)
            except ssl.SSLWantReadError:
                await self._receive_records()
                continue
            if not plain:
                raise EOFError("the router ended TLS")
            self._unread += plain
        return await super().read(count)

    def prepare_tls(self):
        """Works out the next flight. Returns whether that is the last."""
        with contextlib.suppress(ssl.SSLWantReadError):
            self._tls.do_handshake()
            return True
        return False

    async def flush_tls(self):
        await self._write_raw(self._to_router.read())

    async def finish_tls(self):
        while not self.prepare_tls():
            await self.flush_tls()
            await self._receive_records()
        await self.flush_tls()

    async def _write_raw(self, data):
        data, self._preface = self._preface + data, b""
        await super().write(data)

    async def _receive_records(self):
        """Only the test's own deadline applies, as the router may have a long queue."""
        if not (records := await self._loop.sock_recv(self._socket, 1 << 16)):
            raise EOFError("the router closed the connection")
        self._from_router.write(records)


async def visit(router, url, source="127.0.0.1", **options):
    """A Visitor that has done its handshakes, and is dropped with the router's other clients."""
    router.adopt(visitor := Visitor(url, source, **options))
    return await visitor.open()
