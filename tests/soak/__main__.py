"""Soaks the program that $SPILLWAY names, and fails unless it stays flat and loses nothing."""

import argparse
import asyncio
import contextlib
import io
import math
import sys
import tempfile
import time
import traceback
from pathlib import Path

from harness import Router, eventually
from soak import gauges
from soak.churn import churn, config, reload
from soak.client import joined
from soak.feed import feed
from soak.jobs import jobs
from soak.resume import resume
from soak.run import Run, balanced

# In a shorter run, the warm-up would end before the caches and the stream are full.
SHORTEST_JUDGED = 180
GAUGES = [
    (gauges.Gauge("memory, KiB", slack=1024), gauges.memory),
    (gauges.Gauge("descriptors", slack=3), gauges.descriptors),
    (gauges.Gauge("data directory, KiB", slack=1024), gauges.stored),
]


async def audit(run):
    async for _ in run.rounds(0.5, at_least=3):
        for gauge, measure in GAUGES:
            gauge.samples.append(measure(run.router))
        for account in await run.admin.call("spillway.session.slowest", limit=100):
            balanced(account)
            run.counts["accounts that balanced"] += 1


async def check_nothing_is_left(run, descriptors_before):
    call = run.admin.call
    await eventually(lambda: call("wamp.session.count"), lambda count: count == 1)
    assert not any((await call("wamp.registration.list")).values()), "registrations are left"
    subscriptions = await call("wamp.subscription.list")
    assert sum(map(len, subscriptions.values())) == 1, "more than the admin's subscription is left"
    assert await call("spillway.listen.list") == [], "listeners are left"
    assert await call("spillway.session.parked") == [], "parked sessions are left"
    await eventually(run.router.spill_files, lambda files: not files)
    await eventually(lambda: gauges.descriptors(run.router), lambda n: n <= descriptors_before)


async def load(router, seconds):
    async with joined(router) as admin:
        await admin.call("spillway.stream.read", "jobs")  # opens the database for reading
        descriptors_before = gauges.descriptors(router)
        run = Run(router, admin, seconds)
        async with asyncio.TaskGroup() as tasks:
            for part in (audit, churn, feed, jobs, reload, resume):
                tasks.create_task(part(run))
        await check_nothing_is_left(run, descriptors_before)
        return run.counts


def report_gauges(seconds):
    """Returns whether all are flat."""
    judged = seconds >= SHORTEST_JUDGED
    print(f"{'':32}{'floor, 2nd third':>18}{'last third':>12}{'peak':>9}")
    for gauge, _ in GAUGES:
        verdict = "too short to judge" if not judged else "flat" if gauge.is_flat else "GROWS"
        middle, last = gauge.floors
        print(f"{gauge.name:32}{middle:18}{last:12}{max(gauge.samples):9}  {verdict}")
    return not judged or all(gauge.is_flat for gauge, _ in GAUGES)


async def soak(directory, seconds):
    router = Router(directory / "router", config())
    passed = False
    try:
        router.wait_until_ready()
        start = time.monotonic()
        for name, count in sorted((await load(router, seconds)).items()):
            print(f"{name:32}{count:18}")
        elapsed = time.monotonic() - start
        served, driven = gauges.cpu_seconds(router) / elapsed, time.process_time() / elapsed
        print(f"{elapsed:.0f} s; of one core, the router took {served:.0%}, the load {driven:.0%}")
        passed = report_gauges(seconds)
    except Exception:
        traceback.print_exc()
        print("The router's log ends:", *router.log.splitlines()[-30:], sep="\n")
    finally:
        with contextlib.redirect_stdout(io.StringIO()):  # or it would print the whole log
            fault = await router.finish()
    if fault:
        print(fault, *router.log.splitlines()[-60:], sep="\n")
    return passed and not fault


def minutes(text):
    if not 0 < (value := float(text)) < math.inf:
        raise ValueError
    return value


def main():
    parser = argparse.ArgumentParser(prog="./run soak", description=__doc__)
    parser.add_argument("minutes", nargs="?", type=minutes, default=20, help="20 by default")
    seconds = parser.parse_args().minutes * 60
    with tempfile.TemporaryDirectory(prefix="spillway-") as directory:
        passed = asyncio.run(soak(Path(directory), seconds))
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
