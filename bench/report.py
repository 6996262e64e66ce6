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
    nats: Figures | None

    def value(self, target: Target, figures: Figures) -> float:
        if not target.times_nats:
            return figures[target.figure]
        peer = self.nats[target.figure] if self.nats else 0
        return figures[target.figure] / peer if peer else math.nan

    def meets(self, target: Target) -> bool:
        return all(target.is_met_by(self.value(target, figures)) for figures in self.spillway)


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
        peer = result.nats[name] if result.nats else None
        cells = [
            number(figures[name])
            + (f" ({figures[name] / peer:.2f}x)" if peer and name not in FAULTS else "")
            for figures in result.spillway
        ]
        yield row(result.benchmark.name, name, *cells, "" if peer is None else number(peer))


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
