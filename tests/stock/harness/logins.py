"""Logs in with Autobahn's own authenticators."""

import asyncio
from urllib.parse import urlsplit

from autobahn.asyncio.websocket import WampWebSocketClientFactory
from autobahn.wamp.auth import create_authenticator

from harness.session import Session
from harness.waiting import soon


class LoginSession(Session):
    authenticator = None

    def onChallenge(self, challenge):
        return self.authenticator.on_challenge(self, challenge)


async def log_in(router, method, authid=None, *, realm="realm1", tls=None, **secrets):
    """`secrets` go to the authenticator. With `tls`, an SSLContext, it connects by wss://."""
    hello = {"authmethods": [method], "authid": authid}
    session = LoginSession(realm, hello)
    if secrets:
        session.authenticator = create_authenticator(method, authid=authid, **secrets)
        hello["authextra"] = session.authenticator.authextra
    url = router.urls["wss" if tls else "ws"]
    address = urlsplit(url)
    factory = WampWebSocketClientFactory(lambda: session, url=url)
    factory.setProtocolOptions(openHandshakeTimeout=0)
    session._socket, _ = await asyncio.get_running_loop().create_connection(
        factory, address.hostname, address.port, ssl=tls
    )
    router.adopt(session)
    session.details = await soon(session._joined)
    session.id = session.details.session
    return session
