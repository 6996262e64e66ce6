"""POST /publish and POST /call: bodies, answers and the HTTP around them."""

import asyncio
import json
import subprocess

import pytest
from autobahn.wamp.exception import ApplicationError
from autobahn.wamp.types import CallResult

from bridge.http_client import BRIDGE, Http, post, request
from harness import Wamp, eventually, spillway
from harness.certificates import Authority
from harness.dialing import trusting
from harness.http import fetch, scrape
from harness.proxies import ExampleNginx
from harness.waiting import PATIENCE

NEWS = {"topic": "news", "args": [1]}
STREAM = '[[realm]]\n[[realm.stream]]\nname = "orders"\ntopic = "orders"\n'


async def curl(*arguments):
    command = ["curl", "--silent", "--show-error", "--fail", "--noproxy", "*", *map(str, arguments)]
    run = await asyncio.to_thread(subprocess.check_output, command, timeout=PATIENCE)
    return json.loads(run)


async def test_curl_publishes_and_calls(start_bridge, scratch):
    router = start_bridge()
    url = router.urls["ws"].replace("ws://", "http://")
    subscriber, callee = await router.bare("tcp", "cbor"), await router.join()
    await subscriber.subscribe("news")
    await callee.register(lambda a, b: a + b, "add")

    body = '{"topic": "news", "args": ["hi"], "kwargs": {"n": 1}}'
    answer = await curl("--json", body, f"{url}/publish")
    event = await subscriber.expect(Wamp.EVENT)
    assert (answer, event[4:]) == ({"id": event[2]}, [["hi"], {"n": 1}])
    assert await curl("--json", '{"procedure": "add", "args": [2, 3]}', f"{url}/call") == {
        "args": [5]
    }

    large = scratch / "large.json"  # as an editor might save it; curl asks before it sends so much
    text = json.dumps({"procedure": "add", "args": ["a" * 1_200_000, "é"]}, indent=1)
    large.write_text(text, encoding="utf-8-sig", newline="\r\n")
    for chunked in ([], ["--header", "Transfer-Encoding: chunked"]):
        answer = await curl("--json", f"@{large}", *chunked, f"{url}/call")
        assert answer == {"args": ["a" * 1_200_000 + "é"]}


async def test_results_and_errors_have_crossbars_forms(start_bridge):
    def fail():
        raise ApplicationError("app.error.broken", "why", code=7)

    router = start_bridge()
    callee, client = await router.join(serializer="msgpack"), await Http.open(router)
    await callee.register(lambda *args, **kwargs: CallResult(*args, **kwargs), "echo")
    await callee.register(fail, "fail")
    for given, expected in [
        ({}, {"args": [None]}),
        ({"args": None, "kwargs": [], "options": {}}, {"args": [None]}),
        ({"args": [1, 2]}, {"args": [1, 2]}),
        ({"kwargs": {"a": 1}}, {"kwargs": {"a": 1}}),
        ({"args": [[]], "kwargs": {"a": 1}}, {"args": [[]], "kwargs": {"a": 1}}),
        ({"args": [1], "options": {"progress": True}}, {"args": [1]}),
        (
            {"procedure": "fail"},
            {"error": "app.error.broken", "args": ["why"], "kwargs": {"code": 7}},
        ),
    ]:
        response = await client.post("/call", {"procedure": "echo"} | given, method="PUT")
        assert (response.status, response.json) == (200, expected)
    missing = await client.post("/call", {"procedure": "nobody"})
    assert (missing.status, missing.json["error"]) == (200, "wamp.error.no_such_procedure")


async def test_a_list_is_published_in_order_with_an_answer_for_each(start_bridge):
    router = start_bridge(STREAM)
    subscriber = await router.bare()
    await subscriber.subscribe("news")
    await subscriber.subscribe("orders")
    items = [{"topic": ("news", "orders")[n % 2], "args": [n]} for n in range(300)]
    unwanted = [{"topic": "bad topic"}, NEWS | {"options": {"exclude": [subscriber.id]}}]
    client = await Http.open(router)
    assert (await client.post("/publish", [NEWS, {}])).is_refusal(400, "item 1")
    assert (await client.post("/publish", [])).json == []

    refused, excluded, *answers = (await client.post("/publish", unwanted + items)).json
    assert (refused["error"], list(excluded)) == ("wamp.error.invalid_uri", ["id"])
    events = [await subscriber.expect(Wamp.EVENT) for _ in items]
    assert [event[4] for event in events] == [item["args"] for item in items]
    assert [{"id": event[2]} for event in events] == answers


@pytest.mark.one_process
async def test_an_answer_on_a_streams_topic_outlives_a_crash_and_so_does_its_key(start_bridge):
    router = start_bridge(STREAM)
    orders = [{"topic": "orders", "args": [n]} for n in range(3)]
    first = await post(router, "/publish", orders, {"Idempotency-Key": "a"})
    await router.crash()

    router = start_bridge(STREAM, data_dir=router.data_dir)
    reader = await router.join()
    inbox = await reader.watch("orders")
    assert (await post(router, "/publish", orders, {"Idempotency-Key": "a"})).json == first.json
    await post(router, "/publish", {"topic": "orders", "args": [3]}, {"Idempotency-Key": "b"})
    assert await inbox.value() == 3
    stored = await reader.call("spillway.stream.read", "orders")
    assert [event["args"] for event in stored["events"]] == [[0], [1], [2], [3]]


async def test_an_event_that_is_not_retained_is_an_error_also_with_a_key(start_bridge):
    router = start_bridge('[limits]\nmax_retained = "1KiB"\n' + STREAM)
    order = {"topic": "orders", "args": ["x" * 2000], "options": {"retain": True}}
    plain = await post(router, "/publish", order)
    keyed = await post(router, "/publish", order, {"Idempotency-Key": "a"})
    assert keyed.json["error"] == "spillway.error.limit_exceeded"
    assert (keyed.status, keyed.json) == (plain.status, plain.json)


async def test_a_refusal_is_json_that_names_the_cause(start_bridge):
    router = start_bridge('[limits]\nmax_message = "2KiB"\nmax_nesting = 5')
    inbox = await (await router.join()).watch("news")
    chunked = {"Content-Length": None, "Transfer-Encoding": "chunked"}
    for body, headers, status, cause in [
        (b"", {}, 400, "empty"),
        (b'{"topic": "news"', {}, 400, "not valid JSON"),
        (b'{"topic": "\xff"}', {}, 400, "UTF-8"),
        ({"args": []}, {}, 400, "`topic` is missing"),
        (NEWS | {"args": {"a": 1}}, {}, 400, "`args` must be a list"),
        (NEWS | {"args": [[[[[1]]]]]}, {}, 400, "max_nesting"),
        (NEWS, {"Content-Type": "text/plain"}, 400, "application/json"),
        (NEWS, {"Content-Type": "application/json; charset=latin1"}, 400, "UTF-8"),
        (NEWS, {"Transfer-Encoding": "chunked"}, 400, "malformed"),
        (NEWS, {"Cookie": "x" * 20_000}, 431, "16384 bytes"),
        # Neither of these sends the body that it announces.
        (b"", {"Content-Length": 10**10}, 413, "max_message"),
        (b"801\r\n", chunked, 413, "max_message"),
    ]:
        assert (await post(router, "/publish", body, headers)).is_refusal(status, cause)
    assert (await post(router, "/publish", NEWS, method="DELETE")).is_refusal(405, "POST or PUT")
    assert (await post(router, "/publish?realm=other", NEWS)).is_refusal(404, "no realm")
    deepest = NEWS | {"args": [[[[2]]]]}
    assert "id" in (await post(router, "/publish", deepest, {"Content-Type": None})).json
    assert await inbox.value() == [[[2]]]


async def test_one_connection_serves_pipelined_requests_other_realms_and_routes(start_bridge):
    router = start_bridge('[[realm]]\nname = "realm1"\n[[realm]]\nname = "two"')
    inboxes = [await (await router.join(realm=name)).watch("news") for name in ("realm1", "two")]
    assert (await post(router, "/publish", NEWS)).is_refusal(404, "?realm=NAME")
    client = await Http.open(router)
    for n in range(40):
        client.send(f"/publish?realm={('realm1', 'two')[n // 5 % 2]}", NEWS | {"args": [n]})
    client.send("/healthz", method="GET")
    assert all(["id" in (await client.response()).json for _ in range(40)])
    assert (await client.response()).body == b"ok\n"
    for index, inbox in enumerate(inboxes):
        assert await inbox.values(20) == [n for n in range(40) if n // 5 % 2 == index]


async def test_a_client_that_leaves_still_publishes_and_its_call_is_cancelled(start_bridge):
    router = start_bridge()
    peer = await router.bare(roles={"callee": {"features": {"call_canceling": True}}})
    await peer.subscribe("news")
    await peer.request(Wamp.REGISTER, {}, "slow")
    client = await Http.open(router)
    client.send("/publish", NEWS)
    client.writer.write_eof()
    assert (await client.response()).json == {"id": (await peer.expect(Wamp.EVENT))[2]}

    client = await Http.open(router)
    client.send("/call", {"procedure": "slow"})
    invocation = await peer.expect(Wamp.INVOCATION)
    client.writer.close()
    assert (await peer.expect(Wamp.INTERRUPT))[1] == invocation[1]


async def test_a_call_that_never_returns_and_a_stalled_request_are_timed_out(start_bridge):
    router = start_bridge('[limits]\nhello_timeout = "2s"\nping_interval = 0\nping_timeout = "1s"')
    callee = await router.bare("tcp")
    await callee.request(Wamp.REGISTER, {}, "slow")
    stalled = await Http.open(router)
    stalled.writer.write(request("/publish", NEWS)[:-1])
    assert (await post(router, "/call", {"procedure": "slow"})).is_refusal(504, "1000 ms")
    assert (await stalled.response()).is_refusal(408, "in time")
    assert await stalled.is_closed()


@pytest.mark.one_process
async def test_a_shutdown_answers_what_is_in_progress(start_bridge):
    router = start_bridge()
    callee = await router.bare()
    await callee.request(Wamp.REGISTER, {}, "slow")
    idle, calling, sending = [await Http.open(router) for _ in range(3)]
    await idle.post("/publish", NEWS)
    sending.send("/publish", headers={"Content-Length": 10, "Expect": "100-continue"})
    assert (await sending.response()).status == 100
    calling.send("/call", {"procedure": "slow"})
    await callee.expect(Wamp.INVOCATION)
    router.stop()
    assert (await sending.response()).is_refusal(503, "shutting down")
    # That depends on whether the callee's session or the caller's ends first.
    error = (await calling.response()).json["error"]
    assert error in ("wamp.error.canceled", "wamp.close.system_shutdown")
    assert await idle.is_closed()


@pytest.mark.one_process
async def test_a_stalled_body_gives_its_room_in_max_input_to_one_that_waits(start_bridge):
    router = start_bridge('[limits]\nmax_message = "1MiB"\nmax_input = "2MiB"')
    for held in (1_000_000, 2_000_000):
        stalled = await Http.open(router)
        stalled.send("/publish", b" " * 1_000_000, {"Content-Length": 1_040_000})
        await eventually(lambda: scrape(router), lambda found, n=held: found["input_bytes"] >= n)
    assert "id" in (await post(router, "/publish", NEWS | {"args": ["x" * 900_000]})).json
    assert (await stalled.response()).is_refusal(503, "max_input")


@pytest.mark.one_process
async def test_requests_cross_tls_and_change_their_login_there(start_router, scratch):
    authority = Authority(scratch)
    router = start_router(BRIDGE.replace("ws:", "wss:") + authority.issue("r").toml, listen=[])
    client = await Http.open(router, router.urls["wss"], ssl=trusting(authority))
    for token in "aab":
        body = NEWS | {"args": ["x" * 100_000]}
        response = await client.post("/publish", body, {"Authorization": f"Bearer {token}"})
        assert "id" in response.json


@pytest.mark.one_process
async def test_each_client_of_a_proxys_connection_has_its_own_address(start_bridge, scratch):
    router = start_bridge(
        'trusted_proxies = ["127.0.0.1"]\n[limits]\nmax_connections_per_address = 1'
    )
    watcher = await router.join("unix")
    joins = await watcher.watch("wamp.session.on_join")
    one, other = await Http.open(router), await Http.open(router)
    for client, address in [(one, "192.0.2.1"), (other, "192.0.2.1"), (one, "192.0.2.2")]:
        assert "id" in (await client.post("/publish", NEWS, {"X-Forwarded-For": address})).json
        transport = (await joins.value())["transport"]
        assert (transport["type"], transport["peer"]) == ("http", f"{address}:0")

    callee = await router.bare("unix")
    await callee.request(Wamp.REGISTER, {}, "slow")
    one.send("/call", {"procedure": "slow"}, {"X-Forwarded-For": "192.0.2.2"})
    await callee.expect(Wamp.INVOCATION)
    second = await other.post("/publish", NEWS, {"X-Forwarded-For": "192.0.2.2"})
    assert second.is_refusal(429, "max_connections_per_address")

    upstream = router.urls["ws"].replace("ws:", "http:")
    routing = f"proxy_pass {upstream}/publish;"
    async with ExampleNginx(scratch / "nginx", routing) as nginx:
        assert "id" in await curl("--json", json.dumps(NEWS), f"127.0.0.1:{nginx.port}/ws")


async def test_the_bridge_is_off_by_default_and_needs_a_websocket_listener(router, scratch):
    response = await fetch(router, "/publish", "POST")
    assert (response.status, "bridge = true" in response.text) == (404, True)
    (scratch / "raw.toml").write_text(BRIDGE.replace("ws:", "tcp:"))
    assert "only a ws:// or wss://" in spillway("check", "--config", scratch / "raw.toml").stdout
