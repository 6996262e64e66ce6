"""Clients that come and go, the providers of the topics that they want, and reloads."""

import asyncio
import itertools
import signal

from harness import Wamp, eventually, soon
from soak.client import CallFailed, dialed, joined

WAYS = list(itertools.product(["ws", "tcp", "unix"], ["json", "msgpack", "cbor"]))
# What a provider may be told when it loses a race against a subscriber's leaving.
RACES = {"spillway.error.offer_expired", "spillway.error.not_owner"}


def config(generation=0):
    return f"""
        spread_after = 8
        [overflow]
        memory = "1MiB"
        disk = "256MiB"
        [limits]
        ping_interval = "5s"
        [[realm]]
        name = "realm1"
        listen.scheduler = "{["least_loaded", "hash_topic"][generation % 2]}"
        listen.rediscover = "100ms"
        stream = [{{name = "jobs", topic = "job.", match = "prefix", max_events = 200}}]
        [[realm]]
        name = "brief"
        resume = {{window = "300ms", max_sessions = 20}}
        [[realm]]
        name = "spare{generation % 2}"
    """


async def reload(run):
    router = run.router
    async for done in run.rounds(2):
        (router.data_dir.parent / "config.toml").write_text(config(done + 1))
        router.process.send_signal(signal.SIGHUP)
        await eventually(lambda done=done: router.log.count("reloaded") > done)
        run.counts["reloads"] += 1
    assert "old settings stay" not in router.log, "a reload was refused"


async def visit(run, number):
    """Uses names that nobody has used before, so that whatever stays behind adds up."""
    way = WAYS[number % len(WAYS)]
    if number % 10 == 9:
        async with dialed(run.router, *way) as wire:
            await wire.write(b"GET /" if way[0] == "ws" else b"\x7f")
        return
    async with joined(run.router, *way) as client:
        await client.request(Wamp.REGISTER, {}, f"echo.{number}")
        assert await client.call(f"echo.{number}", number) == number
        await client.request(Wamp.SUBSCRIBE, {"match": "wildcard"}, f"visit..{number}")
        await client.call("wamp.session.add_testament", f"visit.ended.{number}", [number], {})
        prices = await client.inbox(f"price.{number}")
        assert await soon(prices.get()) == f"price.{number}"
        run.counts["topics provided"] += 1
        if ending := [None, [Wamp.GOODBYE, {}, "wamp.close.close_realm"], [9999], None][number % 4]:
            await client.wire.send(ending)
            await soon(client.farewell)


async def visitors(run):
    async for number in run.rounds(0.1, at_least=10):
        await visit(run, number)
        run.counts["connections"] += 1


async def answer_offers(provider, offers):
    while offer := await offers.get():
        try:
            if offer["offer"] % 5 == 0:
                await provider.call("spillway.listen.reject", offer["offer"])
            else:
                await provider.call("spillway.listen.accept", offer["offer"])
                await provider.publish(offer["topic"], offer["topic"])
        except CallFailed as failure:
            if failure.args[0] not in RACES:
                raise


async def provide(run, shift, until):
    """One provider after another. Every other one drains, and the rest vanish."""
    async for number in run.rounds(0, until):
        async with joined(run.router, "tcp") as provider, asyncio.TaskGroup() as tasks:
            offers = await provider.inbox("spillway.listen.on_offer")
            listener = await provider.call("spillway.listen.start", "price.")
            answering = tasks.create_task(answer_offers(provider, offers))
            await asyncio.sleep(shift)
            if number % 2 == 0:
                await provider.call("spillway.listen.stop", listener, drain=True)
            answering.cancel()
        run.counts["listeners"] += 1


async def churn(run):
    async with asyncio.TaskGroup() as tasks:
        visiting = tasks.create_task(visitors(run))
        for shift in (1.1, 1.7):
            tasks.create_task(provide(run, shift, until=visiting.done))
