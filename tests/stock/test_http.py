"""The HTTP routes of a WebSocket listener."""

import re
import signal
import ssl

import pytest

from harness import Refused, eventually, spillway
from harness.certificates import Authority
from harness.http import fetch

ROUTES = ["healthz", "readyz", "metrics", "console"]
LISTENER = '[[listener]]\nurl = "ws://127.0.0.1:0"\n'


async def statuses(router):
    return {route: (await fetch(router, f"/{route}?a=b")).status for route in ROUTES}


async def status_read_by(bare):
    with pytest.raises(Refused) as not_upgraded:
        await bare.read_http_response()
    return not_upgraded.value.code


@pytest.mark.parametrize("route", ROUTES)
async def test_a_route_answers_get_and_head_and_still_upgrades(router, route):
    got = await fetch(router, f"/{route}")
    assert got.status == 200
    assert int(got.headers["Content-Length"]) == len(got.text.encode()) > 0
    assert (await fetch(router, f"/{route}", "POST")).status == 426

    head = await router.dial()
    await head.write(f"HEAD /{route} HTTP/1.0\r\n\r\n".encode())
    assert await status_read_by(head) == 200
    with pytest.raises(EOFError):
        await head.read(1)

    client = await router.dial()
    await client.upgrade("wamp.2.json", path=f"/{route}")
    await client.hello()


@pytest.mark.parametrize("route", ROUTES)
async def test_a_route_is_switched_off_alone_and_on_again_by_a_reload(start_router, route):
    router = start_router(f"{LISTENER}{route} = false")
    assert await statuses(router) == dict.fromkeys(ROUTES, 200) | {route: 404}
    assert (await fetch(router, "/console/main.js")).status == (404 if route == "console" else 200)
    await router.assert_serving()

    (router.data_dir.parent / "config.toml").write_text(LISTENER)
    router.process.send_signal(signal.SIGHUP)
    await router.logged("reloaded")
    assert await statuses(router) == dict.fromkeys(ROUTES, 200)


def test_a_raw_socket_cannot_be_given_a_route(scratch):
    (scratch / "a.toml").write_text('[[listener]]\nurl = "tcp://127.0.0.1:0"\nmetrics = true')
    result = spillway("check", "--config", scratch / "a.toml")
    assert result.returncode == 2
    assert re.search(r"a\.toml:3:.*listener\.metrics: only a ws://", result.stdout)


async def test_while_it_drains_the_router_is_alive_but_not_ready(start_router):
    router = start_router('shutdown_timeout = "60s"')
    slow = await router.bare("unix", "msgpack")
    await slow.subscribe("news")
    await router.flood("news", 400)
    assert (await fetch(router, "/readyz")).text == "ready\n"

    router.stop()
    unready = await eventually(lambda: fetch(router, "/readyz"), lambda got: got.status == 503)
    assert unready.text == "the router is shutting down\n"
    assert await statuses(router) == dict.fromkeys(ROUTES, 200) | {"readyz": 503}
    with pytest.raises(Refused) as refused:
        await router.bare()
    assert refused.value.code == 503
    with pytest.raises(ConnectionRefusedError):
        await router.dial("tcp")

    await slow.ending()
    slow.drop()
    assert await router.exited() == 0


async def test_a_router_at_its_connection_limit_can_still_be_watched(start_router):
    router = start_router("[limits]\nmax_connections = 1")
    await router.bare()
    assert await statuses(router) == dict.fromkeys(ROUTES, 200)
    assert (await fetch(router, "/other")).status == 503
    silent = await router.dial()
    assert await status_read_by(silent) == 503


async def test_a_client_that_leaves_before_its_answer_harms_nobody(router):
    for path in ("/metrics", "/readyz", "/console/chart.min.js") * 10:
        client = await router.dial()
        await client.write(f"GET {path} HTTP/1.1\r\n\r\n".encode())
        client.drop()
    await router.assert_serving()


async def test_the_console_serves_only_its_own_files_under_a_strict_policy(router):
    page = await fetch(router, "/console")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    files = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert "console/main.js" in files
    assert {(await fetch(router, f"/{name}")).status for name in files} == {200}
    assert (await fetch(router, "/console/")).headers["Location"] == "../console"
    for path in ("/console/../config.toml", "/console//etc/passwd", "/console/nothing.js"):
        assert (await fetch(router, path)).status == 404


async def test_a_large_file_arrives_whole_over_tls(start_router, scratch):
    authority = Authority(scratch)
    config = '[[listener]]\nurl = "wss://127.0.0.1:0"\n' + authority.issue("router").toml
    router = start_router(config, listen=["wss://127.0.0.1:0", "ws://127.0.0.1:0"])
    tls = ssl.create_default_context(cafile=authority.file)
    secure = await fetch(router, "/console/chart.min.js", tls=tls)
    assert len(secure.text) > 100_000
    assert secure.text == (await fetch(router, "/console/chart.min.js")).text
