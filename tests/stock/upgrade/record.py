"""Has $SPILLWAY store data, alone and in a cluster, kills it, and keeps the data in DIRECTORY."""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

from autobahn.wamp.types import PublishOptions

from harness import Router, Wamp, eventually, jetstream_copy
from harness.cluster import cluster_table
from harness.nats import Nats
from harness.streams import ask, worker
from upgrade.contents import (
    ARGS,
    CONFIG,
    KWARGS,
    LARGE,
    PHASES,
    QUEUE_OPTIONS,
    SERIALIZERS,
    YEAR_2100_MS,
    generated_values,
    save,
)

FIFTY_YEARS_MS = 50 * 365 * 86_400_000
LOGS = ("spillway_realm1_log_state", "spillway_realm1_log_store")


async def publish(session, topic, value, **options):
    await session.publish(topic, value, options=PublishOptions(acknowledge=True, **options))


async def write_events(router, session):
    for serializer in SERIALIZERS:
        publisher = await router.join("ws", serializer)
        await publisher.announce(f"shop.order.{serializer}", *ARGS, **KWARGS)
    await ask(session, "stream.append", "shop.order.keyed", ["once"], key="order-4")
    await session.announce("shop.order.large", LARGE)

    role = session.details.authrole
    await publish(session, "note", "past retention")
    await publish(session, "note", "for the role", eligible_authrole=[role])
    await publish(session, "note", "not for the role", exclude_authrole=[role])
    await publish(session, "note", "for one session", eligible=[session.id])
    disclosed = {"acknowledge": True, "disclose_me": True}
    await (await router.bare()).request(Wamp.PUBLISH, disclosed, "note", ["with details"])


async def write_queue(router, name):
    """Events 1 and 3 are finished, 2 is dead, 4 is put off, and a member holds 5."""
    member, inbox = await worker(router, name, **QUEUE_OPTIONS)
    held = {message["sequence"]: message["delivery"] for message in await inbox.values(5)}
    await ask(member, "queue.ack", held[1], held[3])
    await ask(member, "queue.retry", held[2])
    await ask(member, "queue.retry", (await inbox.value())["delivery"])
    await ask(member, "queue.retry", held[4], delay_ms=FIFTY_YEARS_MS)
    await ask(member, "queue.join", "orders", name, max_in_flight=1)


async def write_schedules(session, name):
    """One is never due. The other is due in 30 s, when the router is dead."""
    await ask(session, "schedule.publish", "alarm", at_ms=YEAR_2100_MS, key=name)
    await ask(session, "schedule.publish", "alarm", [name, *ARGS], KWARGS, delay_ms=30_000)
    canceled = await ask(session, "schedule.publish", "alarm", delay_ms=FIFTY_YEARS_MS)
    await ask(session, "schedule.cancel", canceled)


async def cause_snapshots(session, nats):
    """Writes to both logs until a snapshot has replaced the start of each."""

    async def first_sequences():
        await publish(session, "padding", "x" * 100_000, retain=True)
        padding = ("schedule.publish", "padding", ["x" * 100_000])
        await ask(session, "schedule.cancel", await ask(session, *padding, at_ms=YEAR_2100_MS))
        return [nats.ask(f"STREAM.INFO.{log}")["state"]["first_seq"] for log in LOGS]

    await eventually(first_sequences, lambda firsts: min(firsts) > 20)


async def write_and_crash(router, nats=None):
    """Returns the ids and times that the router chose."""
    router.wait_until_ready()
    session = await router.join("ws", "cbor")
    await write_events(router, session)
    await session.register(print, "procedure")
    await session.call("wamp.session.add_testament", "testament", ARGS, KWARGS)
    for phase in PHASES:
        if nats and phase == "late":
            await cause_snapshots(session, nats)
        await write_queue(router, phase)
        await write_schedules(session, phase)
        await publish(session, f"price.{phase}", phase, retain=True)
    await session.announce("shop.order.waiting", "last")

    values = await generated_values(await router.join())
    assert len(values["schedules"]) == 4
    assert values["schedules"][0]["at_ms"] > time.time() * 1000 + 5000
    await router.crash()
    return values


async def record(directory, scratch):
    router = Router(scratch / "single", CONFIG)
    try:
        values = {"single": await write_and_crash(router)}
    finally:
        await router.finish()
    for name in ("realm1.db", "realm1.db-wal"):
        save(directory / f"{name}.gz", (router.data_dir / "streams" / name).read_bytes())

    nats = Nats(scratch / "nats", 1)
    table = cluster_table(nats.ports, "old", replicas=1, lease="1s")
    node = Router(scratch / "node", CONFIG + table)
    try:
        values["cluster"] = await write_and_crash(node, nats)
        save(directory / "jetstream.json.gz", json.dumps(jetstream_copy.dump(nats)).encode())
    finally:
        await node.finish()
        nats.close()
    (directory / "values.json").write_text(json.dumps(values, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with tempfile.TemporaryDirectory(prefix="spillway-") as temporary:
        asyncio.run(record(Path(sys.argv[1]), Path(temporary)))
