"""Each way of logging in, through Autobahn for Python."""

import os

import pytest
from autobahn.wamp.auth import derive_key
from autobahn.wamp.exception import ApplicationError
from nacl.signing import SigningKey

from harness import fails_with
from harness.bare import Wamp
from harness.logins import log_in

DENIED = "wamp.error.authentication_denied"
KEY, OTHER_KEY = "11" * 32, "22" * 32
PUBLIC_KEY = bytes(SigningKey(bytes.fromhex(KEY)).verify_key).hex()
DERIVED = derive_key("hunter2", "pepper", 100, 16).decode()
SALTING = {"salt": "pepper", "iterations": 100, "keylen": 16}
SALTING_TOML = 'salt = "pepper"\niterations = 100\nkeylen = 16'

REALM = """
[[realm]]
[[realm.role]]
name = "clerk"
permission = [{uri = "", match = "prefix", allow = ["publish", "subscribe"]}]
[[realm.user]]
authid = "root"
role = "trusted"
ticket = "root's ticket"
"""
ADA = REALM + '[[realm.user]]\nauthid = "ada"\nrole = "clerk"\n'

RIGHT_AND_WRONG = {
    "ticket": ({"ticket": "hunter2"}, {"ticket": "hunter3"}),
    "wampcra": ({"secret": "hunter2"}, {"secret": "hunter3"}),
    "cryptosign": ({"privkey": KEY}, {"privkey": OTHER_KEY}),
}


async def root_of(router):
    return await log_in(router, "ticket", "root", ticket="root's ticket")


async def check_logins(router, root, method, provider):
    right, wrong = RIGHT_AND_WRONG[method]
    joins = await root.watch("wamp.session.on_join")
    ada = await log_in(router, method, "ada", **right)
    details = ada.details
    assert (details.authid, details.authrole) == ("ada", "clerk")
    assert (details.authmethod, details.authprovider) == (method, provider)
    await router.assert_serving(ada)
    with fails_with(DENIED):
        await log_in(router, method, "ada", **wrong)
    with fails_with(DENIED):
        await log_in(router, method, "eve", **right)
    await router.logged('login of "eve"')
    told = router.log + str(await joins.value()) + str(await root.call("wamp.session.get", ada.id))
    assert "hunter" not in told
    assert DERIVED not in told


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("ticket", 'ticket = "hunter2"'),
        ("ticket", 'ticket_env = "ADA_SECRET"'),
        ("wampcra", 'secret_file = "../secret"'),
        ("wampcra", f'secret = "hunter2"\n{SALTING_TOML}'),
        ("wampcra", f'derived_key = "{DERIVED}"\n{SALTING_TOML}'),
        ("cryptosign", f'public_keys = ["{PUBLIC_KEY}"]'),
    ],
)
async def test_a_configured_user_logs_in(start_router, scratch, monkeypatch, method, settings):
    monkeypatch.setenv("ADA_SECRET", "hunter2")
    (scratch / "secret").write_text("hunter2\n")
    router = start_router(ADA + settings)
    await check_logins(router, await root_of(router), method, "static")


@pytest.mark.parametrize(
    ("method", "principal"),
    [
        ("ticket", {}),
        ("wampcra", {"secret": "hunter2"}),
        ("wampcra", {"secret": "hunter2", **SALTING}),
        ("wampcra", {"secret": DERIVED, **SALTING}),
        ("cryptosign", {"pubkey": PUBLIC_KEY}),
    ],
)
async def test_a_procedure_authenticates(start_router, method, principal):
    def authenticate(realm, authid, details):
        assert (realm, details["authmethod"]) == ("realm1", method)
        if authid != "ada" or details.get("ticket", "hunter2") != "hunter2":
            raise ApplicationError("app.error.denied", details.get("ticket"))
        return {"role": "clerk", **principal}

    router = start_router(
        REALM + f'[[realm.authenticator]]\nprocedure = "app.login"\nmethods = ["{method}"]'
    )
    root = await root_of(router)
    await root.register(authenticate, "app.login")
    await check_logins(router, root, method, "dynamic")


async def test_a_key_alone_names_its_user(start_router):
    router = start_router(ADA + f'public_keys = ["{PUBLIC_KEY}"]')
    assert (await log_in(router, "cryptosign", privkey=KEY)).details.authid == "ada"


async def test_anonymous_clients_need_a_role(start_router):
    with fails_with("wamp.error.no_matching_auth_method"):
        await start_router(REALM).join()
    guest = await start_router(REALM + '[realm.auth]\nanonymous = "clerk"').join()
    assert guest.details.authrole == "clerk"
    with fails_with("wamp.error.not_authorized"):
        await guest.call("wamp.session.count")


async def test_a_unix_socket_tells_who_its_peer_is(start_router):
    router = start_router(ADA + f"uid = {os.getuid()}")
    details = (await router.join("unix")).details
    assert (details.authid, details.authmethod) == ("ada", "unix")
    with fails_with("wamp.error.no_matching_auth_method"):
        await router.join("tcp", authmethods=["unix"])
    with fails_with(DENIED):
        await start_router(ADA + f"uid = {os.getuid() + 1}").join("unix")


async def test_a_procedure_authorizes(start_router):
    def authorize(session, uri, action, options):
        assert (session["authrole"], action, options["acknowledge"]) == ("guest", "publish", True)
        return {"allow": uri == "news"}

    router = start_router(
        REALM + '[[realm.role]]\nname = "guest"\nauthorizer = "app.may"\n'
        '[realm.auth]\nanonymous = "guest"'
    )
    root, guest = await root_of(router), await router.join()
    await root.register(authorize, "app.may")
    inbox = await root.watch("news", "gossip")
    with fails_with("wamp.error.not_authorized"):
        await guest.announce("gossip", 1)
    await guest.announce("news", 2)
    assert await inbox.value() == 2


async def test_a_client_can_tell_an_absent_authenticator_from_its_verdict(start_router):
    table = '[[realm.authenticator]]\nmethods = ["ticket"]\nprocedure = "app.login"\n'
    router = start_router(REALM + table + "forward_errors = true\n[realm.auth]\nmax_failures = 2")
    # In a cluster, the monitor, the authenticator and the client are each on a node of their own.
    monitor, service = await root_of(router), await root_of(router)
    for _ in range(3):
        with fails_with("wamp.error.unavailable"):
            await log_in(router, "ticket", "ada", ticket="hunter2")

    def authenticate(_realm, _authid, details):
        if details["ticket"] != "hunter2":
            raise ApplicationError("app.error.expired", "renew your ticket")
        return {"role": "clerk", "extra": {"department": "sales"}}

    await service.register(authenticate, "app.login")
    joins = await monitor.watch("wamp.session.on_join")
    ada = await log_in(router, "ticket", "ada", ticket="hunter2")
    assert (await joins.value())["authextra"] == {"department": "sales"}
    assert (await monitor.call("wamp.session.get", ada.id))["authextra"] == {"department": "sales"}
    with pytest.raises(ApplicationError, match=r"app\.error\.expired.*renew your ticket"):
        await log_in(router, "ticket", "ada", ticket="hunter1")


async def test_a_publisher_filters_by_what_the_login_gave_and_not_by_hello(start_router):
    user = 'ticket = "a"\nextra = { department = "sales" }\n'
    table = '[[realm.authenticator]]\nmethods = ["anonymous"]\nprocedure = "app.login"\n'
    router = start_router(ADA + user + table)
    root = await root_of(router)
    await root.register(lambda *_: {"role": "clerk", "extra": {"department": "legal"}}, "app.login")
    sales = await (await log_in(router, "ticket", "ada", ticket="a")).watch("news")
    legal = await (await router.join(authextra={"department": "sales"})).watch("news")
    publisher = await router.bare()
    for request, (value, options) in enumerate(
        [
            ("not for sales", {"exclude_department": ["sales"]}),
            ("for sales", {"eligible_department": ["sales"]}),
            ("for all", {}),
        ],
        start=1,
    ):
        await publisher.send([Wamp.PUBLISH, request, options, "news", [value]])
    assert await sales.values(2) == ["for sales", "for all"]
    assert await legal.values(2) == ["not for sales", "for all"]


async def test_logins_that_wait_for_an_authenticator_do_not_flood_the_log(start_router):
    table = '[[realm.authenticator]]\nmethods = ["anonymous"]\nprocedure = "app.login"\n'
    router = start_router(REALM + table)
    for _ in range(60):
        with fails_with("wamp.error.unavailable"):
            await router.join()
    await router.logged("could not be checked")
    assert router.log.count("could not be checked") < 50
