"""Webhooks against a real HTTP server. tests/webhooks has the timing of their retries."""

import base64
import json
import os
import ssl
import subprocess
from pathlib import Path

import pytest

from harness.endpoint import Endpoint
from harness.router import spillway
from harness.streams import ORDERS, ask
from harness.waiting import eventually

VERIFY = """
const { Webhook } = require("standardwebhooks");
const [secret, body, headers] = JSON.parse(require("fs").readFileSync(0));
console.log(JSON.stringify(new Webhook(secret).verify(body, headers)));
"""


def webhook(url, queue="billing", **keys):
    keys = {"stream": "orders", "queue": queue, "url": url, **keys}
    return "[[realm.webhook]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())


def verify(secret, body, headers):
    """Runs the Standard Webhooks package, as a receiver would."""
    return subprocess.run(
        ["node", "--input-type=commonjs", "-e", VERIFY],
        input=json.dumps([secret, body.decode(), headers]),
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        check=False,
    )


async def settled(session, dead=0):
    wanted = {"pending": 0, "in_flight": 0, "dead": dead}
    await eventually(lambda: ask(session, "queue.stats", "orders", "billing"), wanted.__eq__)


async def test_the_standard_webhooks_package_verifies_a_delivery(start_router):
    secret = "whsec_" + base64.b64encode(os.urandom(32)).decode()
    async with Endpoint() as endpoint:
        router = start_router(ORDERS + webhook(f"{endpoint.url}/hooks?v=1", secret=secret))
        session = await router.join("tcp", "msgpack")
        await session.announce("shop.order.new", "naïve ☃\r\nX: 1", total=12.5)

        request = await endpoint.next()
        assert request.line == "POST /hooks?v=1 HTTP/1.1"
        assert request.headers["content-type"] == "application/json"
        verified = verify(secret, request.body, request.headers)
        assert verified.returncode == 0, verified.stderr
        event = json.loads(verified.stdout)
        assert (event["sequence"], event["topic"]) == (1, "shop.order.new")
        assert (event["args"], event["kwargs"]) == (["naïve ☃\r\nX: 1"], {"total": 12.5})
        forged = verify(secret, request.body.replace(b"12.5", b"99.5"), request.headers)
        assert "No matching signature" in forged.stderr

        request.answer(200, b"x" * 1_000_000)  # an answer of any length counts
        await settled(session)


async def test_a_redirect_is_not_followed_and_ends_as_a_dead_letter(start_router, monkeypatch):
    async with Endpoint() as endpoint, Endpoint() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.delenv("NO_PROXY", raising=False)
        config = webhook(f"{endpoint.url}/s3cr3t", first_retry="10ms", max_attempts=3)
        router = start_router(ORDERS + config)
        session = await router.join()
        await session.announce("shop.order.new", 1)

        ids = set()
        for attempt, status in enumerate([301, 307, 500], start=1):
            request = await endpoint.next()
            assert json.loads(request.body)["attempt"] == attempt
            assert "webhook-signature" not in request.headers
            ids.add(request.headers["webhook-id"])
            request.answer(status, Location=elsewhere.url)
        await settled(session, dead=1)
        assert len(ids) == 1
        assert elsewhere.requests.empty()

        assert await ask(session, "queue.requeue", "orders", "billing", 1)
        (await endpoint.next()).answer(202)
        await settled(session)


@pytest.mark.one_process
async def test_the_list_of_webhooks_has_the_last_error_until_a_success(start_router):
    async with Endpoint() as endpoint:
        router = start_router(ORDERS + webhook(f"{endpoint.url}/s3cr3t", first_retry="10ms"))
        session = await router.join()
        await session.announce("shop.order.new", 1)
        (await endpoint.next()).answer(500)
        retry = await endpoint.next()
        (failing,) = await session.call("spillway.webhook.list")
        wanted = {"stream": "orders", "queue": "billing", "joined": True, "in_flight": 1}
        assert (wanted | {"failed": 1, "last_error": "status 500"}).items() <= failing.items()
        assert "s3cr3t" not in str(failing)

        retry.answer(200)
        await settled(session)
        (working,) = await session.call("spillway.webhook.list")
        assert (working["delivered"], working["last_error"]) == (1, None)


@pytest.mark.one_process
async def test_an_endpoint_that_hangs_times_out_and_holds_up_nothing(start_router):
    async with Endpoint() as hanging, Endpoint() as impatient, Endpoint() as healthy:
        router = start_router(
            ORDERS
            + webhook(hanging.url, "hanging", timeout="10m", max_in_flight=2)
            + webhook(f"{impatient.url}/s3cr3t", "impatient", timeout="50ms")
            + webhook(healthy.url)
        )
        session = await router.join()
        for n in range(40):
            await session.announce("shop.order.new", n)
        for _ in range(40):
            (await healthy.next()).answer(204)
        await settled(session)
        await eventually(hanging.requests.qsize)
        assert hanging.requests.qsize() <= 2
        await router.logged(r'webhook to 127.0.0.1 for queue "impatient".*(timed out|[Tt]imeout)')
        assert "s3cr3t" not in router.log
        router.stop()
        assert await router.exited() == 0


@pytest.mark.one_process
async def test_retry_after_is_read_from_the_answer(start_router):
    async with Endpoint() as endpoint:
        router = start_router(ORDERS + webhook(endpoint.url))
        await (await router.join()).announce("shop.order.new", 1)
        (await endpoint.next()).answer(503, Retry_After=120)
        await router.logged("failed with status 503; the next is in 120000 ms")


@pytest.mark.one_process
@pytest.mark.parametrize("end", ["stop", "crash"])
async def test_an_unanswered_event_comes_again_after_a_restart(start_router, end):
    async with Endpoint() as endpoint:
        config = ORDERS + webhook(endpoint.url, max_attempts=1)
        router = start_router(config)
        await (await router.join()).announce("shop.order.new", 1)
        first = await endpoint.next()
        if end == "crash":
            await router.crash()
        router.stop()
        await router.exited()

        start_router(config, data_dir=router.data_dir)
        assert (await endpoint.next()).headers["webhook-id"] == first.headers["webhook-id"]


def self_signed(key, certificate):
    """Writes the two files, and returns a server's settings."""
    command = "openssl req -x509 -newkey ed25519 -nodes -days 1 -subj /CN=hook"
    command += f" -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {certificate}"
    subprocess.run(command.split(), check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    return tls


@pytest.mark.one_process
async def test_an_https_endpoint_must_have_a_trusted_certificate(start_router, scratch):
    certificate = scratch / "certificate.pem"
    async with Endpoint(self_signed(scratch / "key.pem", certificate)) as endpoint:
        router = start_router(
            ORDERS
            + webhook(endpoint.url, "untrusting")
            + webhook(endpoint.url, ca_file=str(certificate))
        )
        await (await router.join()).announce("shop.order.new", 1)
        assert json.loads((await endpoint.next()).body)["queue"] == "billing"
        await router.logged('queue "untrusting".*certificate')
        assert endpoint.requests.empty()


@pytest.mark.one_process
async def test_a_replaced_ca_file_applies_to_the_next_attempt(start_router, scratch):
    trusted, renewed = scratch / "trusted.pem", scratch / "renewed.pem"
    self_signed(scratch / "key.pem", trusted)
    async with Endpoint(self_signed(scratch / "key.pem", renewed)) as endpoint:
        hook = webhook(endpoint.url, ca_file=str(trusted), first_retry="100ms")
        router = start_router(ORDERS + hook)
        await (await router.join()).announce("shop.order.new", 1)
        await router.logged("attempt 1 .*certificate")
        renewed.replace(trusted)
        assert json.loads((await endpoint.next()).body)["sequence"] == 1


@pytest.mark.one_process
async def test_the_log_says_that_a_queue_keeps_a_topic_that_was_removed(start_router):
    async with Endpoint() as endpoint:
        router = start_router(ORDERS + webhook(endpoint.url, topic="shop.order.paid"))
        await (await router.join()).announce("shop.order.paid", 1)
        await endpoint.next()
        router.stop()
        await router.exited()
        router = start_router(ORDERS + webhook(endpoint.url), data_dir=router.data_dir)
        await router.logged('topic stays "shop.order.paid"')


@pytest.mark.one_process
@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (webhook("billing.example.com/hook"), "starts with http:// or https://"),
        (webhook("ftp://billing.example.com/"), "starts with http:// or https://"),
        (webhook("http://a/", secret="hunter2"), "at least 24 bytes in base64"),
        (webhook("http://a/", stream="order"), 'no [[realm.stream]] named "order"'),
        (webhook("http://a/", topic="shop.cart"), 'stores no topic that "shop.cart" matches'),
        (webhook("http://a/", match="prefix"), "match needs a topic"),
        (webhook("http://a/", after="yesterday"), 'expected "now"'),
        (webhook("http://a/", ca_file="/no/such.pem"), "/no/such.pem"),
        (webhook("http://a/") + webhook("http://b/"), "give each a queue of its own"),
        ('[[realm.webhook]]\nstream = "orders"', "needs a stream, a queue and a url"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(scratch, config, cause):
    (scratch / "config.toml").write_text(ORDERS + config)
    result = spillway("check", "--config", scratch / "config.toml")
    assert result.returncode != 0
    assert cause in result.stdout
    assert "hunter2" not in result.stdout
