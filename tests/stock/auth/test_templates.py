"""{authid} and {claims.NAME} in permissions, for each kind of login and each way to an event."""

import pytest
from autobahn.wamp.types import PublishOptions, RegisterOptions, SubscribeOptions
from token_issuer import DENIED, as_root, jwt_table, key_for, reload_with, with_token

from harness import Wamp, eventually, fails_with, soon, spillway
from harness.logins import log_in
from harness.streams import ON_MESSAGE, ask

FORBIDDEN = "wamp.error.not_authorized"
KEY = key_for("HS256")
CONFIG = """
[[realm]]
name = "realm1"
auth.anonymous = "guest"
[[realm.stream]]
name = "orders"
topic = "order."
match = "prefix"
[[realm.role]]
name = "guest"
permission = [{ uri = "guest.{authid}", allow = ["subscribe"] }]
[[realm.role]]
name = "member"
queues = ["tenant.{claims.org}"]
permission = [
  { uri = "org.{claims.org}.", match = "prefix", allow = ["subscribe", "publish"] },
  { uri = "order.{claims.org}.", match = "prefix", allow = ["subscribe"] },
  { uri = "room.", match = "prefix", allow = ["subscribe", "register"] },
  { uri = "room.{claims.banned}", allow = [] },
  { uri = "spillway.", match = "prefix", allow = ["call"] },
]
[[realm.user]]
authid = "root"
role = "trusted"
ticket = "root!"
[[realm.user]]
authid = "carol"
role = "member"
secret = "carol!"
claims = { org = "acme", banned = ["a"] }
[[realm.authenticator]]
methods = ["ticket"]
procedure = "login"
""" + jwt_table(secret=KEY.private, default_role="member")


def token(**changes):
    return KEY.token(**{"org": "acme", "banned": ["a"]} | changes)


async def test_each_kind_of_login_gets_its_own_topics(start_router):
    router = start_router(CONFIG)
    root = await as_root(router)
    answer = {"role": "member", "claims": {"org": "acme", "banned": "a"}}
    await soon(root.register(lambda *_: answer, "login"))
    for room in "ab":
        await soon(
            root.publish(
                f"room.{room}", room, options=PublishOptions(retain=True, acknowledge=True)
            )
        )

    for session in [
        await with_token(router, token()),
        await log_in(router, "wampcra", "carol", secret="carol!"),
        await log_in(router, "ticket", "dave", ticket="a password"),
    ]:
        await session.announce("org.acme.news")
        for pattern in ("org.other.", "org.acme", "org."):
            with fails_with(FORBIDDEN):
                await session.watch(pattern, match="prefix")
        seen = []
        await soon(
            session.subscribe(
                seen.append, "room.", SubscribeOptions(match="prefix", get_retained=True)
            )
        )
        await eventually(seen.__len__)
        await root.announce("room.a", "banned")
        await root.announce("room.c", "live")
        await eventually(lambda seen=seen: "live" in seen)
        assert seen == ["b", "live"]

    guest = await router.join(authid="ann", authextra={"claims": {"org": "acme"}})
    await guest.watch(f"guest.{guest.id}")
    with fails_with(FORBIDDEN):
        await guest.watch("guest.ann")


async def test_a_bad_value_grants_nothing_or_refuses_the_login(start_router):
    router = start_router(CONFIG)
    client = await router.dial()
    await client.handshake()
    from_hello = {"org": "acme", "claims": {"org": "acme"}}
    hello = {"roles": {}, "authmethods": ["ticket"], "authextra": from_hello} | from_hello
    await client.send([Wamp.HELLO, "realm1", hello])
    await client.expect(Wamp.CHALLENGE)
    await client.send([Wamp.AUTHENTICATE, token(org="acme.news"), {}])
    await client.expect(Wamp.WELCOME)
    assert (await client.request(Wamp.SUBSCRIBE, {}, "org.acme.news.today"))[4] == FORBIDDEN
    await router.logged(r"grants nothing: \{claims.org\} holds a dot")

    with fails_with(DENIED):
        await with_token(router, token(banned=None))
    await router.logged(r"failed: \{claims.banned\} is missing, and the permission for .* deny")


async def test_a_call_passes_over_the_callee_whose_claim_denies_it(start_router):
    router = start_router(CONFIG)
    for banned in "ab":
        callee = await with_token(router, token(banned=banned))
        options = RegisterOptions(match="prefix", invoke="first")
        await soon(callee.register(lambda banned=banned: banned, "room.", options))
    root = await as_root(router)
    assert [await soon(root.call(f"room.{room}")) for room in "ab"] == ["b", "a"]


async def test_a_provider_has_only_the_topics_of_its_newest_token(start_router):
    router = start_router(CONFIG)
    root, provider = await as_root(router), await with_token(router, token())
    offers = await provider.watch("spillway.listen.on_offer")
    revocations = await provider.watch("spillway.listen.on_revoke")
    await ask(provider, "listen.start", "org.", match="prefix")
    await root.watch("org.other.price", "org.acme.price")
    offer = await offers.value()
    assert offer["topic"] == "org.acme.price"
    await ask(provider, "listen.accept", offer["offer"])

    await ask(provider, "session.refresh", token(org="other"))
    assert (await revocations.value())["reason"] == "not_authorized"
    assert (await offers.value())["topic"] == "org.other.price"


async def test_a_tenant_reads_and_works_off_only_its_part_of_a_stream(start_router):
    router = start_router(CONFIG)
    root, ann = await as_root(router), await with_token(router, token())
    for org in ("other", "acme"):
        await root.announce(f"order.{org}.new", org)
    own = {"topic": "order.acme.", "match": "prefix"}
    page = await ask(ann, "stream.read", "orders", **own)
    assert [event["args"] for event in page["events"]] == [["acme"]]
    deliveries = await ann.watch(ON_MESSAGE, "spillway.session.on_revoked")
    for procedure, arguments, options in [
        ("stream.read", [], {}),
        ("stream.read", [], own | {"topic": "order.other."}),
        ("queue.join", ["tenant.other"], own),
    ]:
        with fails_with(FORBIDDEN):
            await ask(ann, procedure, "orders", *arguments, **options)
    await ask(ann, "queue.join", "orders", "tenant.acme", **own)
    assert (await deliveries.value())["args"] == ["acme"]

    await ask(ann, "session.refresh", token(org="other"))
    assert (await deliveries.value())["reason"] == FORBIDDEN


@pytest.mark.one_process
async def test_a_reload_applies_a_users_new_claims(start_router):
    router = start_router(CONFIG)
    carol = await log_in(router, "wampcra", "carol", secret="carol!")
    inbox = await carol.watch("org.acme.news", "spillway.session.on_revoked")
    await reload_with(router, CONFIG.replace('org = "acme"', 'org = "other"'))
    assert (await inbox.value())["topic"] == "org.acme.news"
    await carol.watch("org.other.news")


@pytest.mark.one_process
async def test_other_braces_stay_literal_and_the_log_says_so(start_router, scratch):
    router = start_router(CONFIG.replace("guest.{authid}", "guest.{session}"))
    guest = await router.join()
    await guest.watch("guest.{session}")
    with fails_with(FORBIDDEN):
        await guest.watch(f"guest.{guest.id}")
    await router.logged(r"matches the braces in .guest.\{session\}. literally")
    await router.logged(r"fills in .org.\{claims.org\}.. from each login")

    for uri in ("guest-{authid}", "{authid}s", "a.{claims.}", "a.{claims.b", "a{claims.b}"):
        (scratch / "config.toml").write_text(CONFIG.replace("guest.{authid}", uri))
        assert "a whole component" in spillway("check", "--config", scratch / "config.toml").stdout
