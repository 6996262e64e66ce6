"""Real nodes on real nats-servers: how they start, what crosses between them, and how they part."""

import asyncio
import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest
from autobahn.wamp.types import PublishOptions, SubscribeOptions

from harness import Router, eventually, fails_with, soon, spillway
from harness.certificates import Authority
from harness.cluster import cluster_table
from harness.full_run import only_in_full_run
from harness.http import fetch
from harness.nats import Nats, free_port
from harness.router import BINARY
from harness.streams import ON_GAP, ORDERS, ask, read_all, worker
from harness.valve import Valve

ROOT = Path(__file__).parents[3]


@pytest.fixture
def start_nats(scratch):
    """One server of the test's own."""
    started = []

    def start(**options):
        started.append(Nats(scratch / f"nats{len(started)}", 1, **options))
        return started[-1]

    yield start
    for servers in started:
        servers.close()


@pytest.fixture
def start_node(start_nats, nats, scratch, run_to_the_end):
    """It asks for the servers first, so that they outlast the nodes."""

    def start(ports, node, config="", **keys):
        table = cluster_table(ports, node, **({"replicas": len(ports), "lease": "20s"} | keys))
        return run_to_the_end(Router(scratch / secrets.token_hex(3), config + table))

    return start


def refusal_of(scratch, config):
    (scratch / "node.toml").write_text(config)
    flags = ["--listen", "ws://127.0.0.1:0", "--data-dir", scratch / "refused"]
    result = spillway("--config", scratch / "node.toml", *flags)
    assert result.returncode != 0
    assert "ready" not in result.stdout.split()
    return result.stdout.splitlines()[-1]


async def readiness(router):
    response = await fetch(router, "/readyz")
    return response.status, response.text


async def test_a_router_on_its_own_is_a_cluster_of_one(router):
    status = await ask(await router.join(), "cluster.status")
    assert (status["node"], status["leader"], status["lag"]) == ("local", "local", 0)
    assert [(node["state"], node["sessions"]) for node in status["nodes"]] == [("up", 1)]


async def test_what_is_larger_than_a_nats_message_crosses(start_cluster):
    cluster = start_cluster(ORDERS)
    first, second, third = [await node.join("tcp", "msgpack") for node in cluster.nodes]
    large = os.urandom(5 << 20)
    inbox = await second.watch("shop.order.large")
    await first.publish(
        "shop.order.large", large, options=PublishOptions(acknowledge=True, retain=True)
    )
    assert await inbox.value() == large
    assert [event["args"] for event in await read_all(third)] == [[large]]

    retained = asyncio.Queue()
    await third.subscribe(
        retained.put_nowait, "shop.order.large", SubscribeOptions(get_retained=True)
    )
    assert await soon(retained.get()) == large
    await second.register(lambda data: data[::-1], "reverse")
    assert await soon(first.call("reverse", large)) == large[::-1]


async def test_a_node_that_stops_is_announced_and_another_leads(start_cluster):
    cluster = start_cluster()
    leader = "abc".index((await cluster.agreed())["leader"])
    admin = await cluster.nodes[leader - 1].join()
    news = await admin.watch("spillway.cluster.on_node", ON_GAP, "news")
    cluster.nodes[leader].stop()
    assert await news.value() == {"node": "abc"[leader], "state": "left"}
    status = await eventually(lambda: ask(admin, "cluster.status"), lambda status: status["leader"])
    assert status["leader"] != "abc"[leader]
    assert len(status["nodes"]) == 2
    assert news.so_far() == []


async def test_what_a_dead_node_held_goes_on_elsewhere(start_cluster):
    cluster = start_cluster(ORDERS, lease="3s")
    doomed, unfinished = await worker(cluster.nodes[0])
    await doomed.call("wamp.session.add_testament", "will", ["farewell"], {})
    await doomed.announce("shop.order.new", "unfinished")
    await unfinished.next()
    heir, deliveries = await worker(cluster.nodes[1])
    news = await heir.watch("will", "wamp.session.on_leave")
    await ask(doomed, "schedule.publish", "shop.order.late", ["scheduled"], delay_ms=1000)
    await cluster.nodes[0].crash()

    # One comes through the log and the other from the leader, so either may be first.
    assert set(await news.values(2)) == {doomed.id, "farewell"}
    assert {message["args"][0] for message in await deliveries.values(2)} == {
        "unfinished",
        "scheduled",
    }


async def test_a_node_without_nats_serves_its_own_clients_and_joins_later(start_nats, start_node):
    [port] = start_nats().ports
    subscriber = await start_node([port], "a", ORDERS).join()
    inbox = await subscriber.watch(ON_GAP, "news")
    valve = Valve(port)
    valve.shut()
    node = start_node([valve.port], "b", ORDERS)
    assert (await readiness(node))[0] == 503

    session = await node.join()
    await session.register(lambda: "here", "where")
    assert await session.call("where") == "here"
    await session.announce("news", "missed")
    with fails_with("spillway.error.storage_failed"):
        await session.announce("shop.order.new")
    with fails_with("spillway.error.cluster_unavailable") as caught:
        await ask(session, "listen.rebalance")
    assert "NATS" in caught.value.args[0]

    valve.open()
    await eventually(lambda: readiness(node), lambda answer: answer[0] == 200)
    assert (await inbox.value())["reason"] == "cluster"
    await session.announce("shop.order.new")
    await eventually(lambda: subscriber.call("wamp.registration.lookup", "where"))
    assert await subscriber.call("where") == "here"
    node.stop()
    await node.exited()
    valve.close()


def test_a_second_node_of_one_name_is_refused(nats, start_node, scratch):
    start_node(nats.ports, "a", lease="6s")
    complaint = refusal_of(scratch, cluster_table(nats.ports, "a", lease="6s"))
    assert 'another node is running under the name "a"' in complaint


def test_a_server_without_jetstream_is_refused(start_nats, scratch):
    ports = start_nats(jetstream=False).ports
    assert "JetStream" in refusal_of(scratch, cluster_table(ports, "a", replicas=1))


@pytest.mark.parametrize(
    ("streams", "replicas", "cause"),
    [
        (ORDERS + "max_events = 5\n", 3, "orders"),
        (ORDERS.replace("shop.order.", "shop."), 3, "orders"),
        (ORDERS, 1, "replicas"),
    ],
)
def test_settings_that_differ_from_another_nodes_are_refused(
    nats, start_node, scratch, streams, replicas, cause
):
    start_node(nats.ports, "a", ORDERS)
    assert cause in refusal_of(scratch, streams + cluster_table(nats.ports, "b", replicas=replicas))


async def test_a_node_logs_in_to_nats_over_tls(start_nats, start_node, scratch):
    authority = Authority(scratch)
    server, own = authority.issue("nats"), authority.issue("node")
    tls = (
        f'cert_file: "{server.certificate}", key_file: "{server.key}", ca_file: "{authority.file}"'
    )
    ports = start_nats(
        config=f"tls {{ {tls}, verify: true }}\nauthorization {{ user: ada, password: sesame }}"
    ).ports
    keys = {
        "ca": str(authority.file),
        "certificate": str(own.certificate),
        "key": str(own.key),
        "user": "ada",
    }

    node = start_node(ports, "a", password="sesame", **keys)
    assert (await readiness(node))[0] == 200
    complaint = refusal_of(
        scratch, cluster_table(ports, "b", replicas=1, password="guessed", **keys)
    )
    assert "authorization" in complaint.lower()
    assert "guessed" not in complaint


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('node = "a"', "a cluster needs nats"),
        ('nats = ["nats://127.0.0.1:4222"]', "a cluster needs node"),
        ('nats = ["http://ada:sesame@127.0.0.1"]\nnode = "a"', "starts with nats://"),
        ('nats = ["nats://127.0.0.1:4222"]\nnode = "a b"', "bad name"),
        ('nats = ["nats://127.0.0.1:4222"]\nnode = "a"\nreplicas = 6', "from 1 to 5"),
        ('nats = ["nats://127.0.0.1:4222"]\nnode = "a"\npassword = "sesame"', "need each other"),
    ],
)
def test_a_wrong_cluster_table_is_named_with_its_line(scratch, table, cause):
    (scratch / "node.toml").write_text(f"[cluster]\n{table}\n")
    result = spillway("check", "--config", scratch / "node.toml")
    assert result.returncode == 2
    assert "node.toml:" in result.stdout
    assert cause in result.stdout
    assert "sesame" not in result.stdout


async def test_a_single_routers_data_moves_into_a_cluster(nats, start_router, start_node, scratch):
    single = start_router(ORDERS)
    session, deliveries = await worker(single)
    for name in ("finished", "open"):
        await session.announce("shop.order.new", name)
    await ask(session, "queue.ack", (await deliveries.value())["delivery"])
    schedule = await ask(session, "schedule.publish", "alarm", delay_ms=3_600_000)
    stored = await read_all(session)
    single.stop()
    await single.exited()

    (scratch / "node.toml").write_text(ORDERS + cluster_table(nats.ports, "a"))
    result = spillway("import", "--config", scratch / "node.toml", "--data-dir", single.data_dir)
    report = [line for line in result.stdout.splitlines() if "replicas can drift" not in line]
    assert (result.returncode, report) == (
        0,
        ["realm1: 1 streams, 2 events, 1 queues, 1 schedules"],
    )

    session, deliveries = await worker(start_node(nats.ports, "a", ORDERS))
    assert await read_all(session) == stored
    assert (await deliveries.value())["args"] == ["open"]
    assert [pending["id"] for pending in await ask(session, "schedule.list")] == [schedule]


@only_in_full_run
@pytest.mark.parametrize(
    "script",
    [
        *(f"stock/js/{name}.test.js" for name in ("autobahn", "wampy", "advanced")),
        "console/on_three_nodes.js",
    ],
)
def test_the_javascript_clients_pass_on_three_nodes(nats, script):
    urls = json.dumps([f"nats://127.0.0.1:{port}" for port in nats.ports])
    result = subprocess.run(
        ["node", "--test", ROOT / "tests" / script],
        env=os.environ | {"SPILLWAY": str(BINARY), "SPILLWAY_NATS": urls},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout


def test_the_example_script_starts_a_cluster_and_stops_it(scratch):
    port = free_port(count=9)
    settings = {"SPILLWAY": str(BINARY), "CLUSTER_DIR": str(scratch), "FIRST_PORT": str(port)}

    def script(command):
        return subprocess.run(
            [ROOT / "examples/cluster/run.sh", command], env=os.environ | settings, check=False
        )

    def status():
        return spillway("call", "--url", f"ws://127.0.0.1:{port + 2}", "spillway.cluster.status")

    try:
        assert script("start").returncode == 0
        assert all(f'"node":"{node}"' in status().stdout for node in "abc")
        assert script("start").returncode == 1
    finally:
        assert script("stop").returncode == 0
    assert status().returncode != 0
    assert not list(scratch.glob("*.pid"))
