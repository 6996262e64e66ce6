"""permessage-deflate, with Autobahn and on the wire."""

import asyncio
import os
import random
import zlib
from socket import SO_RCVBUF, SOL_SOCKET
from urllib.parse import urlsplit

import pytest
from autobahn.asyncio.websocket import WampWebSocketClientFactory
from autobahn.websocket.compress import PerMessageDeflateOffer, PerMessageDeflateResponseAccept

from harness import Wamp, eventually, soon
from harness.bare import CODECS, ROLES, Kind
from harness.http import metrics_reach
from harness.session import SERIALIZERS, Session
from harness.visitor import Visitor

COMPRESSION = '[[listener]]\nurl = "ws://127.0.0.1:0"\ncompression = true\n'
AGREED = "permessage-deflate; server_no_context_takeover; client_no_context_takeover"
FINAL, DEFLATED, TEXT = 0x80, 0x40, 1


def records(size):
    """Text that shrinks to about a third."""
    return "".join(f"truck-{random.randrange(10_000)} is driving; " for _ in range(size // 22))


def deflate(data):
    stream = zlib.compressobj(wbits=-15)
    return (stream.compress(data) + stream.flush(zlib.Z_SYNC_FLUSH))[:-4]


class Deflating(Visitor):
    """Inflates each message on its own, and lists whether each was compressed."""

    @classmethod
    async def open(cls, router, *offers, query="", protocol="wamp.2.json", window=15):
        headers = [f"Sec-WebSocket-Extensions: {offer}" for offer in offers or [AGREED]]
        router.adopt(self := cls(router.urls["ws"], headers=headers))
        self.compressed, self._window = [], window
        self.fix_receive_buffer(1 << 16)
        await self.connect()
        await self.upgrade(protocol, path=f"/?{query}")
        return self

    async def read_http_response(self):
        headers = await super().read_http_response()
        self.agreed = dict(headers).get("sec-websocket-extensions")
        return headers

    async def read_frame(self):
        first = await self.read(1)
        self._unread.insert(0, first[0] & ~DEFLATED)
        kind, body = await super().read_frame()
        if kind == Kind.MESSAGE:
            self.compressed.append(bool(first[0] & DEFLATED))
        if not first[0] & DEFLATED:
            return kind, body
        # In small pieces, or zlib would look further back than the window.
        stream, pieces = zlib.decompressobj(-self._window), []
        rest, piece_size = body + b"\0\0\xff\xff", 0 if self._window == 15 else 64
        while piece := stream.decompress(rest, piece_size):
            pieces.append(piece)
            rest = stream.unconsumed_tail
        return kind, b"".join(pieces)

    def part(self, first_byte, body):
        return bytes([first_byte]) + self.frame(body)[1:]

    async def send_deflated(self, *payloads):
        await self.write(b"".join(self.part(FINAL | DEFLATED | TEXT, one) for one in payloads))


@pytest.mark.parametrize("batched", [False, True])
async def test_autobahn_sends_and_receives_compressed_messages(start_router, serializer, batched):
    router = start_router(COMPRESSION)
    session, address = Session("realm1", {}), urlsplit(router.urls["ws"])
    factory = WampWebSocketClientFactory(
        lambda: session,
        url=address.geturl(),
        serializers=[SERIALIZERS[serializer](batched=batched)],
    )
    factory.setProtocolOptions(
        openHandshakeTimeout=0,
        perMessageCompressionOffers=[PerMessageDeflateOffer()],
        perMessageCompressionAccept=PerMessageDeflateResponseAccept,
    )
    loop = asyncio.get_running_loop()
    session._socket, protocol = await loop.create_connection(factory, "127.0.0.1", address.port)
    router.adopt(session)
    await soon(session._joined)
    # The events of the second subscription share the payload of the first's.
    exact, by_prefix = await session.watch("news.a"), await session.watch("news.", match="prefix")
    for value in ["small", records(1000), records(4000), records(300_000)]:
        await session.announce("news.a", value, exclude_me=False)
        assert (await exact.value(), await by_prefix.value()) == (value, value)
    traffic = protocol.trafficStats
    assert traffic.incomingOctetsWebSocketLevel < traffic.incomingOctetsAppLevel / 3
    assert traffic.outgoingOctetsWebSocketLevel < traffic.outgoingOctetsAppLevel / 3

    # Writes now end inside messages of each kind.
    session._socket.get_extra_info("socket").setsockopt(SOL_SOCKET, SO_RCVBUF, 1 << 16)
    session.stall()
    publisher = await router.bare("unix", "msgpack")
    values = (["small", records(20_000)] * 4 + [records(200_000)]) * 8
    await publisher.send(*([Wamp.PUBLISH, 1, {}, "news.a", [value]] for value in values))
    await publisher.sync()
    session.resume()
    assert await exact.values(len(values)) == await by_prefix.values(len(values)) == values


async def test_only_what_is_worth_it_is_compressed(start_router):
    router = start_router(COMPRESSION)
    client = await Deflating.open(router, protocol="wamp.2.msgpack")
    client.serializer, (_, client.encode, client.decode) = "msgpack", CODECS["msgpack"]
    await client.hello()
    await client.subscribe("news")
    publisher, values = await router.join(), ["x" * 300, records(4000), os.urandom(4000)]
    for value in values:
        await publisher.announce("news", value)
        assert (await client.expect(Wamp.EVENT))[4] == [value]
    assert client.compressed[-3:] == [False, True, False]


async def test_the_first_valid_offer_is_accepted_and_its_window_is_kept(start_router):
    router, name = start_router(COMPRESSION), "permessage-deflate"
    for offers, agreed in [
        ([f"{name}; client_max_window_bits"], AGREED),
        ([f'x-other, {name}; server_max_window_bits="10"'], f"{AGREED}; server_max_window_bits=10"),
        ([f"{name}; server_max_window_bits=16", f"{name}; client_max_window_bits=9"], AGREED),
        ([f"{name}; server_max_window_bits"], None),
        ([f"{name}; unknown"], None),
        ([f"{name}; server_no_context_takeover; server_no_context_takeover"], None),
    ]:
        assert (await Deflating.open(router, *offers)).agreed == agreed
    assert (await Deflating.open(start_router())).agreed is None

    clients = {
        bits: await Deflating.open(router, f"{name}; server_max_window_bits={bits}", window=bits)
        for bits in (15, 9, 8)
    }
    for client in clients.values():
        await client.hello()
        await client.subscribe("news")
    await (await router.join()).announce("news", value := records(3000) * 2)
    for bits, client in clients.items():
        assert (await client.expect(Wamp.EVENT))[4] == [value]
        assert client.compressed[-1] == (bits > 8)


async def test_a_compressed_message_may_come_in_fragments_or_end_in_a_final_block(start_router):
    router = start_router(COMPRESSION)
    inbox = await (await router.join()).watch("news")
    client = await Deflating.open(router)
    await client.send_deflated(deflate(client.encode([Wamp.HELLO, "realm1", ROLES])))
    await client.expect(Wamp.WELCOME)
    message = client.encode([Wamp.PUBLISH, 1, {}, "news", [value := records(400_000)]])
    payload, final = deflate(message), zlib.compress(message, wbits=-15)
    await client.write(client.part(DEFLATED | TEXT, payload[:7]) + client.frame(b"", Kind.PONG))
    await client.write(client.part(FINAL, payload[7:]))
    await client.send_deflated(final, final + b"\0", payload)
    await client.send(message)
    assert await inbox.values(5) == [value] * 5


async def test_a_bad_compressed_message_ends_only_its_sender(start_router):
    router = start_router(COMPRESSION + '[limits]\nmax_message = "1MiB"')
    whole = FINAL | DEFLATED | TEXT
    for joins, frames, code, cause in [
        (False, [(whole, deflate(b" " * 70_000))], 1009, "max_login_message"),
        # What follows the limit is not looked at.
        (True, [(whole, deflate(b" " * 1_100_000) + b"\xff" * 9)], 1009, "1048576 bytes"),
        (True, [(whole, b"\xff" * 9)], 1007, "DEFLATE"),
        (True, [(whole, deflate(records(4000).encode())[:-40])], 1007, "DEFLATE"),
        (True, [(whole, deflate(b'["\xff"]'))], 1007, "UTF-8"),
        (True, [(TEXT, b"["), (FINAL | DEFLATED, b"]")], 1002, "reserved bit"),
        (True, [(FINAL | DEFLATED | 9, b"")], 1002, "reserved bit"),
    ]:
        client = await Deflating.open(router)
        if joins:
            await client.hello()
        await client.write(b"".join(client.part(*frame) for frame in frames))
        ending = await client.ending()
        assert (ending.close_code, cause in ending.close_reason) == (code, True), ending
    await router.assert_serving()


@pytest.mark.one_process
async def test_inflated_batches_that_wait_count_in_max_input(start_router):
    limits = '[limits]\nmax_message = "1MiB"\nmax_input = "4MiB"\n'
    router = start_router(COMPRESSION + limits + '[[realm]]\nrate_limit = { bytes = "1B" }')
    clients = [await Deflating.open(router, protocol="wamp.2.json.batched") for _ in range(4)]
    for held, client in enumerate(clients):
        await metrics_reach(router, {"input_bytes": held * 1_000_000})
        await client.send(client.encode([Wamp.HELLO, "realm1", ROLES]) + b"\x1e")
        await client.read_frame()
        await client.send_deflated(deflate((b'[16,1,{},"news"]'.ljust(999) + b"\x1e") * 1000))
    _, abort = await clients[-1].read_frame()
    assert b"max_input" in abort


async def test_a_spilled_backlog_is_replayed_compressed_after_a_cut(start_router):
    router = start_router(COMPRESSION + '[overflow]\nmemory = "1MiB"')
    publisher, values = await router.bare("unix"), [records(size) for size in (20, 9000, 200_000)]
    query = "resume=a-secret-of-the-client"

    async def arrive():
        client = await Deflating.open(router, query=query)
        await client.hello()
        await client.subscribe("news")
        return client

    first = await arrive()
    for n in range(90):
        await publisher.send([Wamp.PUBLISH, n + 1, {}, "news", [n, values[n % 3]]])
    await eventually(router.spill_files)
    first.drop()
    second = await arrive()
    for n in range(90):
        assert (await second.expect(Wamp.EVENT))[4] == [n, values[n % 3]]
    assert any(second.compressed)
