"""Which web pages may open a WebSocket."""

import asyncio
from urllib.parse import urlsplit

import pytest

from harness import soon, spillway


async def upgrade(router, origin, host=None):
    """The status and the body of the answer to a browser's request."""
    address = urlsplit(router.urls["ws"])
    reader, writer = await soon(asyncio.open_connection(address.hostname, address.port))
    writer.write(
        f"GET / HTTP/1.1\r\nHost: {host or address.netloc}\r\nOrigin: {origin}\r\n"
        "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAECAwQFBgcICQoLDA0ODw==\r\n"
        "Sec-WebSocket-Protocol: wamp.2.json\r\n\r\n".encode()
    )
    status = int((await soon(reader.readuntil(b"\r\n\r\n"))).split()[1])
    body = b"" if status == 101 else await soon(reader.read())
    writer.close()
    return status, body.decode()


@pytest.mark.parametrize("origin", ["http://localhost:3000", "http://127.0.0.1", "http://[::1]:81"])
async def test_a_page_from_this_machine_connects(router, origin):
    assert await upgrade(router, origin) == (101, "")


@pytest.mark.parametrize("origin", ["https://site.test", "null", "http://localhost.site.test"])
async def test_any_other_page_is_told_which_key_to_set(router, origin):
    status, body = await upgrade(router, origin)
    assert status == 403
    assert origin in body
    assert "`origins`" in body
    await router.logged("refused .* may not connect")


async def test_a_site_that_points_its_name_at_loopback_is_refused(router):
    status, _ = await upgrade(router, "http://site.test:8080", host="site.test:8080")
    assert status == 403


async def test_a_list_replaces_the_default_and_spares_other_programs(start_router):
    router = start_router(
        '[[listener]]\nurl = "ws://127.0.0.1:0"\norigins = ["https://*.site.test", "null"]'
    )
    origins = ["https://app.site.test", "null", "http://app.site.test", "http://localhost"]
    assert [(await upgrade(router, origin))[0] for origin in origins] == [101, 101, 403, 403]
    await router.assert_serving()


@pytest.mark.parametrize(
    ("scheme", "origins", "cause"),
    [
        ("ws", '["site.test"]', "not the origin of a page"),
        ("ws", '"*"', "a list"),
        ("tcp", '["*"]', "only a ws:// or wss:// listener"),
    ],
)
def test_check_finds_bad_origins(scratch, scheme, origins, cause):
    config = f'[[listener]]\nurl = "{scheme}://127.0.0.1:0"\norigins = {origins}\n'
    (scratch / "bad.toml").write_text(config)
    result = spillway("check", "--config", scratch / "bad.toml")
    assert result.returncode != 0
    assert "bad.toml:3:" in result.stdout
    assert cause in result.stdout
