"""What an earlier release stored in JetStream opens whole. upgrade/record.py says what that is."""

import json
import random
from base64 import b64decode

import pytest

from harness import Router, Wamp, eventually, jetstream_copy
from harness.cluster import cluster_table
from harness.nats import Nats
from harness.streams import ask, worker
from upgrade.checks import check_store, each_release, payloads
from upgrade.contents import ARGS, CONFIG, KWARGS, LARGE, PHASES, load, stored

ORDERS = "spillway_realm1_events_orders"
INDEX = "spillway_realm1_index_orders"
CHECKPOINTS = {"last_by_subj": f"{INDEX}.checkpoints"}
UPGRADED = "the store now has format 2"


@pytest.fixture
def one_server(scratch):
    server = Nats(scratch / "nats", 1)
    yield server
    server.close()


def restore(release, server):
    streams = json.loads(load(release / "jetstream.json.gz"))
    logs = [stream["messages"] for stream in streams if "_log_" in stream["config"]["name"]]
    assert [messages[0]["seq"] > 1 for messages in logs] == [True, True], "both need a snapshot"
    jetstream_copy.restore(server, streams)


def start_node(directory, server):
    return Router(directory, CONFIG + cluster_table(server.ports, "new", replicas=1, lease="20s"))


def message_of(server, sequence):
    return server.ask(f"STREAM.MSG.GET.{ORDERS}", {"seq": sequence})["message"]


async def sequences(session, **which):
    page = await ask(session, "stream.read", "orders", **which)
    return [event["sequence"] for event in page["events"]]


@each_release
async def test_the_streams_and_logs_of_a_cluster_open_whole(
    release, one_server, scratch, run_to_the_end
):
    restore(release, one_server)
    node = run_to_the_end(start_node(scratch / "node", one_server))
    await node.logged(UPGRADED)
    session = await node.join("ws", "cbor")
    # The node that wrote the data is expelled, and its session's testament published.
    testaments = await eventually(lambda: stored(session, "testaments"))
    assert payloads(testaments) == [(ARGS, KWARGS)]
    await check_store(node, json.loads((release / "values.json").read_text())["cluster"])

    subscriber = await node.bare()
    for phase in PHASES:
        await subscriber.subscribe(f"price.{phase}", get_retained=True)
        assert (await subscriber.expect(Wamp.EVENT))[4] == [phase]
    assert (await ask(session, "cluster.status"))["rebuilds"] == 0

    assert await sequences(session, topic="shop.order.keyed") == [4]
    assert await sequences(session, topic="shop.order.j", match="prefix") == [1]
    _, inbox = await worker(node, "large", topic="shop.order.large")
    assert payloads(await inbox.values(1)) == [([LARGE], {})]
    formats = [b64decode(message_of(one_server, sequence)["data"])[0] for sequence in (6, 7)]
    assert formats == [1, 2], "old events stay as they are"


@each_release
async def test_old_events_are_indexed_although_nodes_are_killed(
    release, one_server, scratch, run_to_the_end
):
    restore(release, one_server)
    keyed, waiting = (message_of(one_server, sequence) for sequence in (4, 6))
    copies = range(7, 2100)
    again = sorted(random.sample(copies, 3))
    for sequence in copies:
        message = keyed if sequence in again else waiting
        one_server.request(message["subject"], b64decode(message["data"]))

    def index_records():
        return one_server.ask(f"STREAM.INFO.{INDEX}").get("state", {}).get("messages", -1)

    # Each node is killed a step further on. A short lease lets the next one lead soon.
    steps = (lambda node: UPGRADED in node.log, lambda _: index_records() >= 0)
    for number, has_reached in enumerate(steps):
        table = cluster_table(one_server.ports, f"killed{number}", replicas=1, lease="1s")
        node = Router(scratch / f"killed{number}", CONFIG + table)
        try:
            await eventually(lambda node=node, has_reached=has_reached: has_reached(node))
        finally:
            await node.crash()
        assert await node.finish() is None

    node = run_to_the_end(start_node(scratch / "node", one_server))
    await eventually(lambda: "message" in one_server.ask(f"STREAM.MSG.GET.{INDEX}", CHECKPOINTS))
    session = await node.join()
    assert await sequences(session, topic="shop.order.keyed") == [4, *again]
    assert await ask(session, "queue.stats", "orders", "early") == {
        "pending": 3 + len(copies),
        "in_flight": 0,
        "dead": 1,
    }
