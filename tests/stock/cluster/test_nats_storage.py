"""Nodes on a JetStream that fills up, goes back to an older copy, or comes back empty."""

import contextlib
import secrets
import shutil
import signal

import pytest
from autobahn.wamp.exception import ApplicationError

from harness import Router, eventually, fails_with, soon
from harness.cluster import cluster_table
from harness.http import fetch, metrics_reach, scrape
from harness.nats import Nats
from harness.streams import ON_EVENT, ON_GAP, ORDERS, ask, read_all, worker

STORAGE_FAILED = "spillway.error.storage_failed"
EVENTS = "spillway_realm1_events_orders"
BODIES = "spillway_realm1_bodies_orders"
SMALL, LARGE = 200_000, 900_000  # one message, and several in the side stream


def account(limits):
    users = "users: [{user: u, password: p}]"
    return f"accounts {{ A {{ jetstream {{ {limits} }}, {users} }} }}\nno_auth_user: u"


@pytest.fixture
def start_nats(scratch):
    started = []

    def start(count=1, **options):
        started.append(Nats(scratch / "nats", count, **options))
        return started[0]

    yield start
    for servers in started:
        servers.close()


@pytest.fixture
def start_node(start_nats, scratch, run_to_the_end):
    """It asks for the servers first, so that they outlast the nodes."""

    def start(servers, node, config=ORDERS):
        table = cluster_table(servers.ports, node, replicas=len(servers.ports), lease="20s")
        directory = scratch / secrets.token_hex(3)
        router = run_to_the_end(Router(directory, config + table))
        router.config = directory / "config.toml"
        return router

    return start


def restart(servers, scratch, change):
    """Calls `change` with each server's store while all are down."""
    for process in servers.processes:
        process.terminate()
    for index, process in enumerate(servers.processes):
        process.wait()
        change(scratch / "nats" / f"data{index}")
    for index in range(len(servers.ports)):
        servers.start(index)


def back_up(store):
    shutil.copytree(store, store.with_suffix(".backup"))


def restore(store):
    shutil.rmtree(store)
    store.with_suffix(".backup").rename(store)


async def append(session, value):
    return (await ask(session, "stream.append", "shop.order.x", [value]))["sequence"]


async def succeeds(request):
    """Repeats a request for as long as the store fails it."""

    async def attempt():
        try:
            return await request()
        except ApplicationError as error:
            if error.error != STORAGE_FAILED:
                raise
            return None

    return await eventually(attempt)


async def fill(session, size):
    """Appends until that fails. Returns the number of events and the error's text."""
    count = 0
    with fails_with(STORAGE_FAILED) as caught:
        while count * size < 100 << 20:
            count = await append(session, "x" * size)
    return count, caught.value.args[0]


async def until_ready(*nodes):
    for node in nodes:
        await eventually(lambda node=node: fetch(node, "/readyz"), lambda got: got.status == 200)


async def assert_cluster_works(one, other):
    subscriber, publisher = await one.join(), await other.join()
    inbox = await subscriber.watch("live.topic")
    await soon(subscriber.register(lambda: "answered", "live.procedure"))
    await eventually(lambda: publisher.call("wamp.registration.lookup", "live.procedure"))
    await publisher.announce("live.topic", "routed")
    assert await inbox.value() == "routed"
    assert await soon(publisher.call("live.procedure")) == "answered"


@pytest.mark.parametrize(
    ("count", "size", "limits"),
    [
        (3, SMALL, {"storage": "24MB"}),
        (1, LARGE, {"config": account("max_file: 24MB")}),
    ],
    ids=["servers", "account"],
)
async def test_a_full_jetstream_stops_only_storing(start_nats, start_node, count, size, limits):
    servers = start_nats(count, **limits)
    a, b = start_node(servers, "a"), start_node(servers, "b")
    session = await a.join()
    schedule = await ask(session, "schedule.publish", "later", delay_ms=3_600_000)

    stored, cause = await fill(session, size)
    assert stored * size > 8 << 20
    assert "JetStream's storage is full" in cause
    assert (await scrape(a))["store_up"] == 0
    with fails_with(STORAGE_FAILED) as caught:
        await ask(session, "schedule.publish", "later", ["x" * LARGE], delay_ms=3_600_000)
    assert "JetStream's storage is full" in caught.value.args[0]

    await assert_cluster_works(b, start_node(servers, "c"))
    await until_ready(a, b)
    assert await ask(session, "schedule.cancel", schedule) is True
    member, deliveries = await worker(b, max_in_flight=1)
    await ask(member, "queue.ack", (await deliveries.value())["delivery"])

    a.config.write_text(a.config.read_text().replace(ORDERS, ORDERS + 'max_bytes = "2MiB"\n'))
    a.process.send_signal(signal.SIGHUP)
    assert await succeeds(lambda: append(session, "x" * size)) == stored + 1
    await metrics_reach(a, {"store_up": 1})


async def test_an_account_that_requires_max_bytes_is_given_them(start_nats, start_node):
    servers = start_nats(config=account("max_file: 128MB, max_bytes_required: true"))
    counted = '[[realm.stream]]\nname = "recent"\ntopic = "recent"\nmax_events = 2\n'
    more_realms = "".join(ORDERS.replace("realm1", name) for name in ("realm2", "realm3"))
    a, b = (start_node(servers, node, ORDERS + counted + more_realms) for node in "ab")
    await until_ready(a, b)
    session = await a.join()
    for n in range(3):
        await session.announce("recent", n)
    recent = await ask(session, "stream.read", "recent")
    assert [event["args"] for event in recent["events"]] == [[1], [2]]

    assert await append(session, "x" * LARGE) == 1
    stored, cause = await fill(session, SMALL)
    assert f"{EVENTS} is at its max_bytes" in cause
    assert len(await read_all(session)) == stored
    await assert_cluster_works(a, b)

    added = '[[realm.stream]]\nname = "added"\ntopic = "added"\n'
    a.config.write_text(a.config.read_text().replace(counted, counted + added))
    a.process.send_signal(signal.SIGHUP)
    await a.logged("reloaded")
    assert "restart" not in a.log
    assert (await ask(session, "stream.append", "added"))["sequence"] == 1


@pytest.mark.parametrize("count", [1, 3])
async def test_readers_go_back_with_an_older_copy_of_the_store(
    start_nats, start_node, scratch, count
):
    servers = start_nats(count)
    a, b = start_node(servers, "a"), start_node(servers, "b")
    writer, follower = await a.join(), await b.join()
    seen = await follower.watch(ON_EVENT, ON_GAP)
    await ask(follower, "stream.follow", "orders")
    member, deliveries = await worker(b)
    member_gaps = await member.watch(ON_GAP)

    async def work_until(value):
        while True:
            delivery = await deliveries.value()
            with contextlib.suppress(ApplicationError):
                await ask(member, "queue.ack", delivery["delivery"])
            if delivery["args"] == [value]:
                return

    async def next_of_stream(inbox=seen):
        while "stream" not in (item := await inbox.value()):
            pass
        return item

    async def store(value):
        request = ("stream.append", "shop.order.x", [value])
        return (await succeeds(lambda: ask(writer, *request, key=value)))["sequence"]

    await store("kept")
    await work_until("kept")
    restart(servers, scratch, back_up)
    assert [await store("lost"), await store("lost too")] == [2, 3]
    await work_until("lost too")
    assert [(await next_of_stream())["sequence"] for _ in range(3)] == [1, 2, 3]

    restart(servers, scratch, restore)
    assert await store("new") == 2
    gap = await next_of_stream()
    assert (gap["reason"], gap["stream"], gap["sequence"]) == ("rewound", "orders", 2)
    assert (await next_of_stream())["args"] == ["new"]
    for reader in (writer, follower):
        events = await succeeds(lambda reader=reader: read_all(reader))
        assert [event["args"] for event in events] == [["kept"], ["new"]]
    gap = await next_of_stream(member_gaps)
    assert (gap["reason"], gap["queue"], gap["sequence"]) == ("rewound", "packers", 2)
    await work_until("new")
    with fails_with("spillway.error.behind") as caught:
        await ask(follower, "stream.read", "orders", after=3)
    assert caught.value.kwargs["current_sequence"] == 2

    await until_ready(a, b)
    await succeeds(lambda: ask(writer, "schedule.publish", "shop.order.y", ["due"], delay_ms=1))
    assert (await next_of_stream())["args"] == ["due"]
    await assert_cluster_works(a, b)


async def test_streams_are_made_again_in_an_empty_store(start_nats, start_node, scratch):
    servers = start_nats()
    node = start_node(servers, "a", ORDERS + "max_events = 5\n")
    session = await node.join()
    errors = await session.watch("spillway.stream.on_error")
    member, deliveries = await worker(node)
    assert await append(session, "lost") == 1
    await ask(member, "queue.ack", (await deliveries.value())["delivery"])

    restart(servers, scratch, shutil.rmtree)
    await node.logged("lost NATS")
    await until_ready(node)
    assert {EVENTS, BODIES} <= set(servers.ask("STREAM.NAMES")["streams"] or [])
    assert await succeeds(lambda: append(session, "x" * LARGE)) == 1
    assert (await deliveries.value())["args"] == ["x" * LARGE]
    while "queues and schedules" not in (await errors.value())["error"]:
        pass
    await eventually(lambda: servers.ask(f"STREAM.INFO.{EVENTS}")["config"]["max_msgs"] == 5)

    servers.ask(f"STREAM.DELETE.{BODIES}")
    await eventually(lambda: BODIES in servers.ask("STREAM.NAMES")["streams"])
