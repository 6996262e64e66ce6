"""wss:// and tls://, with Autobahn and Python's own TLS."""

import socket
import ssl
from urllib.parse import urlsplit

import pytest

from harness import Refused, spillway
from harness.bare import Bare
from harness.certificates import Authority
from harness.dialing import join_at, trusting
from harness.waiting import PATIENCE

SECURE = ["wss://127.0.0.1:0", "tls://127.0.0.1:0"]


@pytest.fixture
def authority(scratch):
    return Authority(scratch)


@pytest.fixture
def start_secure(start_router, authority, scratch):
    def start(keys=""):
        keys = authority.issue("router").toml + keys
        config = "".join(f'[[listener]]\nurl = "{url}"\n{keys}\n' for url in SECURE)
        return start_router(config, listen=[*SECURE, f"unix://{scratch}/socket"])

    return start


def raw_socket_reply(router, context):
    address = urlsplit(router.urls["tls"])
    with (
        socket.create_connection((address.hostname, address.port), PATIENCE) as plain,
        context.wrap_socket(plain, server_hostname=address.hostname) as secure,
    ):
        secure.sendall(b"\x7f\xf1\0\0")
        return secure.recv(4)


@pytest.mark.parametrize("scheme", ["wss", "tls"])
@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
async def test_events_and_calls_cross_tls(start_secure, authority, scheme, version):
    router, tls = start_secure(), trusting(authority)
    tls.maximum_version = ssl.TLSVersion[version]
    one, other = await join_at(router, scheme, tls=tls), await join_at(router, scheme, tls=tls)
    await one.register(lambda text: text[::-1], "reverse")
    assert await other.call("reverse", "ab" * 200_000) == "ba" * 200_000
    await router.assert_serving(one, other)


@pytest.mark.parametrize("scheme", ["wss", "tls"])
async def test_a_stalled_subscriber_loses_nothing(start_secure, authority, scheme):
    router = start_secure()
    subscriber = await join_at(router, scheme, tls=trusting(authority))
    inbox = await subscriber.watch("news")
    subscriber.stall()
    await router.flood("news", 3000)
    backlog = await (await router.join("unix")).call(
        "spillway.session.backlog", session=subscriber.id
    )
    assert backlog["queued_events"] > 0
    subscriber.resume()
    assert await inbox.values(3000) == list(range(3000))


async def test_a_client_certificate_can_be_required(start_secure, authority, scratch):
    router = start_secure(f'client_ca = "{authority.file}"\nrequire_client_certificate = true')
    ada = trusting(authority, authority.issue("ada"))
    await router.assert_serving(await join_at(router, "wss", tls=ada))
    with pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"):
        raw_socket_reply(router, trusting(authority))
    await router.logged("TLS failed: peer did not return a certificate")
    with pytest.raises(ssl.SSLError, match="UNKNOWN_CA"):
        raw_socket_reply(router, trusting(authority, Authority(scratch, "other").issue("eve")))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_versions_before_1_2_are_refused(start_secure, authority):
    router, old = start_secure(), trusting(authority)
    old.set_ciphers("DEFAULT:@SECLEVEL=0")
    old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        raw_socket_reply(router, old)
    await router.logged("TLS failed: unsupported protocol")


async def test_plain_http_is_told_that_the_port_serves_tls(start_secure):
    router = start_secure()
    client = Bare(router.urls["wss"].replace("wss:", "ws:"))
    await client.connect()
    with pytest.raises(Refused, match="400"):
        await client.handshake()
    client.drop()
    await router.logged("this is plain text, but the port serves TLS")


@pytest.mark.parametrize(
    ("url", "keys", "line", "cause"),
    [
        ("wss", "", 2, "needs a `certificate`"),
        ("wss", 'certificate = "absent.crt"', 3, "absent.crt: No such file"),
        ("tls", 'certificate = "{a.certificate}"\nkey = "{b.key}"', 4, "the private key of"),
        ("tls", '{a.toml}client_ca = "{a.key}"', 5, "certificates of authorities"),
        ("tls", "{a.toml}require_client_certificate = true", 5, "needs `client_ca`"),
        ("ws", "{a.toml}", 3, "only a wss:// or tls:// listener"),
    ],
)
def test_check_finds_bad_tls_settings(scratch, authority, url, keys, line, cause):
    keys = keys.format(a=authority.issue("a"), b=authority.issue("b"))
    (scratch / "bad.toml").write_text(f'[[listener]]\nurl = "{url}://127.0.0.1:0"\n{keys}\n')
    result = spillway("check", "--config", scratch / "bad.toml")
    assert result.returncode != 0
    assert f"bad.toml:{line}:" in result.stdout
    assert cause in result.stdout


def test_a_secure_listen_flag_needs_its_listener():
    result = spillway("--listen", SECURE[0])
    assert result.returncode != 0
    assert "needs a certificate" in result.stdout
