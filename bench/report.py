"""Turns runs into Markdown: a table of figures, and a table of targets met or missed."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.benchmarks import FAULTS
from bench.model import Benchmark, Figures, Target


@dataclass(frozen=True)
class Result:
    benchmark: Benchmark
    spillway: Sequence[Figures]  # for each serializer
    peers: Sequence[Figures]  # for each nats-server; targets are set against the first

    def value(self, target: Target, figures: Figures) -> float:
        return figures[over_peer(target.figure) if target.times_nats else target.figure]

    def meets(self, target: Target) -> bool:
        return all(target.is_met_by(self.value(target, figures)) for figures in self.spillway)


def over_peer(figure: str, peer: int = 0) -> str:
    """The name of a figure's ratio to that of a nats-server."""
    return f"{figure} over {peer}"


def with_ratios(ours: Figures, peers: Sequence[Figures]) -> Figures:
    """Takes the figures of one round, within which the machine's speed drifts least."""
    return ours | {
        over_peer(name, index): ours[name] / peer[name] if peer[name] else math.nan
        for index, peer in enumerate(peers)
        for name in ours.keys() & peer.keys()
    }


def summarise(runs: Sequence[Figures]) -> Figures:
    summary = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    # A duplicate shows as a negative loss.
    worst = {name: max((run[name] for run in runs), key=abs) for name in FAULTS if name in summary}
    return summary | worst


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value % 1 == 0 else f"{value:.2f}"


def row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def heading(*titles: str) -> str:
    return row(*titles) + "\n" + "|---" * len(titles) + "|"


def figure_rows(result: Result) -> Iterator[str]:
    for name in result.benchmark.figures:
        has_ratio = result.peers and name in result.peers[0] and name not in FAULTS
        cells = [
            number(figures[name]) + (f" ({figures[over_peer(name)]:.2f}x)" if has_ratio else "")
            for figures in result.spillway
        ]
        peers = (number(peer[name]) if name in peer else "" for peer in result.peers)
        yield row(result.benchmark.name, name, *cells, *peers)


def target_rows(result: Result) -> Iterator[str]:
    """The counts that must be zero share a row."""
    name, targets = result.benchmark.name, result.benchmark.targets
    zeros = [target for target in targets if (target.relation, target.bound) == ("exactly", 0)]
    for target in (target for target in targets if target not in zeros):
        unit = " times nats-server's" if target.times_nats else ""
        values = (number(result.value(target, figures)) for figures in result.spillway)
        wanted = f"{target.figure} {target.relation} {target.bound:g}{unit}"
        yield row(name, wanted, *values, "met" if result.meets(target) else "**missed**")
    if zeros:
        names = [target.figure for target in zeros]
        counts = (
            ", ".join(f"{number(figures[n])} {n}" for n in names if figures[n]) or "0"
            for figures in result.spillway
        )
        verdict = "met" if all(map(result.meets, zeros)) else "**missed**"
        yield row(name, "0 " + ", ".join(names), *counts, verdict)
