"""How soon wanted topics have owners, and have them again after a provider is killed."""

from bench.model import Benchmark, Figures, Subject, Target


def provide(subject: Subject, topics: int) -> Figures:
    with subject.start() as server:
        return subject.drive(server, "listenload", str(topics))


def listen(subject: Subject) -> Figures:
    tenth, whole = provide(subject, 10_000), provide(subject, 100_000)
    return whole | {"tenfold_ratio": whole["owned_ms"] / tenth["owned_ms"]}


TARGETS = (
    Target("owned_ms", "at most", 3000),
    Target("uneven_percent", "at most", 5),
    Target("failover_ms", "at most", 500),
    Target("tenfold_ratio", "at most", 12),
)

BENCHMARKS = (
    Benchmark("listen", listen, tuple(target.figure for target in TARGETS), TARGETS, on_nats=False),
)
