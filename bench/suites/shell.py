"""Half a million lines through the command-line tools, into a stream and out again.

The tools always speak JSON, whatever the serializer.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from bench import servers
from bench.model import Benchmark, Figures, Subject, Target

ORDERS = '[[realm]]\n[[realm.stream]]\nname = "orders"\ntopic = "order."\nmatch = "prefix"\n'
LINES = 500_000
# `pub` without a flag waits for a sync after each line, so it gets only this many.
PLAIN_PUB_LINES = 2_000


def write_orders(file: Path, count: int) -> Path:
    with file.open("w") as lines:
        for number in range(count):
            order = {"id": number, "item": "tea", "price": 4.5, "address": "1 High Street"}
            print(json.dumps({"topic": f"order.{number % 1000}", "args": [order]}), file=lines)
    return file


def timed(subject: Subject, server: servers.Server, words: str, source: Path, sink: Path) -> float:
    command = servers.on_core(servers.LOAD_CORE, str(subject.spillway), *words.split())
    with source.open() as given, sink.open("w") as output:
        start = time.perf_counter()
        result = subprocess.run(
            [*command, "--url", server.url],
            stdin=given,
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    if result.returncode != 0:
        raise servers.BenchError(f"spillway {words}: {result.stderr.strip()}")
    return time.perf_counter() - start


def misplaced_in(export: Path) -> int:
    """The orders that are missing, extra or out of place."""
    with export.open() as lines:
        ids: list[int] = [json.loads(line)["args"][0]["id"] for line in lines]
    return abs(LINES - len(ids)) + sum(place != number for place, number in enumerate(ids))


def shell(subject: Subject) -> Figures:
    figures: Figures = {"misplaced": 0}
    with tempfile.TemporaryDirectory(prefix="spillway-bench-") as scratch:
        orders, output = write_orders(Path(scratch, "orders"), LINES), Path(scratch, "output")
        for name, words in (("pub_s", "pub --in-flight 2048"), ("load_s", "stream load orders")):
            with subject.start(ORDERS) as server:
                figures[name] = timed(subject, server, words, orders, output)
                figures["export_s"] = timed(subject, server, "stream export orders", orders, output)
            figures["misplaced"] += misplaced_in(output)
        with subject.start(ORDERS) as server:
            seconds = timed(subject, server, "pub", write_orders(orders, PLAIN_PUB_LINES), output)
    return figures | {"plain_pub_per_second": PLAIN_PUB_LINES / seconds}


BENCHMARKS = (
    Benchmark(
        "shell",
        shell,
        ("load_s", "pub_s", "export_s", "plain_pub_per_second", "misplaced"),
        (Target("misplaced", "exactly", 0),),
        on_nats=False,
    ),
)
