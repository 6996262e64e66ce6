"""SIGKILL at random moments under load. SPILLWAY_KILLS says how often (20), SPILLWAY_SEED when."""

import asyncio
import contextlib
import itertools
import os
import random
from dataclasses import dataclass, field

from harness import Wamp, eventually, soon
from harness.streams import ON_MESSAGE, ORDERS, ask, read_all

KILLS = int(os.environ.get("SPILLWAY_KILLS", "20"))
SEED = int(os.environ.get("SPILLWAY_SEED", "1"))
WINDOW = 32
JOIN = ("orders", "packers", 500, 60_000, 2**53)


@dataclass
class Record:
    """What the router has promised, over all its runs."""

    numbers: itertools.count = field(default_factory=itertools.count)
    published: dict = field(default_factory=dict)  # number: publication, as acknowledged
    soon_due: set = field(default_factory=set)
    far_off: set = field(default_factory=set)
    ack_sent: set = field(default_factory=set)  # sequences
    ack_answered: set = field(default_factory=set)
    log: list = field(default_factory=list)


async def pipeline(client, send_one):
    """Keeps WINDOW requests in flight. `send_one` returns what to do with the answer."""
    waiting = {}
    while True:
        while len(waiting) < WINDOW:
            request = client.next_request()
            waiting[request] = await send_one(request)
        answer = await client.receive()
        assert answer[0] != Wamp.ERROR, answer
        waiting.pop(answer[1])(answer)


async def publish(client, record, busy):
    async def send_one(request):
        n = next(record.numbers)
        await client.send([Wamp.PUBLISH, request, {"acknowledge": True}, "shop.order.new", [n]])

        def note(answer):
            record.published[n] = answer[2]
            busy.set()

        return note

    await pipeline(client, send_one)


async def schedule(client, record, chance):
    async def send_one(request):
        far = chance.random() < 0.05
        delay = {"delay_ms": 10**9 if far else chance.randrange(150)}
        await client.send(
            [Wamp.CALL, request, {}, "spillway.schedule.publish", ["shop.order.late"], delay]
        )
        return lambda answer: (record.far_off if far else record.soon_due).add(answer[3][0])

    await pipeline(client, send_one)


async def work(client, record, sits_on):
    await client.subscribe(ON_MESSAGE)
    assert (await client.request(Wamp.CALL, {}, "spillway.queue.join", JOIN))[0] == Wamp.RESULT
    acks = {}
    while True:
        message = await client.receive()
        assert message[0] != Wamp.ERROR, message
        if message[0] == Wamp.RESULT:
            record.ack_answered.add(acks.pop(message[1]))
            continue
        sequence, delivery = message[4][0]["sequence"], message[4][0]["delivery"]
        assert sequence not in record.ack_answered, "a finished event came again"
        if not sits_on(sequence):
            request = client.next_request()
            acks[request] = sequence
            record.ack_sent.add(sequence)
            await client.send([Wamp.CALL, request, {}, "spillway.queue.ack", [delivery]])


async def load_and_kill(router, record, chance):
    publisher, scheduler, member = [await router.bare("unix", "msgpack") for _ in range(3)]
    busy = asyncio.Event()
    tasks = [
        asyncio.create_task(publish(publisher, record, busy)),
        asyncio.create_task(schedule(scheduler, record, random.Random(chance.random()))),
        asyncio.create_task(work(member, record, lambda sequence: sequence % 97 == 0)),
    ]

    async def has_promised_each_kind():
        return all((record.soon_due, record.far_off, record.ack_answered))

    await soon(busy.wait())
    await eventually(has_promised_each_kind, bool)
    await asyncio.sleep(chance.uniform(0, 0.1))
    await router.crash()
    for task in tasks:
        with contextlib.suppress(EOFError, ConnectionError):
            await task
    for client in (publisher, scheduler, member):
        client.drop()


async def check_recovery(router, record):
    session = await router.join("unix", "msgpack")
    last = record.log[-1:]
    more = await read_all(session, len(record.log) - len(last))
    assert more[: len(last)] == last, "an event that was read is gone"
    record.log += more[len(last) :]
    assert [event["sequence"] for event in record.log] == list(range(1, len(record.log) + 1))
    stored = [(e["args"][0], e["publication"]) for e in record.log if e["args"]]
    assert stored == sorted(dict(stored).items())
    assert record.published.items() <= dict(stored).items()
    return session


async def check_the_end(router, record):
    session = await check_recovery(router, record)

    async def unfired():
        record.log += await read_all(session, len(record.log))
        return record.soon_due - {event["publication"] for event in record.log}

    await eventually(unfired, lambda ids: not ids)
    assert (await read_all(session))[: len(record.log)] == record.log
    for scheduled in record.far_off:
        assert await ask(session, "schedule.cancel", scheduled) is True

    everything = set(range(1, len(record.log) + 1))
    assert everything - record.ack_sent
    task = asyncio.create_task(work(await router.bare("unix", "msgpack"), record, lambda _: False))
    await eventually(lambda: task.done() or everything <= record.ack_sent)
    assert not task.done(), task.result()
    task.cancel()


def test_nothing_that_was_acknowledged_is_lost_in_a_crash(start_router, loop, scratch):
    record, chance = Record(), random.Random(SEED)
    for _ in range(KILLS):
        router = start_router(ORDERS, data_dir=scratch / "data")
        loop.run_until_complete(check_recovery(router, record)).drop()
        loop.run_until_complete(load_and_kill(router, record, chance))
    loop.run_until_complete(check_the_end(start_router(ORDERS, data_dir=scratch / "data"), record))
