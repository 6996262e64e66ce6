"""Spillway against itself: with a stalled neighbour, many patterns, more threads, or no socket."""

from dataclasses import replace
from pathlib import Path

from bench.benchmarks import (
    DEFAULT_MEMORY_BUDGET_MIB,
    FAN_OUT_1000,
    NO_FAULTS,
    PIPE,
    disk_mib,
    drive_and_watch,
    faults_of,
    wampload,
)
from bench.model import Benchmark, Figures, Subject, Target

STALLED = 1000
IN_PROCESS_GOAL = 5_000_000


def stall_neighbour(subject: Subject) -> Figures:
    def measure(stalled: int) -> Figures:
        arguments = f"--stalled {stalled} --size 1024 --events 1000000 --window 32"
        with subject.start() as server:
            return drive_and_watch(subject, server, arguments, spilled_mib=lambda: disk_mib(server))

    alone, beside = measure(0), measure(1)
    return faults_of(alone, beside) | {
        "alone_per_second": alone["per_second"],
        "beside_per_second": beside["per_second"],
        "kept_percent": 100 * beside["per_second"] / alone["per_second"],
        "spilled_mib": beside["spilled_mib"],
    }


def many_stalled(subject: Subject) -> Figures:
    with subject.start() as server:

        def other_descriptors() -> float:
            connections = STALLED + 2
            return len(list(Path(f"/proc/{server.pid}/fd").iterdir())) - connections

        return drive_and_watch(
            subject,
            server,
            f"--stalled {STALLED} --size 256 --events 10000 --window 32",
            spilled_mib=lambda: disk_mib(server),
            other_descriptors=other_descriptors,
        )


def patterns(subject: Subject) -> Figures:
    few, many = (wampload(f"--patterns {count} {PIPE}")(subject) for count in (100, 100_000))
    return faults_of(few, many) | {
        "ns_with_100": 1e9 / few["per_cpu_second"],
        "ns_with_100000": 1e9 / many["per_cpu_second"],
        "cost_ratio": few["per_cpu_second"] / many["per_cpu_second"],
    }


def threads(subject: Subject) -> Figures:
    """The router may use every core here. `fan-out-1000` has enough sessions to be spread."""

    def measure(arguments: str, config: str) -> Figures:
        with subject.start(config, core=None) as server:
            return subject.run("wampload", server.url, arguments)

    runs, ratios = [], {}
    for name, arguments in (("pipe_ratio", PIPE), ("fan_out_ratio", FAN_OUT_1000)):
        # There and back, so that neither always runs first.
        four = [measure(arguments, config) for config in ("", "threads = 1", "threads = 1", "")]
        runs += four
        rates = [run["per_second"] for run in four]
        ratios[name] = (rates[0] + rates[3]) / (rates[1] + rates[2])
    return faults_of(*runs) | ratios


def in_process(subject: Subject) -> Figures:
    inside = subject.run("clientload", "inprocess", "2000000")
    with replace(subject, transport="unix").start(core=None) as server:
        unix = subject.run("clientload", server.url, "1000000")
    return {fault: inside[fault] + unix[fault] for fault in ("lost", "misordered")} | {
        "per_second": inside["per_second"],
        "unix_per_second": unix["per_second"],
        "percent_of_goal": 100
        * inside["per_second"]
        / min(IN_PROCESS_GOAL, 3 * unix["per_second"]),
    }


BENCHMARKS = (
    Benchmark(
        "stall-neighbour",
        stall_neighbour,
        ("alone_per_second", "beside_per_second", "kept_percent", "spilled_mib"),
        (Target("kept_percent", "at least", 80), *NO_FAULTS),
        on_nats=False,
    ),
    Benchmark(
        "in-process",
        in_process,
        ("per_second", "unix_per_second", "percent_of_goal"),
        (
            Target("percent_of_goal", "at least", 100),
            Target("lost", "exactly", 0),
            Target("misordered", "exactly", 0),
        ),
        on_nats=False,
    ),
    Benchmark(
        "patterns",
        patterns,
        ("ns_with_100", "ns_with_100000", "cost_ratio"),
        (Target("cost_ratio", "at most", 1.5), *NO_FAULTS),
        on_nats=False,
    ),
    Benchmark(
        "stalled-1000",
        many_stalled,
        ("peak_rss_mib", "other_descriptors", "spilled_mib", "drain_seconds"),
        (
            Target("peak_rss_mib", "under", DEFAULT_MEMORY_BUDGET_MIB + 64),
            Target("other_descriptors", "at most", 32),
            *NO_FAULTS,
        ),
        on_nats=False,
    ),
    Benchmark(
        "threads",
        threads,
        ("pipe_ratio", "fan_out_ratio"),
        # Two runs of the same thing differ by as much as this allows.
        (
            Target("pipe_ratio", "at least", 0.95),
            Target("fan_out_ratio", "at least", 0.95),
            *NO_FAULTS,
        ),
        on_nats=False,
        rounds=2,
    ),
)
