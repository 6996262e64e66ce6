"""What an append costs with 10,000 followers, each of its own topic, against one follower.

Every append is acknowledged, and delivered to one follower. They all go to one topic, or round the
topics of all followers, where each event takes a write to a socket of its own.
"""

from bench.model import Benchmark, Figures, Subject, Target

STREAM = """
[[realm]]
name = "realm1"
[[realm.stream]]
name = "bench"
topic = "bench.driver."
match = "prefix"
"""
FOLLOWERS = 10_000
APPENDS = 200_000


def followers(subject: Subject) -> Figures:
    def appending(count: int, topics: int) -> Figures:
        arguments = f"--subs {count} --topics {topics} --events {APPENDS} --window 256"
        with subject.start(STREAM) as server:
            return subject.drive(server, "followload/followload", arguments)

    runs = {
        "one": appending(1, 1),
        "idle": appending(FOLLOWERS, 1),
        "round": appending(FOLLOWERS, FOLLOWERS),
    }
    return {f"{name}_us": run["us"] for name, run in runs.items()} | {
        "idle_to_one": runs["idle"]["us"] / runs["one"]["us"],
        "round_to_one": runs["round"]["us"] / runs["one"]["us"],
        "round_to_one_cpu": runs["round"]["cpu_us"] / runs["one"]["cpu_us"],
        "misordered": sum(run["misordered"] for run in runs.values()),
    }


BENCHMARKS = (
    Benchmark(
        "stream-followers",
        followers,
        (
            "one_us",
            "idle_us",
            "round_us",
            "idle_to_one",
            "round_to_one",
            "round_to_one_cpu",
            "misordered",
        ),
        (
            Target("idle_to_one", "at most", 2),
            Target("round_to_one", "at most", 2),
            Target("misordered", "exactly", 0),
        ),
        on_nats=False,
    ),
)
