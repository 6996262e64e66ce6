"""Who an HTTP request is, and what it may do."""

import json
import time

import pytest

from auth.token_issuer import ROLES, as_root, jwt_table, key_for
from bridge.http_client import Http, basic, post, signed
from harness import Wamp, eventually
from harness.http import scrape
from harness.logins import log_in

NEWS = {"topic": "news", "args": [1]}
USERS = """
[[realm]]
auth = { anonymous = "guest", max_failures = 2, failure_window = "1h" }
user = [
  { authid = "ada", role = "writer", ticket = "open:sesame", secret = "ada's secret" },
  { authid = "bob", role = "writer", ticket = "bob's ticket" },
  { authid = "root", role = "trusted", ticket = "root's ticket" },
]
stream = [{ name = "orders", topic = "orders" }]

[[realm.role]]
name = "guest"
permission = [{ uri = "news", allow = ["subscribe"] }]

[[realm.role]]
name = "writer"
resume = true
permission = [{ uri = "", match = "prefix", allow = ["publish", "subscribe"], disclose = true }]
"""
ADA, BOB = basic("ada", "open:sesame"), basic("bob", "bob's ticket")


async def wait_until_ended(root, authid):
    """on_leave is too early: the connection's thread may not know yet, and a request then gets 503.

    That thread gives the history the session's traffic once it has let go of the session.
    """
    await eventually(
        lambda: root.call("spillway.session.history", authid=authid),
        lambda ended: ended and all(session["received"] is not None for session in ended),
    )


async def test_each_request_of_a_connection_has_the_rights_of_its_own_login(start_bridge):
    router = start_bridge(USERS)
    subscriber = await router.bare()
    await subscriber.subscribe("news")
    browser = await log_in(router, "ticket", "ada", ticket="open:sesame")
    client = await Http.open(router)
    for authid, headers in [("ada", ADA), ("ada", ADA), ("bob", BOB)]:
        await client.post("/publish", NEWS, headers)
        assert (await subscriber.expect(Wamp.EVENT))[3]["publisher_authid"] == authid
    anonymous = await client.post("/publish", NEWS)
    assert anonymous.is_refusal(200, "news")
    assert anonymous.json["error"] == "wamp.error.not_authorized"
    await router.assert_serving(browser)  # which a resumable session of ada would have replaced


@pytest.mark.one_process
async def test_a_wrong_login_is_refused_before_its_body_and_then_locked_out(start_bridge):
    router = start_bridge(USERS)
    for header in ("Bearer nonsense", "Basic !!!", "Digest x"):
        assert (await post(router, "/publish", NEWS, {"Authorization": header})).status == 401
    waiting = {"Content-Length": 1_000_000, "Expect": "100-continue"}
    for _ in range(2):
        response = await post(router, "/publish", b"", basic("ada", "wrong") | waiting)
        assert response.is_refusal(401, "not accepted")
    assert (await post(router, "/publish", NEWS, ADA)).is_refusal(429, "too many logins")
    assert "id" in (await post(router, "/publish", NEWS, BOB)).json


async def test_a_bearer_token_has_its_own_topics_until_it_expires(start_bridge):
    key = key_for("HS256")
    router = start_bridge(ROLES + jwt_table(secret=key.private, leeway="0s"))
    root = await as_root(router)
    own = {"topic": "driver.ann.news"}
    for seconds in range(2, 12):  # a slow machine may need a longer life
        bearer = {"Authorization": f"Bearer {key.token(exp=int(time.time()) + seconds)}"}
        client = await Http.open(router)
        if (response := await client.post("/publish", own, bearer)).status == 200:
            break
    assert "id" in response.json
    await wait_until_ended(root, "ann")
    assert (await client.post("/publish", own, bearer)).is_refusal(401, "not accepted")

    other = {"Authorization": f"Bearer {key.token(sub='bob')}"}
    assert (await post(router, "/publish", own, other)).json["error"] == "wamp.error.not_authorized"


async def test_a_connection_outlives_the_end_of_its_session(start_bridge):
    router = start_bridge(USERS)
    root = await log_in(router, "ticket", "root", ticket="root's ticket")
    client = await Http.open(router)
    await client.post("/publish", NEWS, BOB)
    await root.call("wamp.session.kill_by_authid", "bob")
    await wait_until_ended(root, "bob")
    assert "id" in (await client.post("/publish", NEWS, BOB)).json


@pytest.mark.one_process
async def test_a_signed_request_is_accepted_once_even_across_a_restart(start_bridge):
    router, body = start_bridge(USERS), json.dumps(NEWS).encode()
    subscriber = await router.bare()
    await subscriber.subscribe("news")
    client = await Http.open(router)
    targets = [signed("/publish", body, "ada", "ada's secret") for _ in range(2)]
    for target in targets:
        published = (await client.post(target, body)).json["id"]
        assert (await subscriber.expect(Wamp.EVENT))[2] == published

    fresh = signed("/publish", body, "ada", "ada's secret")
    assert (await client.post(fresh, body + b" ")).is_refusal(401, "signature")
    for target, status, cause in [
        (targets[0], 401, "received before"),
        (targets[1].replace("%3D", ""), 401, "received before"),
        (signed("/publish", body, "ada", "a guess"), 401, "not accepted"),
        (signed("/publish", body, "bob", "nobody's secret"), 401, "not accepted"),
        (signed("/publish", body, "ada", "ada's secret", shift=-400), 400, "300 s"),
        (fresh.replace("nonce", "once"), 400, "`nonce`"),
    ]:
        assert (await post(router, target, body)).is_refusal(status, cause)

    await router.crash()
    router = start_bridge(USERS)
    assert (await post(router, targets[0], body)).is_refusal(401, "cannot rule out a replay")
    assert "id" in (await post(router, signed("/publish", body, "ada", "ada's secret"), body)).json


async def test_an_idempotency_key_belongs_to_its_user(start_bridge):
    router = start_bridge(USERS)
    inbox = await (await log_in(router, "ticket", "root", ticket="root's ticket")).watch("orders")
    for n, (login, key) in enumerate([(ADA, "k"), (ADA, "k"), (BOB, "k"), (ADA, "other")]):
        body = {"topic": "orders", "args": [n]}
        assert "id" in (await post(router, "/publish", body, login | {"Idempotency-Key": key})).json
    assert await inbox.values(3) == [0, 2, 3]


@pytest.mark.one_process
async def test_a_login_has_one_rate_limit_for_all_its_connections(start_bridge):
    router = start_bridge(USERS + 'rate_limit = { bytes = "1kB", burst = "1s" }')
    assert "id" in (await post(router, "/publish", NEWS, ADA)).json
    (await Http.open(router)).send("/publish", NEWS | {"args": ["x" * 200_000]}, ADA)
    await eventually(lambda: scrape(router), lambda found: found["rate_limited_seconds_total"] > 99)
    assert (await post(router, "/publish", NEWS, ADA)).is_refusal(429, "rate_limit")
    assert "id" in (await post(router, "/publish", NEWS, BOB)).json


async def test_a_page_needs_an_allowed_origin_and_a_preflight(start_bridge):
    router = start_bridge()
    rebound = {"Origin": "http://evil.example:8080", "Host": "evil.example:8080"}
    for headers in ({"Origin": "https://evil.example"}, {"Origin": "null"}, rebound):
        assert (await post(router, "/publish", NEWS, headers)).is_refusal(403, "`origins`")
    local = {"Origin": "http://localhost:3000"}
    untyped = await post(router, "/publish", NEWS, local | {"Content-Type": None})
    assert untyped.is_refusal(400, "application/json")
    preflight = await post(router, "/publish", None, local, method="OPTIONS")
    assert "access-control-allow-origin" not in preflight.headers

    router = start_bridge('origins = ["https://app.example"]')
    client, page = await Http.open(router), {"Origin": "https://app.example"}
    preflight = await client.post("/publish", None, page, method="OPTIONS")
    assert "Authorization" in preflight.headers["access-control-allow-headers"]
    response = await client.post("/publish", NEWS, page)
    assert response.headers["access-control-allow-origin"] == "https://app.example"
    assert "id" in response.json
    assert (await client.post("/publish", NEWS, local)).status == 403
