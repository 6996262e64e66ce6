"""`trusted_proxies` and `proxy_protocol`: behind a real nginx and HAProxy, and on the wire."""

import signal
import ssl

import pytest

from harness import Refused, Wamp, eventually, spillway
from harness.bare import ROLES
from harness.certificates import Authority
from harness.http import scrape
from harness.proxies import ForwardingNginx, HAProxy
from harness.visitor import visit
from resume.wire import ID

TRUSTED = 'trusted_proxies = ["127.0.0.1/32"]\n'
PROXY_PROTOCOL = TRUSTED + "proxy_protocol = true\n"
FORGED = ["X-Forwarded-For: 198.51.100.1"]
HEADER = b"PROXY TCP4 192.0.2.1 127.0.0.1 4711 80\r\n"


def listener(keys, scheme="ws"):
    return f'[[listener]]\nurl = "{scheme}://127.0.0.1:0"\n{keys}\n'


@pytest.fixture
def serve(start_router):
    """A router whose only listener has those keys."""
    return lambda keys, scheme="ws": start_router(listener(keys, scheme), listen=[])


async def peer_of(client):
    await client.hello()
    reply = await client.request(Wamp.CALL, {}, "wamp.session.get", [client.id])
    return reply[3][0]["transport"]["peer"]


async def refusal_of(*arguments, **options):
    with pytest.raises(Refused) as refusal:
        await visit(*arguments, **options)
    return refusal.value.code


@pytest.mark.parametrize("kind", [ForwardingNginx, HAProxy])
async def test_an_http_proxy_names_its_client_whatever_that_claims(serve, scratch, kind):
    router = serve(TRUSTED)
    async with kind(scratch / "proxy", router.urls["ws"]) as proxy:
        for headers in ([], FORGED, ["X-Forwarded-For: 127.0.0.1", 'X-Forwarded-For: ", [']):
            client = await visit(router, proxy.url, "127.0.0.7", headers=headers)
            assert await peer_of(client) == "127.0.0.7:0"

        foreign = ["Origin: https://elsewhere.example"]
        assert await refusal_of(router, proxy.url, "127.0.0.8", headers=foreign) == 403
        await router.logged("refused 127.0.0.8:0: pages from")


@pytest.mark.parametrize(
    ("scheme", "server"),
    [
        ("ws", "send-proxy"),
        ("tls", "send-proxy"),
        ("tcp", "send-proxy-v2"),
        ("wss", "send-proxy-v2 proxy-v2-options crc32c"),
    ],
)
async def test_haproxy_names_its_client_on_any_listener(serve, scratch, scheme, server):
    keys, tls = PROXY_PROTOCOL, None
    if scheme in ("wss", "tls"):
        authority = Authority(scratch)
        keys += authority.issue("router").toml
        tls = ssl.create_default_context(cafile=authority.file)
    router = serve(keys, scheme)
    async with HAProxy(scratch / "proxy", router.urls[scheme], server) as proxy:
        client = await visit(router, proxy.url, "127.0.0.7", tls=tls, headers=FORGED)
        assert await peer_of(client) == client.address

    in_one_segment = await visit(router, router.urls[scheme], tls=tls, preface=HEADER)
    assert await peer_of(in_one_segment) == "192.0.2.1:4711"


async def test_headers_from_an_address_that_is_not_trusted_change_nothing(serve):
    router = serve(PROXY_PROTOCOL)
    url = router.urls["ws"]
    client = await visit(router, url, "127.0.0.7", headers=FORGED)
    assert await peer_of(client) == client.address

    assert await refusal_of(router, url, "127.0.0.7", preface=HEADER) == 400
    await router.logged(r"refused 127.0.0.7:\d+: a PROXY header needs proxy_protocol")
    assert "192.0.2.1" not in router.log


async def test_a_trusted_address_must_send_its_header_and_may_name_nobody(serve):
    router = serve(PROXY_PROTOCOL)
    url = router.urls["ws"]
    assert await refusal_of(router, url) == 400
    await router.logged("it sent no PROXY header")
    for preface in (b"PROXY UNKNOWN\r\n", b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0"):
        client = await visit(router, url, preface=preface, headers=FORGED)
        assert await peer_of(client) == client.address

    another_proxy = HEADER.replace(b"192.0.2.1", b"127.0.0.1")
    client = await visit(router, url, preface=another_proxy, headers=FORGED)
    assert await peer_of(client) == "198.51.100.1:0"


async def test_a_reload_changes_whom_a_listener_trusts(serve):
    router = serve("")
    direct = await visit(router, router.urls["ws"], headers=FORGED)
    assert await peer_of(direct) == direct.address
    assert "admits anyone" not in router.log

    (router.data_dir.parent / "config.toml").write_text("spread_after = 1\n" + listener(TRUSTED))
    router.process.send_signal(signal.SIGHUP)
    await router.logged("reloaded the")
    assert "need a restart" not in router.log
    assert "realm realm1 admits anyone who can reach the proxy" in router.log
    assert await peer_of(await visit(router, router.urls["ws"], headers=FORGED)) == "198.51.100.1:0"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (listener('trusted_proxies = ["proxy.example"]'), "is not an address or a network"),
        (listener('trusted_proxies = ["10.0.0.1/8"]'), "has bits set past its prefix"),
        (listener("proxy_protocol = true"), "it needs `trusted_proxies`"),
        (f'[[listener]]\nurl = "unix:///run/s"\n{TRUSTED}', "a Unix socket has no addresses"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_line(scratch, text, complaint):
    (scratch / "config.toml").write_text(text)
    result = spillway("check", "--config", scratch / "config.toml")
    assert result.returncode != 0
    assert "config.toml:3" in result.stdout
    assert complaint in result.stdout


async def test_an_address_is_limited_over_all_listeners_and_proxies(start_router, scratch):
    config = "limits.max_connections_per_address = 2\n"
    router = start_router(config + listener(TRUSTED) + listener(PROXY_PROTOCOL, "tcp"), listen=[])
    async with (
        ForwardingNginx(scratch / "nginx", router.urls["ws"]) as nginx,
        HAProxy(scratch / "haproxy", router.urls["tcp"], "send-proxy-v2") as haproxy,
    ):
        first = await visit(router, nginx.url, "127.0.0.7")
        await visit(router, haproxy.url, "127.0.0.7")
        for url, code in ((nginx.url, 429), (router.urls["ws"], 429), (router.urls["tcp"], 4)):
            assert await refusal_of(router, url, "127.0.0.7") == code
        fourth = HEADER.replace(b"192.0.2.1", b"127.0.0.7")
        assert await refusal_of(router, router.urls["tcp"], preface=fourth) == 4
        await router.logged(
            "refused 127.0.0.7:0: .* 2 connections: see max_connections_per_address"
        )
        counts = await scrape(router)
        assert counts["connections_limited_total{limit=max_connections_per_address}"] == 4

        for source in ("127.0.0.8", "127.0.0.8", "127.0.0.1", "127.0.0.1", "127.0.0.1"):
            await (await visit(router, nginx.url, source)).hello()

        async def can_connect():
            try:
                return await visit(router, nginx.url, "127.0.0.7")
            except Refused:
                return None

        await first.hello()
        first.drop()
        await eventually(can_connect)


async def test_an_authid_at_its_limit_may_still_replace_its_own_connection(start_router):
    router = start_router("limits.max_connections_per_authid = 1")
    url = f"{router.urls['ws']}?resume={ID}"
    await (await visit(router, url)).hello(authid="ada")

    for other_url in (router.urls["tcp"], url + "-of-another"):
        other = await visit(router, other_url)
        await other.send([Wamp.HELLO, "realm1", ROLES | {"authid": "ada"}])
        details, reason = (await other.ending()).farewell
        assert reason == "spillway.error.limit_exceeded"
        assert "max_connections_per_authid" in details["message"]
    assert (await scrape(router))["logins_refused_total{reason=limit_exceeded}"] == 2

    returned = await visit(router, url)
    await returned.hello(authid="ada")
    assert returned.welcome["authextra"]["resumed"] is True
    await router.bare(authid="bob")
