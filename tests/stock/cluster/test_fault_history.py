"""The checks of a run of faults find each kind of broken promise."""

from collections import Counter

import pytest

from faults.history import GAP, History, Resumer, Subscriber


def sound():
    subscriber = Subscriber(
        0.5, [("p", 1), GAP, ("p", 3)], {"price": [1, 1, 2]}, Counter(s=1), True
    )
    resumer = Resumer(since=0.5)
    for resumed, numbers in ((False, [1, 2]), (True, [2, 3])):
        resumer.on_join(resumed)
        for n in numbers:
            resumer.on_event(("p", n), 100 + n)
    return History(
        resumers=[resumer],
        subscribers=[subscriber],
        live={"p": [0, 1, 2, 3]},
        acknowledged={"e"},
        scheduled={"s": 1},
        worked=Counter(e=2),
        owners={("price", 1): {"a"}, ("price", 2): {"b"}},
        stored=[{"sequence": 1, "args": ["e"]}, {"sequence": 2, "args": ["s"]}],
        calm=[(0, 2)],
    )


def test_a_sound_history_has_no_violation():
    assert list(sound().violations()) == []


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda h: h.stored.pop(0), "event e is stored 0 times"),
        (lambda h: h.stored.pop(), "schedule s is stored 0 times"),
        (lambda h: h.worked.clear(), "never reached"),
        (lambda h: h.owners["price", 1].add("b"), "2 owners"),
        (lambda h: h.subscribers[0].alarms.update("s"), "fired 2 times"),
        (lambda h: h.subscribers[0].epochs["price"].append(1), "older epoch"),
        (lambda h: h.subscribers[0].seen.remove(GAP), "before 3 of p were lost in silence"),
        (lambda h: h.subscribers[0].seen.append(("p", 3)), "came twice"),
        (lambda h: h.live["p"].append(4), "the last 1 events"),
        (lambda h: h.live["p"].append(4), "resuming: the last 1 events"),
        (lambda h: h.resumers[0].seen.remove(("p", 2)), "resuming: 1 events before 3"),
        (lambda h: h.resumers[0].on_event(("p", 3), 103), "out of order within a session"),
        (lambda h: h.resumers[0].on_event(("p", 3), 7), "again with another id"),
        (lambda h: h.resumers[0].joins.pop(True), "never resumed"),
        (lambda h: h.resumers[0].on_gap({"reason": "restart"}, 1), "before the first fault"),
    ],
)
def test_a_broken_promise_is_found(spoil, complaint):
    history = sound()
    spoil(history)
    assert any(complaint in violation for violation in history.violations())
