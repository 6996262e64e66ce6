"""Runs the benchmarks on Spillway and nats-server, turn about, and prints Markdown tables.

The exit status is 1 if a target is missed, and 2 if a measurement fails.
"""

import argparse
import re
import resource
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import benchmarks, report, servers, suites
from bench.model import Benchmark, Subject

BENCHMARKS = (*benchmarks.BENCHMARKS, *suites.discover())
BUILD = Path(__file__).resolve().parent.parent / "build"
TRANSPORTS = {"ws": "WebSocket", "tcp": "raw socket, against NATS on TCP"}


def parse_arguments() -> argparse.Namespace:
    names = [benchmark.name for benchmark in BENCHMARKS]
    serializers = ["json", "msgpack"]
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--runs", type=int, default=3, help="of each benchmark on each server (default: 3)")
    add("--transport", choices=TRANSPORTS, default="ws", help="tcp is the raw socket (default: ws)")
    add("--serializers", nargs="+", choices=serializers, default=serializers)
    add("--binary", type=Path, default=BUILD / "spillway", help="the router to measure")
    add("--programs", type=Path, default=BUILD / "bench", help="the load generators' directory")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not arguments.binary.is_file():
        parser.error(f"--binary: no such file: {arguments.binary}")
    return arguments


def describe(transport: str, runs: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peer = subprocess.check_output([servers.find_nats_server(), "--version"], text=True).split()[-1]
    return (
        f"Over {TRANSPORTS[transport]}. {model[1] if model else 'Unknown CPU'}: server on core "
        f"{servers.SERVER_CORE}, load on core {servers.LOAD_CORE}. nats-server {peer}. "
        f"Runs: {runs}; the worst for counts of faults, else the median. "
        "In brackets, the ratio to nats-server."
    )


def run(benchmark: Benchmark, ours: Sequence[Subject], nats: Subject, runs: int) -> report.Result:
    subjects = [*ours, nats] if benchmark.on_nats else ours
    # Taking turns spreads a drift in the machine's speed over all of them.
    rounds = [[benchmark.measure(subject) for subject in subjects] for _ in range(runs)]
    columns = [report.summarise(column) for column in zip(*rounds, strict=True)]
    peer = columns.pop() if benchmark.on_nats else None
    return report.Result(benchmark, columns, peer)


def main() -> int:
    arguments = parse_arguments()
    # Unwinding stops the server and removes its directory.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    transport, programs = arguments.transport, arguments.programs.resolve()
    binary = arguments.binary.resolve()
    ours = [Subject(binary, transport, name, programs) for name in arguments.serializers]
    nats = Subject(None, transport, "json", programs)
    labels = [subject.label for subject in ours]

    print(describe(transport, arguments.runs), end="\n\n")
    print(report.heading("Benchmark", "Figure", *labels, nats.label), flush=True)
    results = []
    for benchmark in BENCHMARKS:
        if benchmark.name in arguments.only:
            results.append(run(benchmark, ours, nats, arguments.runs))
            print(*report.figure_rows(results[-1]), sep="\n", flush=True)

    print("\n" + report.heading("Benchmark", "Target", *labels, "Verdict"))
    print(*(row for result in results for row in report.target_rows(result)), sep="\n")
    met = all(result.meets(target) for result in results for target in result.benchmark.targets)
    return 0 if met else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except servers.BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        sys.exit(2)
