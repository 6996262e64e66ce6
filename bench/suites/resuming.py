"""What resuming costs: while clients are connected, while they are away, and when they return."""

from collections.abc import Callable

from bench.benchmarks import FAN_OUT, NO_FAULTS, PIPE, faults_of, wampload
from bench.model import Benchmark, Figures, Subject, Target

PARKED = 100_000
RETURNING = 10_000
# So that nothing expires on a slow machine.
LONG_WINDOW = '[[realm]]\nname = "realm1"\nresume.window = "30m"'


def beside_plain(arguments: str) -> Callable[[Subject], Figures]:
    def measure(subject: Subject) -> Figures:
        plain = wampload(arguments)(subject)
        resumable = wampload(f"{arguments} --resumable 1")(subject)
        return faults_of(plain, resumable) | {
            "plain_per_second": plain["per_second"],
            "resumable_per_second": resumable["per_second"],
            "kept_percent": 100 * resumable["per_second"] / plain["per_second"],
            "kept_per_cpu_percent": 100 * resumable["per_cpu_second"] / plain["per_cpu_second"],
        }

    return measure


def resumable_rate(name: str, arguments: str) -> Benchmark:
    return Benchmark(
        name,
        beside_plain(arguments),
        ("plain_per_second", "resumable_per_second", "kept_percent", "kept_per_cpu_percent"),
        (Target("kept_percent", "at least", 85), *NO_FAULTS),
        on_nats=False,
    )


def parked(name: str, topics: int) -> Benchmark:
    return Benchmark(
        name,
        wampload(f"--parked {PARKED} --topics {topics}", LONG_WINDOW),
        ("bytes_per_parked", "idle_cpu_percent"),
        # The second stands for none: a router without sessions also wakes now and then.
        (Target("bytes_per_parked", "at most", 1024), Target("idle_cpu_percent", "under", 0.1)),
        on_nats=False,
    )


def comeback(name: str, topics: int) -> Benchmark:
    return Benchmark(
        name,
        wampload(f"--returning {RETURNING} --events 100 --topics {topics}", LONG_WINDOW),
        ("seconds", "router_cpu_seconds", "bystander_worst_ms"),
        (
            Target("seconds", "at most", 5),
            Target("bystander_worst_ms", "under", 100),
            *(Target(fault, "exactly", 0) for fault in ("lost", "misordered", "disconnected")),
        ),
        on_nats=False,
    )


BENCHMARKS = (
    resumable_rate("resumable-pipe", PIPE),
    resumable_rate("resumable-fan-out", FAN_OUT),
    parked("parked", topics=1),
    parked("parked-own-topics", topics=PARKED),
    comeback("comeback", topics=1),
    comeback("comeback-own-topics", topics=RETURNING),
)
