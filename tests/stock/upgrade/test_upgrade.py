"""Data that an earlier release wrote opens whole. record.py says what is in it."""

import contextlib
import json
import sqlite3
import time

from harness import Router
from upgrade.checks import check_store, each_release
from upgrade.contents import CONFIG, load


@each_release
async def test_the_database_of_a_single_router_opens_whole(release, scratch, run_to_the_end):
    streams = scratch / "data/streams"
    streams.mkdir(parents=True)
    for name in ("realm1.db", "realm1.db-wal"):
        (streams / name).write_bytes(load(release / f"{name}.gz"))
    # The key of an append counts for two minutes, so a copy has it renewed.
    with contextlib.closing(sqlite3.connect(streams / "realm1.db")) as database, database:
        database.execute("UPDATE append_keys SET time = ?", [time.time_ns() // 1000])

    router = run_to_the_end(Router(scratch / "router", CONFIG, data_dir=streams.parent))
    await check_store(router, json.loads((release / "values.json").read_text())["single"])
