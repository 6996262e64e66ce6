"""A stream that appends and schedules feed, with a follower and a queue of unreliable workers."""

import asyncio

from harness import eventually
from soak.client import joined

QUEUE = ("jobs", "workers")
# Far below the stream's max_events, so that retention never takes an unfinished job.
MOST_UNFINISHED = 50


class Books:
    def __init__(self):
        self.made = 0
        self.unfinished = set()
        self.followed = 0

    def on_event(self, event):
        self.followed += 1
        assert event["sequence"] == self.followed, f"the follower missed event {self.followed}"


async def produce(run, books):
    async with joined(run.router, "ws") as producer:
        async for job in run.rounds(0.1, at_least=10):
            await eventually(lambda: len(books.unfinished) < MOST_UNFINISHED)
            books.unfinished.add(job)
            books.made += 1
            if job % 3 == 0:
                await producer.publish("job.now", job)
            elif job % 3 == 1:
                await producer.call("spillway.stream.append", "job.now", [job], key=str(job))
            else:
                schedule = "spillway.schedule.publish"
                await producer.call(schedule, "job.due", [job], delay_ms=200, key=str(job))
                regretted = await producer.call(schedule, "job.never", [-1], delay_ms=3_600_000)
                assert await producer.call("spillway.schedule.cancel", regretted)
                run.counts["schedules"] += 2


async def work(run, books, shift):
    """One worker after another. Each hands one job back, and vanishes while it holds its last."""
    while True:
        async with joined(run.router, "ws", "cbor") as worker:
            deliveries = await worker.inbox("spillway.queue.on_message")
            await worker.call("spillway.queue.join", *QUEUE, max_attempts=1000)
            await worker.call("spillway.queue.retry", (await deliveries.get())["delivery"])
            for _ in range(shift):
                message = await deliveries.get()
                await worker.call("spillway.queue.ack", message["delivery"])
                (job,) = message["args"]
                assert job in books.unfinished, f"job {job} was finished twice, or never made"
                books.unfinished.remove(job)
                run.counts["jobs acknowledged"] += 1
            await deliveries.get()


async def jobs(run):
    books = Books()
    async with joined(run.router, "tcp") as follower, asyncio.TaskGroup() as tasks:
        await follower.subscribe("spillway.stream.on_event", books.on_event)
        await follower.call("spillway.stream.follow", "jobs")
        workers = [tasks.create_task(work(run, books, shift)) for shift in (7, 11)]
        await produce(run, books)
        await eventually(lambda: books.unfinished, lambda unfinished: not unfinished)
        await eventually(lambda: books.followed, lambda followed: followed == books.made)
        stats = await follower.call("spillway.queue.stats", *QUEUE)
        assert stats == {"pending": 0, "in_flight": 0, "dead": 0}, f"jobs are left: {stats}"
        assert await follower.call("spillway.schedule.list") == [], "schedules are left"
        for worker in workers:
            worker.cancel()
