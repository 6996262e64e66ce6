"""The benchmarks. A new one is a function from a Subject to its figures, and a row in the table."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from bench.model import Benchmark, Figures, Subject, Target
from bench.servers import BenchError, Server

# Counts of what went wrong. The worst run is reported for these, and the median for the rest.
FAULTS = ("lost", "stalled_lost", "misordered", "disconnected", "unpublished", "unacknowledged")
NO_FAULTS = tuple(Target(fault, "exactly", 0) for fault in FAULTS)

DEFAULT_MEMORY_BUDGET_MIB = 256


def wampload(
    arguments: str, config: str = "", nats_config: str = ""
) -> Callable[[Subject], Figures]:
    def measure(subject: Subject) -> Figures:
        with subject.start(config, nats_config=nats_config) as server:
            return subject.drive(server, "wampload", arguments)

    return measure


def disk_mib(server: Server) -> float:
    blocks = 0
    with contextlib.suppress(FileNotFoundError):  # it is created on first need
        for file in (server.data_dir / "spill").iterdir():
            with contextlib.suppress(FileNotFoundError):
                blocks += file.stat().st_blocks
    return blocks * 512 / 2**20


def drive_and_watch(
    subject: Subject, server: Server, arguments: str, **gauges: Callable[[], float]
) -> Figures:
    """wampload's figures, and the highest reading of each gauge while it ran."""
    peaks = dict.fromkeys(gauges, 0.0)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(subject.drive, server, "wampload", arguments)
        while wait([run], timeout=0.02).not_done:
            peaks = {name: max(peaks[name], gauge()) for name, gauge in gauges.items()}
        return run.result() | peaks


def stall_on_a_small_budget(subject: Subject, stalled: int) -> Figures:
    arguments = f"--stalled {stalled} --size 1024 --events 50000 --window 32"
    with subject.start('[overflow]\nmemory = "8MiB"') as server:
        return drive_and_watch(subject, server, arguments, peak_disk_mib=lambda: disk_mib(server))


def faults_of(*runs: Figures) -> Figures:
    return {fault: sum(abs(run[fault]) for run in runs) for fault in FAULTS}


def spill_sharing(subject: Subject) -> Figures:
    one = stall_on_a_small_budget(subject, 1)
    hundred = stall_on_a_small_budget(subject, 100)
    if one["peak_disk_mib"] == 0 or hundred["peak_disk_mib"] == 0:
        raise BenchError("nothing was spilled, so there is no disk use to compare")
    return faults_of(one, hundred) | {
        "disk_mib_for_1": one["peak_disk_mib"],
        "disk_mib_for_100": hundred["peak_disk_mib"],
        "disk_ratio": hundred["peak_disk_mib"] / one["peak_disk_mib"],
    }


RATE = ("per_second", "per_cpu_second", "busy_percent", "lost", "misordered")
LATENCY = ("p50_us", "p99_us")
PIPE = "--events 1000000 --window 4096"
FAN_OUT = "--subs 100 --events 40000 --window 1024"
FAN_OUT_1000 = "--subs 1000 --events 3000 --window 128"


def times_as_efficient(factor: float) -> tuple[Target, ...]:
    return (
        Target("per_cpu_second", "at least", factor, times_nats=True),
        Target("per_second", "at least", 1, times_nats=True),
        *NO_FAULTS,
    )


ROLES = """
[[realm]]
name = "realm1"
auth.anonymous = "bench"

[[realm.role]]
name = "bench"
permission = [{ uri = "bench.", match = "prefix", allow = ["publish", "subscribe"] }]
"""

BENCHMARKS = (
    Benchmark("pipe", wampload(PIPE), RATE, times_as_efficient(3)),
    Benchmark("fan-in", wampload(f"--pubs 100 {PIPE}"), RATE, times_as_efficient(3)),
    Benchmark("fan-out", wampload(FAN_OUT), RATE, times_as_efficient(2.5)),
    Benchmark("fan-out-1000", wampload(FAN_OUT_1000), RATE, times_as_efficient(2.5)),
    Benchmark(
        "large",
        wampload("--size 16384 --subs 4 --events 20000 --window 128"),
        RATE,
        times_as_efficient(1.5),
    ),
    Benchmark(
        "latency",
        wampload("--subs 10 --rate 5000 --events 1500"),
        LATENCY,
        (*(Target(figure, "at most", 1, times_nats=True) for figure in LATENCY), *NO_FAULTS),
        rounds=5,
    ),
    Benchmark(
        "burst",
        wampload("--pubs 100 --events 200000"),
        ("lost", "misordered", "disconnected"),
        NO_FAULTS,
    ),
    Benchmark(
        "stall",
        wampload("--stalled 1 --size 1024 --events 1000000 --window 32"),
        ("stalled_lost", "misordered", "peak_rss_mib", "per_second"),
        (Target("peak_rss_mib", "under", DEFAULT_MEMORY_BUDGET_MIB + 64), *NO_FAULTS),
    ),
    Benchmark(
        "spill-sharing",
        spill_sharing,
        ("disk_mib_for_1", "disk_mib_for_100", "disk_ratio", "stalled_lost", "misordered"),
        (Target("disk_ratio", "under", 2), *NO_FAULTS),
        on_nats=False,
    ),
    Benchmark(
        "idle",
        wampload("--idle 3000 --events 100 --window 32"),
        ("kib_per_idle",),
        (Target("kib_per_idle", "at most", 3),),
    ),
    Benchmark(
        "calls",
        wampload("--calls 1000000 --window 1024"),
        ("per_second", "per_cpu_second", "lost"),
        (Target("lost", "exactly", 0),),
        on_nats=False,
    ),
    Benchmark(
        "round-trip",
        wampload("--calls 10000 --window 1"),
        ("p50_us", "p99_us"),
        (Target("lost", "exactly", 0),),
        on_nats=False,
    ),
)
