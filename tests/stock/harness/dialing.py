"""Autobahn sessions over TLS, or with a choice of WebSocket options."""

import asyncio
import ssl
from urllib.parse import urlsplit

from autobahn.asyncio.rawsocket import WampRawSocketClientFactory
from autobahn.asyncio.websocket import WampWebSocketClientFactory

from harness.session import SERIALIZERS, RawSocket, Session
from harness.waiting import soon


def trusting(authority, identity=None):
    context = ssl.create_default_context(cafile=authority.file)
    if identity:
        context.load_cert_chain(identity.certificate, identity.key)
    return context


async def join_at(router, scheme, *, tls=None, serializers=None, query="", **hello):
    """Without `serializers`, a WebSocket offers all that Autobahn offers by itself."""
    url = router.urls[scheme] + query
    session, address = Session("realm1", hello), urlsplit(url)
    if scheme in ("ws", "wss"):
        factory = WampWebSocketClientFactory(lambda: session, url=url, serializers=serializers)
        factory.setProtocolOptions(openHandshakeTimeout=0)
    else:
        factory = WampRawSocketClientFactory(lambda: session, serializer=SERIALIZERS["msgpack"]())
        factory.protocol = RawSocket
    session._socket, session.protocol = await soon(
        asyncio.get_running_loop().create_connection(
            factory, address.hostname, address.port, ssl=tls
        )
    )
    router.adopt(session)
    session.details = await soon(session._joined)
    session.id = session.details.session
    return session
