"""A cluster on this machine: what fan-out and reads by topic cost, and how fast it fails over."""

import base64
import contextlib
import json
import os
import signal
import socket
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import servers
from bench.benchmarks import NO_FAULTS, PIPE
from bench.model import Benchmark, Figures, Subject, Target

FAN_OUT = "--subs 100 --events 100000 --window 1024"
IDLE = 3000
TOPICS = 1000
PATIENCE = 30
SHORT_STREAM = 10_000
LONG_STREAM = int(os.environ.get("SPILLWAY_BENCH_EVENTS", "1000000"))
DRIVERS = 10_000
RARE_TOPICS = 21
EVENTS_OF_RARE_TOPIC = 10
ORDERS = """
[[realm]]
name = "realm1"
[[realm.stream]]
name = "orders"
topic = "fleet."
match = "prefix"
"""


@contextlib.contextmanager
def cluster(
    subject: Subject, count: int
) -> Iterator[tuple[list[servers.Server], list[servers.Server]]]:
    """The nodes, of which the first leads, and three nats-servers."""
    with contextlib.ExitStack() as stack:
        nats = stack.enter_context(servers.jetstream(3))
        urls = json.dumps([server.url for server in nats])
        configs = (f'[cluster]\nnats = {urls}\nnode = "n{index}"' for index in range(count))
        yield [stack.enter_context(subject.start(config)) for config in configs], nats


def cpu_seconds(processes: list[servers.Server]) -> float:
    stats = (
        Path(f"/proc/{server.pid}/stat").read_text().rsplit(")")[-1].split() for server in processes
    )
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def fan_out(subject: Subject) -> Figures:
    """The publisher and half of the subscribers are on one node, and the rest on the other."""
    with subject.start() as alone:
        single = subject.drive(alone, "wampload", FAN_OUT)
    with cluster(subject, 2) as (nodes, nats):
        before = cpu_seconds(nodes), cpu_seconds(nats)
        far_port = nodes[1].url.rsplit(":")[-1]
        across = subject.drive(nodes[0], "wampload", f"{FAN_OUT} --far-port {far_port}")
        routers, engine = cpu_seconds(nodes) - before[0], cpu_seconds(nats) - before[1]
    return across | {
        "per_cpu_second": across["delivered"] / routers,
        "of_single_node": across["delivered"] / routers / single["per_cpu_second"],
        "nats_cpu_percent": 100 * engine / routers,
    }


def resident_kib(server: servers.Server) -> float:
    pages = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 1024


def costs(subject: Subject) -> Figures:
    """Of an event that only crosses, and of a connection with a subscription, coming and going."""
    with cluster(subject, 2) as ((near, far), _):
        before = resident_kib(far), cpu_seconds([far])
        idle = subject.drive(near, "wampload", f"--idle {IDLE} --events 100 --window 32")
        kib, cpu = resident_kib(far) - before[0], cpu_seconds([far]) - before[1]
        start = cpu_seconds([near, far])
        far_port = far.url.rsplit(":")[-1]
        pipe = subject.drive(near, "wampload", f"{PIPE} --far-port {far_port}")
        return {
            "pipe_per_cpu_second": pipe["delivered"] / (cpu_seconds([near, far]) - start),
            "kib_per_idle_here": idle["kib_per_idle"],
            "kib_per_idle_elsewhere": kib / IDLE,
            "us_per_idle_elsewhere": 1e6 * cpu / IDLE,
        }


class Client:
    """The least of a WAMP client, on a raw socket."""

    def __init__(self, url: str) -> None:
        self.socket = socket.create_connection(("127.0.0.1", int(url.rsplit(":")[-1])), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = self.socket.makefile("rb")
        self.socket.sendall(b"\x7f\xf1\0\0")
        self._reader.read(4)
        self.send([1, "realm1", {"roles": {"subscriber": {}}}])
        self.receive()

    def send(self, message: list[Any]) -> None:
        body = json.dumps(message).encode()
        self.socket.sendall(len(body).to_bytes(4) + body)

    def receive(self) -> Any:
        return json.loads(self._reader.read(int.from_bytes(self._reader.read(4))))

    def ask(self, kind: int, uri: str, *args: Any) -> Any:
        self.send([kind, 1, {}, uri, *([args] if args else [])])
        return self.receive()

    def listen(self) -> None:
        self.ask(32, "spillway.listen.on_offer")
        self.ask(48, "spillway.listen.start", "price.")

    def accept_all(self) -> None:
        owned = 0
        while owned < TOPICS:
            message = self.receive()
            if message[0] == 36:
                self.send([48, 1, {}, "spillway.listen.accept", [message[4][0]["offer"]]])
            owned += message[0] == 50


def handover_ms(subject: Subject, how: signal.Signals) -> float:
    """From the signal to the leader, whose provider has every topic, until another has them all.

    Only a leader makes offers, so that includes the change of leadership.
    """
    raw = Subject(subject.spillway, "tcp", subject.serializer, subject.programs)
    with cluster(raw, 3) as (nodes, _):
        first, second, subscriber = (Client(node.url) for node in nodes)
        for number in range(TOPICS):
            subscriber.ask(32, f"price.{number}")
        first.listen()
        first.accept_all()
        second.listen()
        if subscriber.ask(48, "spillway.cluster.status")[3][0]["leader"] != "n0":
            raise servers.BenchError("the first node does not lead")
        start = time.monotonic()
        nodes[0].end(how)
        second.accept_all()
        return 1000 * (time.monotonic() - start)


def failover(subject: Subject) -> Figures:
    return {
        "after_kill_ms": handover_ms(subject, signal.SIGKILL),
        "after_stop_ms": handover_ms(subject, signal.SIGTERM),
    }


def fill(client: Client, count: int) -> None:
    """Each rare topic's events are spread over the whole stream. The drivers have the others."""
    period = count // EVENTS_OF_RARE_TOPIC
    for start in range(0, count, DRIVERS):
        frames = []
        end = min(count, start + DRIVERS)
        for number in range(start, end):
            place = number % period
            name = f"rare{place}" if place < RARE_TOPICS else f"driver{number % DRIVERS}"
            options = '{"acknowledge":true}' if number == end - 1 else "{}"
            body = f'[16,1,{options},"fleet.{name}.order",["{number:0100}"]]'.encode()
            frames.append(len(body).to_bytes(4) + body)
        client.socket.sendall(b"".join(frames))
        if (answer := client.receive())[0] != 17:
            raise servers.BenchError(f"an event was not stored: {answer}")


def indexed_events(nats: servers.Server) -> int:
    """From the index's newest checkpoint, whose second number is its last event."""
    query = b'{"last_by_subj":"spillway_realm1_index_orders.checkpoints"}'
    subject = b"$JS.API.STREAM.MSG.GET.spillway_realm1_index_orders"
    with socket.create_connection(("127.0.0.1", int(nats.url.rsplit(":")[-1])), PATIENCE) as link:
        link.sendall(b"SUB reply 1\r\nPUB %b reply %d\r\n%b\r\n" % (subject, len(query), query))
        with link.makefile("rb") as lines:
            next(line for line in lines if line.startswith(b"MSG"))
            data = base64.b64decode(json.loads(lines.readline()).get("message", {}).get("data", ""))
    last = 0
    for place, byte in enumerate(data[1:]):
        last |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            break
    return last


def topic_read_ms(client: Client, topic: str) -> float:
    start = time.monotonic()
    client.send([48, 1, {}, "spillway.stream.read", ["orders"], {"topic": topic}])
    answer = client.receive()
    took = time.monotonic() - start
    if answer[0] != 50 or len(answer[3][0]["events"]) != EVENTS_OF_RARE_TOPIC:
        raise servers.BenchError(f"the read of {topic} gave {str(answer)[:200]}")
    return 1000 * took


def topic_reads(subject: Subject, count: int) -> Figures:
    """Each topic is read once, on a node that has started after the events were stored."""
    raw = Subject(subject.spillway, "tcp", subject.serializer, subject.programs)
    with servers.lone_jetstream() as nats:
        config = f'{ORDERS}[cluster]\nnats = ["{nats.url}"]\nreplicas = 1\nlease = "20s"\nnode = '
        with raw.start(config + '"writer"', core=None) as writer:
            start = time.monotonic()
            fill(Client(writer.url), count)
            took = time.monotonic() - start
            deadline = time.monotonic() + PATIENCE
            while indexed_events(nats) < count - count % 1024:
                if time.monotonic() > deadline:
                    raise servers.BenchError("the index has not caught up")
                time.sleep(0.1)
        with raw.start(config + '"reader"', core=None) as reader:
            client = Client(reader.url)
            first, *rest = (
                topic_read_ms(client, f"fleet.rare{n}.order") for n in range(RARE_TOPICS)
            )
        index = sum(path.stat().st_size for path in nats.data_dir.glob("**/*_index_*/msgs/*.blk"))
    return {
        "ms": statistics.median(rest),
        "first_ms": first,
        "appends_per_second": count / took,
        "index_bytes_per_event": index / count,
    }


def read_by_topic(subject: Subject) -> Figures:
    short, long = topic_reads(subject, SHORT_STREAM), topic_reads(subject, LONG_STREAM)
    return {
        "short_ms": short["ms"],
        "long_ms": long["ms"],
        "long_to_short": long["ms"] / short["ms"],
        "first_short_ms": short["first_ms"],
        "first_long_ms": long["first_ms"],
        "appends_per_second": long["appends_per_second"],
        "index_bytes_per_event": long["index_bytes_per_event"],
    }


BENCHMARKS = (
    Benchmark(
        "cluster-read-by-topic",
        read_by_topic,
        (
            "short_ms",
            "long_ms",
            "long_to_short",
            "first_short_ms",
            "first_long_ms",
            "appends_per_second",
            "index_bytes_per_event",
        ),
        (Target("long_to_short", "at most", 2),),
        on_nats=False,
    ),
    Benchmark(
        "cluster-fan-out",
        fan_out,
        ("per_second", "per_cpu_second", "of_single_node", "nats_cpu_percent", "lost"),
        (Target("of_single_node", "at least", 0.5), *NO_FAULTS),
        on_nats=False,
    ),
    Benchmark(
        "cluster-failover",
        failover,
        ("after_kill_ms", "after_stop_ms"),
        (Target("after_kill_ms", "at most", 5000), Target("after_stop_ms", "at most", 500)),
        on_nats=False,
    ),
    Benchmark(
        "cluster-costs",
        costs,
        (
            "pipe_per_cpu_second",
            "kib_per_idle_here",
            "kib_per_idle_elsewhere",
            "us_per_idle_elsewhere",
        ),
        on_nats=False,
    ),
)
