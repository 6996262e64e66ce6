"""What record.py stores, and the tests expect to find."""

import gzip

from harness.streams import ORDERS

CONFIG = f"""{ORDERS}
[[realm.stream]]
name = "notes"
topic = "note"
max_events = 4

[[realm.stream]]
name = "alarms"
topic = "alarm"

[[realm.stream]]
name = "testaments"
topic = "testament"
"""

SERIALIZERS = ("json", "msgpack", "cbor")
ARGS = [1, -(2**40), 2.5, "grüße", b"\x00\xff", None, [True]]
KWARGS = {"nested": {"list": [1, 2]}}
LARGE = "0123456789" * 30_000  # a cluster stores it in chunks
# Each queue, schedule and retained event exists twice. In a cluster, the first is in a snapshot,
# and the second in the log after it.
PHASES = ("early", "late")
YEAR_2100_MS = 4_102_444_800_000
QUEUE_OPTIONS = {"ack_timeout_ms": 3_600_000, "max_attempts": 2}


def save(path, data):
    path.write_bytes(gzip.compress(data, mtime=0))


def load(path):
    return gzip.decompress(path.read_bytes())


async def stored(session, stream):
    return (await session.call("spillway.stream.read", stream))["events"]


async def generated_values(session):
    """The ids and times that the router chose."""
    found = {"schedules": await session.call("spillway.schedule.list")}
    for stream in ("orders", "notes"):
        events = await stored(session, stream)
        found[stream] = [
            {key: value for key, value in event.items() if key not in ("args", "kwargs")}
            for event in events
        ]
    return found
