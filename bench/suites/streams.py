"""Appends against JetStream, a million schedules, and the tail of a long stream.

These always use the raw socket, and NATS on TCP.
"""

import os
import statistics
import tempfile
import time
from dataclasses import replace

from bench import servers
from bench.model import Benchmark, Figures, Subject, Target

PROGRAM = "streamload/streamload"
STREAM = '[[realm]]\nname = "realm1"\n[[realm.stream]]\nname = "bench"\ntopic = "bench.stream"\n'
APPENDS = 500_000
APPENDS_PER_SYNC = 128
SCHEDULES = 1_000_000
LONG_STREAM = 10_000_000


def sync_seconds() -> float:
    """The median time to write and sync one page, on the disk that the servers use."""
    times = []
    with tempfile.TemporaryFile() as file:
        for _ in range(200):
            start = time.perf_counter()
            os.pwrite(file.fileno(), os.urandom(4096), 0)
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def append(subject: Subject) -> Figures:
    arguments = f"append --events {APPENDS} --window 256"
    with replace(subject, transport="tcp").start(STREAM) as server:
        ours = subject.drive(server, PROGRAM, arguments)
    with servers.lone_jetstream() as server:
        peer = subject.drive(server, PROGRAM, arguments)
    sync = sync_seconds()
    return ours | {
        "jetstream_per_second": peer["per_second"],
        "sync_us": sync * 1e6,
        "ratio_to_goal": ours["per_second"] / min(peer["per_second"], APPENDS_PER_SYNC / sync),
    }


def schedules(subject: Subject) -> Figures:
    with replace(subject, transport="tcp").start() as server:
        return subject.drive(server, PROGRAM, f"schedules --events {SCHEDULES} --window 4096")


def tail(subject: Subject) -> Figures:
    with replace(subject, transport="tcp").start(STREAM) as server:

        def after_appending(events: int) -> float:
            subject.drive(server, PROGRAM, f"append --events {events} --window 8192 --size 16")
            return subject.drive(server, PROGRAM, "tail")["p50_us"]

        short, long = after_appending(1000), after_appending(LONG_STREAM - 1000)
    return {"short_us": short, "long_us": long, "long_to_short": long / short}


BENCHMARKS = (
    Benchmark(
        "stream-append",
        append,
        ("per_second", "jetstream_per_second", "sync_us", "ratio_to_goal", "lost"),
        (Target("ratio_to_goal", "at least", 1), Target("lost", "exactly", 0)),
        on_nats=False,
    ),
    Benchmark(
        "schedules",
        schedules,
        ("stored_per_second", "peak_rss_mib", "p50_late_ms", "worst_off_ms", "misordered"),
        (
            Target("peak_rss_mib", "under", 64),
            Target("worst_off_ms", "at most", 50),
            Target("misordered", "exactly", 0),
        ),
        on_nats=False,
    ),
    Benchmark(
        "stream-tail",
        tail,
        ("short_us", "long_us", "long_to_short"),
        (Target("long_to_short", "at most", 1.25),),
        on_nats=False,
    ),
)
