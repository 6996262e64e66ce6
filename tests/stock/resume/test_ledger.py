"""The ledger, by which the other tests and the soak judge a client, finds each broken promise."""

import pytest

from harness.resuming import Ledger

JOIN = "join"


def faults_of(*steps):
    ledger = Ledger()
    for step in steps:
        if step == JOIN:
            ledger.on_join(True)
        elif isinstance(step, dict):
            ledger.on_gap(step)
        else:
            ledger.on_event(*step)
    return ledger.faults


def test_repeats_on_a_new_connection_and_holes_with_a_notice_are_no_faults():
    steps = [(0, "a"), (1, "b"), JOIN, (1, "b"), {"dropped": 2}, (4, "c")]
    assert faults_of(*steps, {"dropped": None}, (9, "d")) == []


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([(0, "a"), JOIN, (2, "b")], "1 to 1 were lost in silence"),
        ([{"dropped": 1}, (2, "a")], "0 to 1 were lost in silence"),
        ([{"dropped": None}, (0, "a"), (2, "b")], "1 to 1 were lost in silence"),
        ([(0, "a"), (0, "a")], "0 came after 0 on one connection"),
        ([(0, "a"), JOIN, (0, "b")], "0 came again with another publication id"),
        ([{"dropped": 1}, (1, "b"), JOIN, (0, "a")], "0 came first after 1"),
    ],
)
def test_a_broken_promise_is_found(steps, fault):
    assert faults_of(*steps) == [fault]
