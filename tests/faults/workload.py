"""The clients of each node in a run of faults. Each comes back when its node does."""

import asyncio
import contextlib
import itertools
import time

from faults.history import GAP, Subscriber
from harness import Bare, Wamp

CONFIG = """
[[realm]]
name = "realm1"
listen.rediscover = "1s"
[[realm.stream]]
name = "orders"
topic = "order."
match = "prefix"
"""
PRICES = [f"price.{n}" for n in range(6)]
SCHEDULE_DELAY_MS = 300


class Ended(Exception):
    """The router has said goodbye."""


class Client:
    """Sends without waiting, and hands each answer and event to a function."""

    def __init__(self, bare):
        self._bare = bare
        self._on_answer = {}
        self._on_event = {}

    async def send(self, kind, *fields, then=None):
        """`then` gets the answer, unless that is an error."""
        request = self._bare.next_request()
        self._on_answer[request] = then
        await self._bare.send([kind, request, *fields])

    async def call(self, procedure, *args, then=None, **kwargs):
        await self.send(Wamp.CALL, {}, f"spillway.{procedure}", list(args), kwargs, then=then)

    async def publish(self, topic, *args, then=None):
        await self.send(Wamp.PUBLISH, {"acknowledge": True}, topic, list(args), then=then)

    async def subscribe(self, topic, on_event, then=None, **options):
        async def subscribed(answer):
            self._on_event[answer[2]] = on_event
            if then:
                await then()

        await self.send(Wamp.SUBSCRIBE, options, topic, then=subscribed)

    def awaits_answers(self):
        return bool(self._on_answer)

    async def read(self):
        while (message := await self._receive())[0] != Wamp.GOODBYE:
            if message[0] == Wamp.EVENT:
                await self._on_event[message[1]](*message[4])
            elif message[0] == Wamp.ERROR:
                del self._on_answer[message[2]]
            elif then := self._on_answer.pop(message[1]):
                await then(message)
        raise Ended

    async def _receive(self):
        while True:
            with contextlib.suppress(TimeoutError):  # a quiet client is not a failed one
                return await self._bare.receive()


class Workload:
    def __init__(self, cluster, history):
        self._cluster = cluster
        self._history = history
        self._names = itertools.count()
        self.producing = True
        self.clients = set()
        roles = (self._subscribe, self._publish, self._store, self._provide, self._work)
        self._tasks = [
            asyncio.create_task(self._keep_playing(role, index))
            for index in range(len(cluster.nodes))
            for role in roles
        ]

    async def stop(self):
        for task in self._tasks:
            task.cancel()
        for outcome in await asyncio.gather(*self._tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def _keep_playing(self, role, index):
        while True:
            if url := self._cluster.nodes[index].urls.get("tcp"):
                await self._play(role, Bare(url, "msgpack"))
            await asyncio.sleep(0.1)

    async def _play(self, role, bare):
        client = Client(bare)
        try:
            await bare.connect()
            await bare.handshake()
            await bare.send([Wamp.HELLO, "realm1", {"roles": {"publisher": {}}}])
            if (await bare.receive())[0] == Wamp.WELCOME:
                self.clients.add(client)
                async with asyncio.TaskGroup() as group:
                    group.create_task(client.read())
                    group.create_task(role(client))
        except* (Ended, EOFError, OSError):
            pass
        finally:
            self.clients.discard(client)
            bare.drop()

    async def _every(self, seconds):
        while True:
            await asyncio.sleep(seconds)
            if self.producing:
                yield f"e{next(self._names)}"

    # The roles

    async def _subscribe(self, client):
        record = Subscriber(since=float("inf"))
        self._history.subscribers.append(record)

        async def on_gap(notice):
            if notice["topic"] == "live.":
                record.seen.append(GAP)

        async def on_live(publisher, n):
            record.seen.append((publisher, n))

        async def on_price(topic, epoch):
            record.epochs[topic].append(epoch)

        async def on_alarm(name):
            record.alarms[name] += 1

        async def subscribed():
            record.since = time.monotonic()

        await client.subscribe("spillway.session.on_gap", on_gap)
        for topic in PRICES:
            await client.subscribe(topic, on_price)
        await client.subscribe("order.alarm", on_alarm)
        await client.subscribe("live.", on_live, subscribed, match="prefix")
        try:
            await asyncio.Future()
        finally:
            record.lasted = not self.producing

    async def _publish(self, client):
        publisher, numbers = f"p{next(self._names)}", itertools.count()
        async for _ in self._every(0.01):

            async def acknowledged(_, sent=time.monotonic()):  # noqa: B008
                self._history.live[publisher].append(sent)

            await client.publish("live.tick", publisher, next(numbers), then=acknowledged)

    async def _store(self, client):
        turns = itertools.count()
        async for name in self._every(0.03):

            async def stored(_, name=name):
                self._history.acknowledged.add(name)

            async def scheduled(_, name=name, asked=time.monotonic()):  # noqa: B008
                self._history.scheduled[name] = asked

            if next(turns) % 4:
                await client.publish("order.placed", name, then=stored)
            else:
                await client.call(
                    "schedule.publish",
                    "order.alarm",
                    [name],
                    delay_ms=SCHEDULE_DELAY_MS,
                    then=scheduled,
                )

    async def _provide(self, client):
        provider, owned = next(self._names), {}

        async def on_offer(offer):
            async def accepted(answer):
                owned[offer["topic"]] = epoch = answer[3][0]
                self._history.owners[offer["topic"], epoch].add(provider)

            await client.call("listen.accept", offer["offer"], then=accepted)

        async def on_revoke(revocation):
            owned.pop(revocation["topic"], None)

        await client.subscribe("spillway.listen.on_offer", on_offer)
        await client.subscribe("spillway.listen.on_revoke", on_revoke)
        await self._insist(client, "listen.start", "price.")
        await client.call("listen.rebalance")
        async for _ in self._every(0.02):
            for topic, epoch in list(owned.items()):
                await client.publish(topic, topic, epoch)

    async def _work(self, client):
        async def on_message(message):
            self._history.worked[message["args"][0]] += 1
            await client.call("queue.ack", message["delivery"])

        await client.subscribe("spillway.queue.on_message", on_message)
        await self._insist(client, "queue.join", "orders", "packers", max_attempts=1000)

    async def _insist(self, client, procedure, *args, **kwargs):
        """Calls until it succeeds, as a client must while its node is cut off."""
        done = asyncio.Event()

        async def succeeded(_):
            done.set()

        while not done.is_set():
            if not client.awaits_answers():
                await client.call(procedure, *args, then=succeeded, **kwargs)
            await asyncio.sleep(0.1)
