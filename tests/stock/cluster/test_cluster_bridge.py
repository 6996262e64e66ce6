"""Signed HTTP requests, which a cluster accepts once, whichever nodes they reach."""

import asyncio
import json

from bridge.http_client import BRIDGE, Http, post, signed
from harness import Wamp

USER = """
auth.anonymous = "guest"
role = [{ name = "guest", permission = [{ uri = "news", allow = ["subscribe"] }] }]
user = [{ authid = "ada", role = "trusted", secret = "ada's secret" }]
"""
CONFIG = BRIDGE + "".join(f'[[realm]]\nname = "{name}"{USER}' for name in ("realm1", "twin"))


def signed_news(number):
    body = json.dumps({"topic": "news", "args": [number]}).encode()
    return signed("/publish", body, "ada", "ada's secret"), body


async def test_a_signed_request_is_accepted_by_one_node_and_one_realm(start_cluster):
    first, second, third = start_cluster(CONFIG).nodes
    target, body = signed_news(0)
    assert "id" in (await post(first, f"{target}&realm=realm1", body)).json
    for node, realm in [(second, "realm1"), (third, "twin")]:
        replay = await post(node, f"{target}&realm={realm}", body)
        assert replay.is_refusal(401, "received before")

    client = await Http.open(second)
    for number in range(3):
        target, body = signed_news(number)
        assert "id" in (await client.post(f"{target}&realm=realm1", body)).json
    assert (await post(first, f"{target}&realm=realm1", body)).is_refusal(401, "received before")


async def test_one_of_the_copies_that_reach_all_nodes_at_once_is_published(start_cluster):
    nodes = start_cluster(CONFIG).nodes
    subscriber = await nodes[0].bare()
    await subscriber.subscribe("news")
    for number in range(20):
        target, body = signed_news(number)
        copies = [post(node, f"{target}&realm=realm1", body) for node in nodes]
        assert sorted(answer.status for answer in await asyncio.gather(*copies)) == [200, 401, 401]
        assert (await subscriber.expect(Wamp.EVENT))[4] == [number]
