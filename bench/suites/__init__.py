"""Benchmarks of single features. Each module here has a tuple of them, BENCHMARKS."""

import importlib
import pkgutil
from collections.abc import Iterator

from bench.model import Benchmark


def discover() -> Iterator[Benchmark]:
    for module in pkgutil.iter_modules(__path__):
        yield from importlib.import_module(f"{__name__}.{module.name}").BENCHMARKS
