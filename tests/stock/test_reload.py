"""SIGHUP."""

import signal

import pytest

from harness import eventually, fails_with
from harness.logins import log_in
from harness.streams import ON_EVENT, ON_MESSAGE, ask


def config(topics, users=("ada", "bob")):
    permissions = ", ".join(f'{{uri = "{topic}", allow = ["subscribe"]}}' for topic in topics)
    text = f'[[realm]]\n[[realm.role]]\nname = "reader"\npermission = [{permissions}]\n'
    for authid, role in [("root", "trusted"), *((user, "reader") for user in users)]:
        text += f'[[realm.user]]\nauthid = "{authid}"\nrole = "{role}"\nticket = "{authid}!"\n'
    return text


async def reload(router, text):
    before = router.log.count("reloaded")
    (router.data_dir.parent / "config.toml").write_text(text)
    router.process.send_signal(signal.SIGHUP)
    await eventually(lambda: router.log.count("reloaded") > before)


async def join(router, authid):
    return await log_in(router, "ticket", authid, ticket=f"{authid}!")


async def test_sessions_keep_what_is_still_allowed(start_router):
    router = start_router(config(["kept", "lost"]))
    root, ada, bob = [await join(router, authid) for authid in ("root", "ada", "bob")]
    inbox = await ada.watch("kept", "lost", "spillway.session.on_revoked")

    await reload(router, config(["kept", "gained"], users=["ada"]))
    assert (await bob.ended()).reason == "wamp.error.not_authorized"
    assert (await inbox.value())["topic"] == "lost"
    await root.announce("lost", 1)
    await root.announce("kept", 2)
    assert await inbox.value() == 2
    await ada.watch("gained")


GRANTS = {
    "spillway.stream.follow": "call",
    "spillway.queue.join": "call",
    "spillway.listen.start": "call",
    "orders": "subscribe",
    "price": "publish",
}
FOLLOW, MEMBER = {"stream": "orders"}, {"stream": "orders", "queue": "packers"}
LISTENER = {"listener": 1, "pattern": "price"}


def granting(uris):
    permissions = ", ".join(f'{{uri = "{uri}", allow = ["{GRANTS[uri]}"]}}' for uri in uris)
    stream = '[[realm.stream]]\nname = "orders"\ntopic = "orders"\n'
    return config([]).replace("permission = []", f"permission = [{permissions}]") + stream


@pytest.mark.parametrize(
    ("lost", "ended"),
    [
        ("spillway.stream.follow", [FOLLOW]),
        ("spillway.queue.join", [MEMBER]),
        ("spillway.listen.start", [LISTENER]),
        ("orders", [FOLLOW, MEMBER]),
    ],
)
async def test_a_follower_member_or_listener_ends_with_its_right(start_router, lost, ended):
    router = start_router(granting(GRANTS))
    root, ada = await join(router, "root"), await join(router, "ada")
    revocations = await ada.watch("spillway.session.on_revoked")
    events, deliveries = await ada.watch(ON_EVENT), await ada.watch(ON_MESSAGE)
    offers = await ada.watch("spillway.listen.on_offer", "spillway.listen.on_revoke")
    await ask(ada, "stream.follow", "orders")
    await ask(ada, "queue.join", "orders", "packers", max_attempts=1)
    await ask(ada, "listen.start", "price")
    await root.watch("price")
    await ask(ada, "listen.accept", (await offers.value())["offer"])
    await root.announce("orders", 1)
    await events.value()
    await deliveries.value()

    await reload(router, granting(uri for uri in GRANTS if uri != lost))
    for what in ended:
        assert await revocations.value() == what | {"reason": "wamp.error.not_authorized"}
    if LISTENER in ended:
        assert (await offers.value())["reason"] == "not_authorized"
    assert (await ask(root, "listen.get", "price"))["provided"] == (LISTENER not in ended)
    held = int(MEMBER not in ended)
    stats = await ask(root, "queue.stats", "orders", "packers")
    assert stats == {"pending": 1 - held, "in_flight": held, "dead": 0}
    assert await ask(ada, "stream.unfollow", "orders") == (FOLLOW not in ended)


@pytest.mark.parametrize(
    ("text", "cause"), [("[[realm]]\nnmae = 1", r"config.toml:2:1: unknown key"), ("", "is empty")]
)
async def test_a_bad_file_changes_nothing(start_router, text, cause):
    router = start_router(config([]))
    root = await join(router, "root")
    await reload(router, text)
    await router.logged(f"old settings stay in force: .*{cause}")
    await router.assert_serving(root)
    with fails_with("wamp.error.no_matching_auth_method"):
        await router.join()


async def test_realms_come_and_go_and_other_keys_wait_for_a_restart(start_router):
    router = start_router('realm = [{name = "a"}, {name = "b"}]')
    stays, goes = await router.join(realm="a"), await router.join(realm="b")
    await reload(router, 'spread_after = 7\nrealm = [{name = "a"}, {name = "c"}]')
    assert "need a restart: spread_after\n" in router.log
    assert (await goes.ended()).reason == "wamp.close.close_realm"
    await router.assert_serving(stays, await router.join(realm="c"))
