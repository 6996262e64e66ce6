"""Real payloads, many clients, and the features that people switch on, beside nats-server."""

from collections.abc import Callable
from dataclasses import replace

from bench.benchmarks import NO_FAULTS, RATE, ROLES, times_as_efficient, wampload
from bench.model import Benchmark, Figures, Subject, Target

QUOTES = "--shape quote --size 32"
PERMISSIONS = """
authorization { users: [
  { user: bench, password: bench, permissions: { publish: "bench.>", subscribe: "bench.>" } }
] }
no_auth_user: bench
"""
JETSTREAM = "jetstream { store_dir: data }"

Measure = Callable[[Subject], Figures]


def piped(shape: str, events: int, more: str = "", config: str = "", nats: str = "") -> Measure:
    return wampload(
        f"--shape {shape} --size 32 --events {events} --window 4096 {more}", config, nats
    )


def over_tls(measure: Measure) -> Measure:
    return lambda subject: measure(replace(subject, transport="wss"))


def from_cbor(subject: Subject) -> Figures:
    """The publisher writes CBOR, and the subscriber reads the subject's serializer."""
    reading = f"--sub-serializer {subject.serializer}"
    return piped("quote", 300_000, reading)(replace(subject, serializer="cbor"))


def combined(subject: Subject) -> Figures:
    """nats-server does less here: it keeps nothing for a subscriber that is cut off."""
    more = "--acknowledge 1" + (" --resumable 1" if subject.spillway else "")
    return over_tls(piped("quote", 400_000, more, ROLES, PERMISSIONS))(subject)


def resumable(subject: Subject) -> Figures:
    return piped(
        "quote", 500_000 if subject.spillway else 100_000, "--resumable 1", nats=JETSTREAM
    )(subject)


def per_cpu(factor: float) -> tuple[Target, ...]:
    return (Target("per_cpu_second", "at least", factor, times_nats=True), *NO_FAULTS)


def rate(name: str, measure: Measure, targets: tuple[Target, ...] = NO_FAULTS) -> Benchmark:
    return Benchmark(name, measure, RATE, targets)


BENCHMARKS = (
    rate("quotes", piped("quote", 700_000), times_as_efficient(3)),
    rate("chat", piped("chat", 700_000), times_as_efficient(3)),
    rate("ascii-chat", piped("ascii-chat", 400_000)),
    rate("track", piped("track", 400_000)),
    rate("article", piped("article", 200_000)),
    rate("order", piped("order", 100_000)),
    rate("from-cbor", from_cbor),
    rate("to-cbor", piped("quote", 300_000, "--sub-serializer cbor")),
    # uWebSockets' rate is 2.1 times that of nats-server 2.9.10 here.
    rate(
        "direct",
        wampload(f"{QUOTES} --direct 1 --subs 5000 --events 50000 --window 1024"),
        per_cpu(2.1),
    ),
    rate("crowd", wampload(f"{QUOTES} --subs 5000 --events 15 --window 1"), per_cpu(2.6)),
    rate("tls", over_tls(piped("quote", 400_000))),
    rate("acknowledged", piped("quote", 400_000, "--acknowledge 1")),
    rate("roles", piped("quote", 400_000, config=ROLES, nats=PERMISSIONS)),
    rate("resumable", resumable),
    rate("combined", combined, per_cpu(2)),
)
