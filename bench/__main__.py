"""Runs the benchmarks on Spillway and nats-server, turn about, and prints Markdown tables.

The exit status is 1 if a target is missed, and 2 if a measurement fails.
"""

import argparse
import re
import resource
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import benchmarks, report, servers, suites, table
from bench.model import Benchmark, Subject

BENCHMARKS = (*benchmarks.BENCHMARKS, *suites.discover())
ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
TRANSPORTS = {"ws": "WebSocket", "tcp": "raw socket, against NATS on TCP"}


def parse_arguments() -> argparse.Namespace:
    names = [benchmark.name for benchmark in BENCHMARKS]
    serializers = ["json", "msgpack"]
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    add = parser.add_argument
    choice = parser.add_mutually_exclusive_group().add_argument
    choice("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    choice(
        "--table",
        nargs="?",
        const=ROOT / "docs" / "performance.md",
        type=Path,
        metavar="PAGE",
        help="measure the speed targets on both transports, and write their tables into PAGE "
        "(default: docs/performance.md) and their chart beside it",
    )
    add("--runs", type=int, default=3, help="of each benchmark on each server (default: 3)")
    add("--transport", choices=TRANSPORTS, default="ws", help="tcp is the raw socket (default: ws)")
    add("--serializers", nargs="+", choices=[*serializers, "cbor"], default=serializers)
    add("--binary", type=Path, default=BUILD / "spillway", help="the router to measure")
    add("--programs", type=Path, default=BUILD / "bench", help="the load generators' directory")
    add(
        "--also-nats",
        type=Path,
        action="append",
        default=[],
        metavar="PROGRAM",
        help="another nats-server to measure; ./run bench --table adds Debian's newest",
    )
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not arguments.binary.is_file():
        parser.error(f"--binary: no such file: {arguments.binary}")
    if arguments.table and not table.has_place(arguments.table):
        parser.error(
            f"--table: {arguments.table} is not a page with the lines {table.BEGIN} and {table.END}"
        )
    return arguments


def describe(runs: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else 'Unknown CPU'}: server on core "
        f"{servers.SERVER_CORE}, load on core {servers.LOAD_CORE}. Runs: {runs}, in turn. "
        "A count of faults is the worst, "
        "a ratio is the median of the ratios within each round, and any other figure is a median."
    )


def subjects_on(transport: str, arguments: argparse.Namespace) -> list[Subject]:
    """Spillway with each serializer, and then each nats-server."""
    binary, programs = arguments.binary.resolve(), arguments.programs.resolve()
    ours = [Subject(binary, transport, name, programs) for name in arguments.serializers]
    peers = [servers.find_nats_server(), *arguments.also_nats]
    return [*ours, *(Subject(None, transport, "json", programs, peer.resolve()) for peer in peers)]


def run(benchmark: Benchmark, everyone: Sequence[Subject], runs: int) -> report.Result:
    ours = [subject for subject in everyone if subject.spillway]
    subjects = everyone if benchmark.on_nats else ours
    rounds = []
    for turn in range(runs * benchmark.rounds):
        # Taking turns, there and back, spreads a drift in the machine's speed over all of them.
        order = reversed(subjects) if turn % 2 else subjects
        figures = {subject: benchmark.measure(subject) for subject in order}
        peers = [figures[subject] for subject in subjects[len(ours) :]]
        rounds.append([*(report.with_ratios(figures[one], peers) for one in ours), *peers])
    columns = [report.summarise(column) for column in zip(*rounds, strict=True)]
    return report.Result(benchmark, columns[: len(ours)], columns[len(ours) :])


def print_benchmarks(arguments: argparse.Namespace) -> list[report.Result]:
    subjects = subjects_on(arguments.transport, arguments)
    labels = [subject.label for subject in subjects]
    print(f"Over {TRANSPORTS[arguments.transport]}. {describe(arguments.runs)}", end=" ")
    print("In brackets, the ratio to the first nats-server.", end="\n\n")
    print(report.heading("Benchmark", "Figure", *labels), flush=True)
    results = []
    for benchmark in BENCHMARKS:
        if benchmark.name in arguments.only:
            results.append(run(benchmark, subjects, arguments.runs))
            print(*report.figure_rows(results[-1]), sep="\n", flush=True)

    print(
        "\n"
        + report.heading("Benchmark", "Target", *labels[: len(arguments.serializers)], "Verdict")
    )
    print(*(row for result in results for row in report.target_rows(result)), sep="\n")
    return results


def write_table(arguments: argparse.Namespace) -> list[report.Result]:
    by_name = {benchmark.name: benchmark for benchmark in BENCHMARKS}
    results: table.Results = {}
    for name, transport in table.MEASUREMENTS:
        result = run(by_name[name], subjects_on(transport, arguments), arguments.runs)
        results[name, transport] = result
        print(
            *(f"{transport} {row}" for row in report.figure_rows(result)), sep="\n", file=sys.stderr
        )
    peers = [subject.label for subject in subjects_on("ws", arguments) if not subject.spillway]
    method = describe(arguments.runs)
    print(table.write(arguments.table, results, arguments.serializers, peers, method))
    return list(results.values())


def main() -> int:
    arguments = parse_arguments()
    # Unwinding stops the server and removes its directory.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    results = write_table(arguments) if arguments.table else print_benchmarks(arguments)
    met = all(result.meets(target) for result in results for target in result.benchmark.targets)
    return 0 if met else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except servers.BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        sys.exit(2)
