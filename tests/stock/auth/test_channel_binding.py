"""A cryptosign signature that is bound to one TLS connection is worthless on another."""

import contextlib
import hashlib
import json
import socket
import ssl
from urllib.parse import urlsplit

import pytest
from nacl.signing import SigningKey

from harness import Wamp
from harness.bare import ROLES
from harness.certificates import Authority
from harness.waiting import PATIENCE

KEY = SigningKey(bytes(range(32)))
PUBLIC_KEY = bytes(KEY.verify_key).hex()


class Login:
    """A raw socket over TLS that has been sent its challenge."""

    def __init__(self, stream):
        self.stream = stream
        self.file = stream.makefile("rb")
        stream.sendall(b"\x7f\xf1\0\0")
        self.file.read(4)
        extra = {"pubkey": PUBLIC_KEY, "channel_binding": "tls-unique"}
        hello = ROLES | {"authmethods": ["cryptosign"], "authextra": extra}
        _, _, self.challenge = self.ask([Wamp.HELLO, "realm1", hello])

    @property
    def channel(self):
        return hashlib.sha256(self.stream.get_channel_binding("tls-unique")).digest()

    def ask(self, message):
        body = json.dumps(message).encode()
        self.stream.sendall(len(body).to_bytes(4) + body)
        return json.loads(self.file.read(int.from_bytes(self.file.read(4))))

    def is_admitted_on(self, channel):
        nonce = bytes.fromhex(self.challenge["challenge"])
        signed = KEY.sign(bytes(a ^ b for a, b in zip(nonce, channel, strict=True)))
        return self.ask([5, signed.signature.hex(), {}])[0] == Wamp.WELCOME


@pytest.fixture
def begin_login(start_router, scratch):
    authority = Authority(scratch)
    router = start_router(
        f"""
        [[listener]]
        url = "tls://127.0.0.1:0"
        {authority.issue("router").toml}
        [[realm]]
        user = [{{authid = "ada", role = "trusted", public_keys = ["{PUBLIC_KEY}"]}}]
        """,
        listen=[],
    )
    address = urlsplit(router.urls["tls"])
    with contextlib.ExitStack() as streams:

        def begin(version):
            tls = ssl.create_default_context(cafile=authority.file)
            tls.maximum_version = version
            plain = socket.create_connection((address.hostname, address.port), PATIENCE)
            stream = streams.enter_context(tls.wrap_socket(plain, server_hostname=address.hostname))
            login = Login(stream)
            streams.enter_context(login.file)
            return login

        yield begin


def test_only_a_signature_for_this_connection_is_taken(begin_login):
    own, relayed, unbound = (begin_login(ssl.TLSVersion.TLSv1_2) for _ in range(3))
    assert own.challenge["channel_binding"] == "tls-unique"
    assert not relayed.is_admitted_on(own.channel)
    assert not unbound.is_admitted_on(bytes(32))
    assert own.is_admitted_on(own.channel)


def test_the_challenge_says_where_a_connection_has_no_such_binding(begin_login):
    login = begin_login(ssl.TLSVersion.TLSv1_3)
    assert login.challenge["channel_binding"] is None
    assert login.is_admitted_on(bytes(32))
