"""Provider listen, through a stock client."""

import asyncio
import sys
from pathlib import Path

import pytest
from autobahn.wamp.types import PublishOptions, SubscribeOptions

from harness import eventually, fails_with, soon

LISTEN = "spillway.listen."
INVALID = "wamp.error.invalid_argument"
EXPIRED = "spillway.error.offer_expired"
NOT_OWNER = "spillway.error.not_owner"


def config(**settings):
    settings = {"offer_timeout": "1h", "rediscover": "1h"} | settings
    return "[[realm]]\n[realm.listen]\n" + "".join(f"{k} = {v!r}\n" for k, v in settings.items())


@pytest.fixture
def router(start_router):
    """No timer of its own runs out during a test."""
    return start_router(config())


class Provider:
    @classmethod
    async def start(cls, router, pattern="px.", *, eager=False, **terms):
        """An eager one accepts every offer by itself."""
        self = cls()
        self.session = await router.join()
        self.offers = await self.session.watch(LISTEN + "on_offer")
        self.revokes = await self.session.watch(LISTEN + "on_revoke")
        if eager:
            await self.session.subscribe(self.accept, LISTEN + "on_offer")
        self.id = await self.call("start", pattern, **terms)
        return self

    async def call(self, name, *args, **kwargs):
        return await soon(self.session.call(LISTEN + name, *args, **kwargs))

    async def accept(self, offer=None):
        return await self.call("accept", (offer or await self.offers.value())["offer"])

    async def reject(self, **how):
        await self.call("reject", (await self.offers.value())["offer"], **how)

    async def heard_nothing(self):
        await self.call("list")
        return not self.offers.so_far() and not self.revokes.so_far()


async def want(router, *topics):
    consumer = await router.join()
    return consumer, await consumer.watch(*topics)


async def owners(session, topic):
    await session.call(LISTEN + "list")  # in a cluster, its answer brings the node up to date
    return [owner["listener"] for owner in (await session.call(LISTEN + "get", topic))["owners"]]


async def shares(session):
    return [listener["topics"] for listener in await session.call(LISTEN + "list")]


def symbols(count):
    return [f"px.{n}" for n in range(count)]


@pytest.mark.parametrize("how", ["unsubscribe", "drop"])
async def test_a_topic_is_provided_from_its_first_subscriber_to_its_last(router, how):
    admin, feed = await router.join(), await Provider.start(router)
    changes = await admin.watch(LISTEN + "on_owner")
    consumer = await router.join("tcp", "cbor")
    status = await consumer.watch(LISTEN + "on_provider")
    prices = await consumer.watch("px.a")

    offer = await feed.offers.value()
    place = {"topic": "px.a", "group": "default"}
    asked = {"offer": offer["offer"], "listener": feed.id, "pattern": "px.", "subscribers": 1}
    assert offer == place | asked
    epoch = await feed.accept(offer)
    assert await status.value() == {"topic": "px.a", "provided": True}
    assert await changes.value() == place | {"session": feed.session.id, "epoch": epoch}
    owner = {"group": "default", "session": feed.session.id, "listener": feed.id, "epoch": epoch}
    described = await admin.call(LISTEN + "get", "px.a")
    assert described == {"provided": True, "subscribers": 1, "owners": [owner]}
    await feed.session.announce("px.a", 101)
    assert await prices.value() == 101

    await feed.session.watch("px.a")  # an owner's own subscription does not count
    if how == "drop":
        consumer.drop()
    else:
        await prices.subscriptions[0].unsubscribe()
    revoke = await feed.revokes.value()
    assert revoke == {"listener": feed.id, "topic": "px.a", "reason": "unwanted"}
    assert await changes.value() == place | {"session": None, "epoch": epoch}
    assert await feed.heard_nothing()


@pytest.mark.parametrize(
    ("match", "pattern"),
    [("prefix", "px.a"), ("exact", "px.a"), ("wildcard", ".a"), ("regex", r"px\.[a-c]")],
)
async def test_topics_that_are_wanted_already_are_offered(router, match, pattern):
    consumer, _ = await want(router, "fx.z", "px.z", "px.a")
    await consumer.watch("px.ab", match="prefix")
    feed = await Provider.start(router, pattern, match=match)
    assert (await feed.offers.value())["topic"] == "px.a"
    assert await feed.heard_nothing()


async def test_a_refused_topic_goes_round_and_returns_on_ready_or_a_new_listener(router):
    first, second = await Provider.start(router), await Provider.start(router)
    await want(router, "px.a")
    assert await second.heard_nothing()
    await first.reject(reason="unsupported")
    await second.reject()
    await first.call("ready", first.id)
    await first.reject(retry_ms=1)
    await first.reject()
    third = await Provider.start(router)
    await third.accept()
    assert await second.heard_nothing()


async def test_busy_is_asked_again_on_the_timer_and_unsupported_is_not(start_router):
    router = start_router(config(rediscover="20ms"))
    unable, busy = await Provider.start(router), await Provider.start(router)
    await want(router, "px.a")
    await unable.reject(reason="unsupported")
    for _ in range(3):
        await busy.reject(reason="busy")
    assert await unable.heard_nothing()


async def test_an_unanswered_offer_moves_on_and_a_late_accept_is_refused(start_router):
    router = start_router(config(offer_timeout="1s"))
    late, prompt = await Provider.start(router), await Provider.start(router)
    await want(router, "px.a")
    await prompt.accept()
    with fails_with(EXPIRED):
        await late.accept()


async def test_each_group_has_an_owner_and_other_providers_are_fenced(router):
    feed, spare = await Provider.start(router), await Provider.start(router)
    audit = await Provider.start(router, group="audit")
    consumer, prices = await want(router, "px.a")
    await feed.accept()
    await audit.accept()
    assert sorted(await owners(consumer, "px.a")) == [feed.id, audit.id]

    spare.session.publish("px.a", "unacknowledged")
    with fails_with(NOT_OWNER):
        await spare.session.announce("px.a", "spare")
    await spare.session.announce("px.unwanted")
    for name, session in [("feed", feed.session), ("audit", audit.session), ("other", None)]:
        await (session or await router.join()).announce("px.a", name)
        assert await prices.value() == name
    await eventually(
        lambda: consumer.call(LISTEN + "list"),
        lambda listeners: [one["fenced"] for one in listeners] == [0, 2, 0],
    )


async def test_a_lost_provider_is_replaced_under_a_later_epoch(router):
    first, second = await Provider.start(router), await Provider.start(router)
    await want(router, "px.a")
    epoch = await first.accept()
    _, status = await want(router, LISTEN + "on_provider", "px.a")
    first.session.drop()
    assert await second.accept() > epoch
    assert [one["provided"] for one in await status.values(3)] == [True, False, True]


async def test_silence_loses_the_topics_until_the_next_heartbeat(router):
    await want(router, "px.a")
    feed = await Provider.start(router, heartbeat_ms=1000)
    await feed.accept()
    assert (await feed.revokes.value())["reason"] == "heartbeat"
    with fails_with(NOT_OWNER):
        await feed.session.announce("px.a")
    assert await feed.heard_nothing()
    await feed.call("heartbeat", feed.id)
    assert (await feed.offers.value())["topic"] == "px.a"


async def test_load_steers_and_capacity_caps(router):
    loaded, idle = [await Provider.start(router, eager=True, capacity=n) for n in (2, 5)]
    await loaded.call("heartbeat", loaded.id, load=0.9)
    consumer, first = await want(router, *symbols(5))
    await eventually(lambda: shares(consumer), lambda held: held == [0, 5])
    await consumer.watch("px.x", "px.y", "px.z")
    await eventually(lambda: shares(consumer), lambda held: held == [2, 5])
    assert await owners(consumer, "px.z") == []
    await first.subscriptions[0].unsubscribe()
    await eventually(lambda: owners(consumer, "px.z"), lambda ids: ids == [idle.id])


async def test_standing_listeners_elect_one_leader(router):
    terms = {"match": "exact", "standing": True}
    leader, follower = [await Provider.start(router, "leader", **terms) for _ in range(2)]
    epoch = await leader.accept()
    with fails_with(NOT_OWNER):
        await follower.session.announce("leader")
    await leader.call("stop", leader.id)
    assert await follower.accept() > epoch


async def test_a_released_topic_is_offered_to_the_others_first(router):
    first, second = await Provider.start(router), await Provider.start(router)
    await second.call("heartbeat", second.id, load=0.9)
    await want(router, "px.a")
    await first.accept()
    await first.call("release", first.id, "px.a")
    await second.reject()
    await first.accept()


async def test_a_drain_keeps_each_topic_until_it_is_taken_or_refused(router):
    consumer, _ = await want(router, "px.a", "px.b")
    old = await Provider.start(router, eager=True)
    await eventually(lambda: shares(consumer), lambda held: held == [2])
    new = await Provider.start(router)
    stopping = asyncio.ensure_future(old.call("stop", old.id, drain=True))
    offer = await new.offers.value()
    await old.session.announce(offer["topic"])
    await new.accept(offer)
    assert await old.revokes.value() == {"listener": old.id, "topic": "px.a", "reason": "drain"}
    await old.call("list")  # an early answer to `stop` would come before this one
    assert not stopping.done()
    await new.reject()
    await stopping
    assert await shares(consumer) == [1]


@pytest.mark.parametrize("scheduler", ["least_loaded", "round_robin", "random", "hash_topic"])
async def test_a_rebalance_moves_only_the_newcomers_share(start_router, scheduler):
    router = start_router(config(scheduler=scheduler))
    old = [await Provider.start(router, eager=True) for _ in range(2)]
    consumer, _ = await want(router, *symbols(150))
    await eventually(lambda: shares(consumer), lambda held: sum(held) == 150)
    await Provider.start(router, eager=True)
    moves = await consumer.call(LISTEN + "rebalance")
    assert 30 < moves < 70 if scheduler == "hash_topic" else moves == 50
    await eventually(lambda: shares(consumer), lambda held: held[2] == moves)
    assert (await old[0].revokes.value())["reason"] == "rebalance"
    assert await consumer.call(LISTEN + "rebalance") == 0


async def test_hash_address_gives_one_hosts_topics_to_one_provider(start_router):
    router = start_router(config(scheduler="hash_address"))
    for _ in range(3):
        await Provider.start(router, eager=True)
    for topic in symbols(6):
        consumer, _ = await want(router, topic)
    await eventually(lambda: shares(consumer), lambda held: sorted(held) == [0, 0, 6])


async def test_a_deleted_topic_is_wanted_again_only_after_a_subscribe(router):
    feed = await Provider.start(router)
    consumer, status = await want(router, LISTEN + "on_provider", "px.a")
    await feed.accept()
    retaining = PublishOptions(retain=True, acknowledge=True)
    await feed.session.publish("px.a", "stale", options=retaining)
    await consumer.call(LISTEN + "delete", "px.a")
    assert (await status.values(3))[2] == {"topic": "px.a", "provided": False, "deleted": True}
    assert (await feed.revokes.value())["reason"] == "deleted"
    await feed.call("ready", feed.id)
    assert await feed.heard_nothing()

    retained = []
    await consumer.subscribe(retained.append, "px.a", SubscribeOptions(get_retained=True))
    await feed.accept()
    assert await owners(consumer, "px.a") == [feed.id]
    assert retained == []


async def test_owners_are_told_of_a_shutdown(router):
    # Only the owner's node stops. If the subscriber's stopped first, the topic would be unwanted.
    home = getattr(router, "nodes", [router])[-1]
    feed = await Provider.start(home)
    await want(router, "px.a")
    await feed.accept()
    home.stop()
    assert (await feed.revokes.value())["reason"] == "shutdown"


async def test_bad_input_is_refused_and_changes_nothing(start_router):
    router = start_router(config(max_listeners=2))
    feed, other = await Provider.start(router), await Provider.start(router, "fx.")
    consumer, _ = await want(router, "px.a")
    offer = await feed.offers.value()
    with fails_with("spillway.error.not_subscribed"):
        await consumer.call(LISTEN + "start", "px.")
    for name, args, kwargs in [
        ("start", ["a..b"], {}),
        ("start", ["spillway."], {}),
        ("start", ["a"], {"match": "glob"}),
        ("start", ["(a"], {"match": "regex"}),
        ("start", [r"(a)\1"], {"match": "regex"}),
        ("start", [".{1000}"], {"match": "regex"}),
        ("start", ["a"], {"standing": True}),
        ("start", ["a"], {"heartbeat_ms": 2**53}),
        ("start", ["a"], {"capacity": 0}),
        ("accept", [offer["offer"]], {}),
        ("accept", [2**53], {}),
        ("reject", [offer["offer"]], {}),
        ("heartbeat", [other.id], {"load": 1.5}),
        ("release", [feed.id, "px.a"], {}),
        *((name, [feed.id], {}) for name in ("ready", "heartbeat", "stop")),
        *((name, ["a b"], {}) for name in ("get", "delete")),
    ]:
        with fails_with(INVALID):
            await other.call(name, *args, **kwargs)
    with fails_with(INVALID):
        await feed.call("reject", offer["offer"], reason="bored")
    with fails_with(NOT_OWNER):
        await feed.call("release", feed.id, "px.a")

    await feed.accept(offer)
    with fails_with(EXPIRED):
        await feed.accept(offer)
    assert await shares(consumer) == [1, 0]

    await other.call("start", "(a+)+b", match="regex")
    await consumer.watch("a" * 1000)  # a backtracking matcher would never finish
    with fails_with("spillway.error.limit_exceeded"):
        await other.call("start", "more.")


async def test_the_python_example_provides_prices(router):
    script = Path(__file__).parents[2] / "examples/price_feed/provider.py"
    process = await asyncio.create_subprocess_exec(sys.executable, script, router.urls["ws"])
    try:
        _, prices = await want(router, "price.ACME")
        assert (await prices.value())["price"] > 0
    finally:
        process.kill()
        await process.wait()
