"""What the clients saw during a run of faults, and the promises that it is held to."""

import bisect
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

GAP = "gap"


@dataclass
class Subscriber:
    """One session. `seen` holds GAP, and (publisher, n) for each live event."""

    since: float
    seen: list = field(default_factory=list)
    epochs: dict = field(default_factory=lambda: defaultdict(list))  # by topic
    alarms: Counter = field(default_factory=Counter)
    lasted: bool = False  # until the end of the run


@dataclass
class Resumer:
    """A resumable client, over all of its sessions. `seen` is a Subscriber's, without repeats."""

    since: float = math.inf
    seen: list = field(default_factory=list)
    publications: dict = field(default_factory=dict)  # by (publisher, n)
    joins: Counter = field(default_factory=Counter)  # by whether it was resumed
    notices: list = field(default_factory=list)  # (time, reason)
    repeats: int = 0
    faults: list = field(default_factory=list)
    lasted: bool = True
    _latest: dict = field(default_factory=dict)  # by publisher, in this session

    def on_join(self, resumed):
        self.joins[resumed] += 1
        self._latest = {}

    def on_gap(self, notice, time):
        self.seen.append(GAP)
        self.notices.append((time, notice["reason"]))

    def on_event(self, event, publication):
        publisher, n = event
        if n <= self._latest.get(publisher, -1):
            self.faults.append(f"event {n} of {publisher} came out of order within a session")
        self._latest[publisher] = n
        if event not in self.publications:
            self.publications[event] = publication
            self.seen.append(event)
        elif self.publications[event] == publication:
            self.repeats += 1
        else:
            self.faults.append(f"event {n} of {publisher} came again with another id")


@dataclass
class History:
    subscribers: list = field(default_factory=list)
    resumers: list = field(default_factory=list)
    # By publisher, when each of its acknowledged live events was sent. Its index is its n.
    live: dict = field(default_factory=lambda: defaultdict(list))
    acknowledged: set = field(default_factory=set)  # the names of stored events
    scheduled: dict = field(default_factory=dict)  # by name, when it was asked for
    worked: Counter = field(default_factory=Counter)
    owners: dict = field(default_factory=lambda: defaultdict(set))  # by topic and epoch
    stored: list = field(default_factory=list)  # the stream, as it was read at the end
    calm: list = field(default_factory=list)  # (from, until) for each time that no fault struck
    tally: Counter = field(default_factory=Counter)
    faults_at_exit: str | None = None

    def violations(self):
        yield from self._of_streams()
        yield from self._of_schedules()
        yield from self._of_epochs()
        for subscriber in self.subscribers:
            yield from self._of_live_events(subscriber, self.tally)
        for resumer in self.resumers:
            yield from (f"resuming: {violation}" for violation in self._of_resumer(resumer))

    def resumers_have_caught_up(self):
        return not any(any(self._of_live_events(each, Counter())) for each in self.resumers)

    def _of_streams(self):
        sequences = [event["sequence"] for event in self.stored]
        if sequences != list(range(1, len(sequences) + 1)):
            yield "the stream's sequence has a hole or a repeat"
        copies = Counter(event["args"][0] for event in self.stored)
        for name in sorted(self.acknowledged):
            if copies[name] != 1:
                yield f"the acknowledged event {name} is stored {copies[name]} times"
            if not self.worked[name]:
                yield f"the acknowledged event {name} never reached its queue's members"

    def _of_schedules(self):
        copies = Counter(event["args"][0] for event in self.stored)
        for name, asked in self.scheduled.items():
            if copies[name] != 1:
                yield f"the schedule {name} is stored {copies[name]} times"
            calm_until = [until for start, until in self.calm if start <= asked < until]
            if not calm_until:
                continue
            self.tally["schedules in calm"] += 1
            for subscriber in self.subscribers:
                present = subscriber.lasted and subscriber.since < asked
                if present and subscriber.alarms[name] != 1:
                    yield f"the schedule {name} fired {subscriber.alarms[name]} times in calm"

    def _of_epochs(self):
        for (topic, epoch), owners in self.owners.items():
            if len(owners) > 1:
                yield f"{topic} had {len(owners)} owners in epoch {epoch}"
        for subscriber in self.subscribers:
            for topic, epochs in subscriber.epochs.items():
                self.tally["changes of owner seen"] += len(set(epochs)) - 1
                if epochs != sorted(epochs):
                    yield f"an older epoch's event followed a newer one's on {topic}"

    def _of_resumer(self, resumer):
        tally = Counter({"resumes": resumer.joins[True], "live events repeated": resumer.repeats})
        tally.update(f"notices of {reason}" for _, reason in resumer.notices)
        yield from resumer.faults
        yield from self._of_live_events(resumer, tally)
        # Or a router that kept nothing, and always said so, would pass.
        if not resumer.joins[True]:
            yield "a client was never resumed"
        for time, reason in resumer.notices:
            if time < self.calm[0][1]:
                yield f"a notice of {reason} came before the first fault"
        self.tally.update({f"resuming: {name}": count for name, count in tally.items()})

    def _of_live_events(self, subscriber, tally):
        """A hole needs a notice that came after the event before it, and before the one after."""
        due = {
            publisher: bisect.bisect(times, subscriber.since)
            for publisher, times in self.live.items()
        }
        last_notice, last_event, latest = -1, defaultdict(lambda: -1), {}
        for place, item in enumerate(subscriber.seen):
            if item == GAP:
                last_notice = place
                continue
            publisher, n = item
            if n <= latest.get(publisher, -1):
                yield f"event {n} of {publisher} came twice, or out of order"
            missed = n - due.get(publisher, 0)
            if missed > 0:
                tally["live events missed"] += missed
                if last_notice <= last_event[publisher]:
                    yield f"{missed} events before {n} of {publisher} were lost in silence"
            due[publisher] = max(due.get(publisher, 0), n + 1)
            last_event[publisher], latest[publisher] = place, n
            tally["live events received"] += 1

        for publisher, times in self.live.items() if subscriber.lasted else ():
            missed = len(times) - due[publisher]
            if missed > 0:
                tally["live events missed"] += missed
                if last_notice <= last_event[publisher]:
                    yield f"the last {missed} events of {publisher} were lost in silence"
