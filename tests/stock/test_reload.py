"""SIGHUP."""

import signal

import pytest

from harness import eventually, fails_with
from harness.logins import log_in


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
