"""Providers whose regular expressions are as costly as the limits allow."""

import random

from harness import Wamp
from harness.caps import is_sanitized

ON_OFFER = "spillway.listen.on_offer"
START = "spillway.listen.start"
# Its DFA has too many states, so every byte of a topic steps through the whole program.
COSTLY = "(?:[ab]*){900}a[ab]{20}c"


def long_topic():
    return "".join(random.choices("ab", k=1000))


async def provider(router):
    client = await router.bare("unix", "msgpack")
    await client.subscribe(ON_OFFER)
    return client


async def start(client, pattern, group):
    return await client.request(Wamp.CALL, {}, START, [pattern, "regex", group])


async def test_costly_expressions_hold_up_neither_the_realm_nor_other_providers(abused, scale):
    router = await abused()
    count = 20 if is_sanitized() else 100 * scale
    hogs = [await provider(router) for _ in range(count)]
    for n, hog in enumerate(hogs):
        assert (await start(hog, COSTLY, str(n)))[0] == Wamp.RESULT
    # Matching every topic with every expression takes minutes, and so does checking the
    # publications against their senders' expressions.
    consumer = await router.bare("unix", "msgpack")
    topics = [long_topic() for _ in range(200)]
    await consumer.send(*([Wamp.SUBSCRIBE, consumer.next_request(), {}, t] for t in topics))
    for _ in topics:
        await consumer.expect(Wamp.SUBSCRIBED)
    for hog in hogs:
        await hog.send(
            *([Wamp.PUBLISH, hog.next_request(), {}, t] for t in topics[-100 // scale :])
        )

    honest = await provider(router)
    assert (await start(honest, r"px\.\d+", "honest"))[0] == Wamp.RESULT
    await router.neighbour.watch("px.1")
    assert (await honest.expect(Wamp.EVENT))[4][0]["topic"] == "px.1"


async def test_expressions_that_are_costly_to_compile_are_refused(abused, scale):
    client = await provider(await abused())
    pattern = "(?i)[" + r"\PL" * 330 + "]"
    calls = [
        [Wamp.CALL, client.next_request(), {}, START, [pattern, "regex"]]
        for _ in range(100 * scale)
    ]
    await client.send(*calls)
    for _ in calls:
        assert "Unicode classes, and the limit is 16" in (await client.expect(Wamp.ERROR))[5][0]
