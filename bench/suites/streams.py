"""Appends against JetStream, a million schedules, and reads and the start with a long stream.

These always use the raw socket, and NATS on TCP.
"""

import os
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import servers
from bench.model import Benchmark, Figures, Subject, Target

PROGRAM = "streamload/streamload"
STREAM = """
[[realm]]
name = "realm1"
[[realm.stream]]
name = "bench"
topic = "bench.stream"
match = "prefix"
"""
APPENDS = 500_000
TOPICS = 10_000
SCHEDULES = 1_000_000
SHORT_STREAM = 10_000
LONG_STREAM = 10_000_000
LARGE_DATABASE = 2_600_000_000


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


def append(subject: Subject, topics: int = 1) -> Figures:
    arguments = f"append --events {APPENDS} --window 256 --topics {topics}"
    with replace(subject, transport="tcp").start(STREAM) as server:
        ours = subject.drive(server, PROGRAM, arguments)
    with servers.lone_jetstream() as server:
        peer = subject.drive(server, PROGRAM, arguments)
    return ours | {
        "jetstream_per_second": peer["per_second"],
        "sync_us": sync_seconds() * 1e6,
        "ratio": ours["per_second"] / peer["per_second"],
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


def topic(subject: Subject) -> Figures:
    def among(events: int) -> Figures:
        arguments = f"topic --events {events} --window 8192 --size 16 --topics {TOPICS}"
        with replace(subject, transport="tcp").start(STREAM) as server:
            return subject.drive(server, PROGRAM, arguments)

    short, long = among(SHORT_STREAM), among(LONG_STREAM)
    return {
        "short_us": short["p50_us"],
        "long_us": long["p50_us"],
        "long_disk_kib": long["disk_kib"],
        "long_to_short": long["p50_us"] / short["p50_us"],
    }


def seconds_to_read(subject: Subject, data_dir: Path) -> float:
    """Starts the router on the directory of one that has ended, and reads an event from it."""
    url = f"unix://{data_dir}.socket"
    command = [str(subject.spillway), "--config", "config", "--data-dir", "data", "--listen", url]
    read = [command[0], "call", "--url", url, "spillway.stream.read", "bench", "0", "1"]
    launched = time.perf_counter()
    with subprocess.Popen(
        servers.on_core(servers.SERVER_CORE, *command),
        cwd=data_dir.parent,
        stderr=subprocess.PIPE,
        text=True,
    ) as router:
        try:
            if not any(line.endswith("ready\n") for line in router.stderr or ()):
                raise servers.BenchError("the router did not start again")
            subprocess.run(read, stdout=subprocess.DEVNULL, check=True)
            return time.perf_counter() - launched
        finally:
            router.terminate()


def start(subject: Subject) -> Figures:
    """From the launch until the first read, after SIGKILL and with the files out of the cache."""
    subject = replace(subject, transport="tcp")
    size = 1000
    events = LARGE_DATABASE // size
    with subject.start(STREAM) as crashed:
        load = f"append --events {events} --window 4096 --size {size} --topics {TOPICS}"
        subject.drive(crashed, PROGRAM, load)
        crashed.end(signal.SIGKILL)
        os.waitid(os.P_PID, crashed.pid, os.WEXITED | os.WNOWAIT)
        files = list((crashed.data_dir / "streams").iterdir())
        for path in files:
            with path.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        gigabytes = sum(path.stat().st_size for path in files) / 1e9
        return {"gigabytes": gigabytes, "start_s": seconds_to_read(subject, crashed.data_dir)}


BENCHMARKS = (
    *(
        Benchmark(
            name,
            partial(append, topics=topics),
            ("per_second", "jetstream_per_second", "sync_us", "ratio", "lost"),
            (Target("ratio", "at least", 1.5), Target("lost", "exactly", 0)),
            on_nats=False,
        )
        for name, topics in (("stream-append", 1), ("stream-append-topics", TOPICS))
    ),
    Benchmark(
        "stream-topic",
        topic,
        ("short_us", "long_us", "long_disk_kib", "long_to_short"),
        (Target("long_to_short", "at most", 2),),
        on_nats=False,
    ),
    Benchmark(
        "stream-start",
        start,
        ("gigabytes", "start_s"),
        (Target("start_s", "under", 1),),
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
