"""The speed targets as docs/performance.md shows them: what is measured, and how it is written."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import chart
from bench.benchmarks import FAULTS
from bench.model import Figures, Target
from bench.report import Result, heading, number, over_peer, row

Results = dict[tuple[str, str], Result]  # by benchmark and transport

TRANSPORTS = {"ws": "WebSocket", "tcp": "Raw socket"}
SERIALIZERS = {"json": "JSON", "msgpack": "MessagePack", "cbor": "CBOR"}
RATES = ("quotes", "chat", "pipe", "fan-in", "fan-out", "fan-out-1000", "large")
ON_BOTH = (*RATES, "latency", "stall-neighbour", "idle")
ON_ONE = ("in-process", "patterns", "stalled-1000", "threads")
TRAFFIC = (
    *("ascii-chat", "track", "article", "order", "from-cbor", "to-cbor", "direct", "crowd"),
    *("tls", "acknowledged", "roles", "resumable", "combined"),
)
MEASUREMENTS = (
    *((name, transport) for name in ON_BOTH for transport in TRANSPORTS),
    *((name, "ws") for name in (*TRAFFIC, *ON_ONE)),
)

BEGIN = "<!-- ./run bench --table writes from here -->"
END = "<!-- to here -->"

# A server that is less busy than this is waiting for the load generator.
BUSY_PERCENT = 90

WORDS = {
    "per_second": "Events a second",
    "per_cpu_second": "Events per router CPU second",
    "busy_percent": "Router busy, %",
    "p50_us": "p50, µs",
    "p99_us": "p99, µs",
    "kib_per_idle": "KiB a connection",
    "alone_per_second": "Events a second, alone",
    "beside_per_second": "Events a second, beside a stalled subscriber",
    "kept_percent": "Share of its rate that the healthy subscriber keeps, %",
    "spilled_mib": "Spilled, MiB",
    "unix_per_second": "The same clients on a Unix socket",
    "percent_of_goal": "Share of 5 million a second or, if lower, of 3 times the Unix rate, %",
    "ns_with_100": "Router CPU for a publication with 100 patterns, ns",
    "ns_with_100000": "With 100,000, ns",
    "cost_ratio": "Cost with 100,000 patterns, over that with 100",
    "peak_rss_mib": "Peak memory on a budget of 256, MiB",
    "other_descriptors": "Descriptors besides the connections",
    "drain_seconds": "Seconds until all have caught up",
    "pipe_ratio": "`pipe` rate on the default threads, over that on one",
    "fan_out_ratio": "The same for `fan-out-1000`",
}


def _is_held_back(figures: Figures, figure: str) -> bool:
    return figure == "per_second" and figures.get("busy_percent", 100) < BUSY_PERCENT


def _cell(value: float, figures: Figures, figure: str) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.12g}" + (" †" if _is_held_back(figures, figure) else "")


def _target_row(name: str, results: Sequence[Result], target: Target) -> str:
    cells = []
    for result in results:
        for figures in result.spillway:
            value = result.value(target, figures)
            cell = _cell(value, figures, target.figure)
            cells.append(cell if target.is_met_by(value) else f"**{cell}**")
    misses = sum(cell.startswith("*") for cell in cells)
    verdict = f"**missed** in {misses} of {len(cells)}" if misses else "met"
    figure = WORDS[target.figure]
    if target.times_nats:
        figure = f"{figure.removesuffix(', µs')}, over nats-server's"
    return row(f"`{name}`", figure, f"{target.relation} {target.bound:g}", *cells, verdict)


def _target_rows(results: Results, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        measured = [result for (other, _), result in results.items() if other == name]
        for target in measured[0].benchmark.targets:
            if target.figure not in FAULTS:
                yield _target_row(name, measured, target)


def _faults(results: Results) -> str:
    found = [
        f"{number(figures[fault])} {fault} in `{name}` ({TRANSPORTS[transport]})"
        for (name, transport), result in results.items()
        for figures in result.spillway
        for fault in FAULTS
        if figures.get(fault)
    ]
    if found:
        return f"**Faults: {'; '.join(found)}.**"
    return "In no run did Spillway lose or reorder an event, or disconnect a client."


def _figure_rows(results: Results, names: Sequence[str], peers: int = 0) -> Iterator[str]:
    for name in names:
        measured = [result for (other, _), result in results.items() if other == name]
        benchmark = measured[0].benchmark
        columns = [c for r in measured for c in (*r.spillway, *(r.peers or [{}] * peers))]
        shown = {target.figure for target in benchmark.targets if not benchmark.on_nats}
        for figure in benchmark.figures:
            if figure not in FAULTS and figure not in shown:
                cells = (_cell(c[figure], c, figure) if c else "" for c in columns)
                yield row(f"`{name}`", WORDS[figure], *cells)


def _traffic_row(result: Result) -> str:
    """Events per router CPU second, and in brackets Spillway's ratio to each nats-server."""
    figure = "per_cpu_second"
    cells = []
    for ours in result.spillway:
        ratios = (f"{ours[over_peer(figure, peer)]:.2f}" for peer in range(len(result.peers)))
        cells.append(f"{_cell(ours[figure], ours, figure)} ({'; '.join(ratios)})")
    cells += [_cell(peer[figure], peer, figure) for peer in result.peers]
    verdicts = (
        f"{target.bound:g}: {'met' if result.meets(target) else '**missed**'}"
        for target in result.benchmark.targets
        if target.figure == figure
    )
    return row(f"`{result.benchmark.name}`", *cells, next(verdicts, ""))


def _markdown(
    results: Results, ours: Sequence[str], peers: Sequence[str], method: str, picture: str
) -> Iterator[str]:
    def by_transport(*columns: str) -> list[str]:
        return [f"{transport}, {column}" for transport in TRANSPORTS.values() for column in columns]

    yield f"![Events per router CPU second, over nats-server's]({picture})\n"
    yield f"{method}\nThe targets are set against {peers[0]}. {_faults(results)}\n"
    yield heading("Benchmark", "Figure", "Target", *by_transport(*ours), "Verdict")
    yield from _target_rows(results, ON_BOTH)
    yield "\n" + heading("Benchmark", "Figure", "Target", *ours, "Verdict")
    yield from _target_rows(results, ON_ONE)
    yield (
        f"\n† The load generator is the limit: the server was busy for under {BUSY_PERCENT}% of the"
        " time, so its CPU figure says more.\n\n### Other payloads, clients and features\n\n"
        "These are events per router CPU second, over WebSocket. The brackets have the ratio to"
        " each nats-server.\n"
    )
    yield heading("Benchmark", *ours, *peers, "Target")
    yield from (_traffic_row(results[name, "ws"]) for name in TRAFFIC)
    yield "\n### The figures behind the targets\n"
    yield heading("Benchmark", "Figure", *by_transport(*ours, *peers))
    yield from _figure_rows(results, ON_BOTH, len(peers))
    yield "\n" + heading("Benchmark", "Figure", *ours)
    yield from _figure_rows(results, ON_ONE)


def _chart(results: Results, ours: Sequence[str]) -> str:
    groups = []
    for name in RATES:
        measured = [results[name, transport] for transport in TRANSPORTS]
        target = measured[0].benchmark.targets[0]
        values = [r.value(target, figures) for r in measured for figures in r.spillway]
        groups.append(chart.Group(name, values, target.bound))
    series = [f"{transport}, {column}" for transport in TRANSPORTS.values() for column in ours]
    return chart.draw(
        "Events per router CPU second, as a multiple of nats-server's", series, groups
    )


def has_place(page: Path) -> bool:
    return page.is_file() and END in page.read_text().partition(BEGIN)[2]


def write(
    page: Path, results: Results, serializers: Sequence[str], peers: Sequence[str], method: str
) -> str:
    """Replaces the page's tables and its chart, and returns the tables."""
    ours = [SERIALIZERS[name] for name in serializers]
    picture = page.with_suffix(".svg")
    picture.write_text(_chart(results, ours))
    tables = "\n".join(_markdown(results, ours, peers, method, picture.name))
    before, _, rest = page.read_text().partition(BEGIN)
    page.write_text(f"{before}{BEGIN}\n\n{tables}\n\n{END}{rest.partition(END)[2]}")
    return tables
