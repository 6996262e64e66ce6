"""Logins with PyJWT's tokens: each source of keys, their rotation, expiry and reloads."""

import asyncio
import ssl
import time

import pytest
from token_issuer import DENIED, ROLES, as_root, jwks, jwt_table, key_for, reload_with, with_token

from harness import Wamp, fails_with, soon, spillway
from harness.certificates import Authority
from harness.endpoint import Endpoint
from harness.http import metrics_reach

PUBLIC = ["RS256", "ES256", "EdDSA"]


async def present(router, token, transport="ws", **hello):
    client = await router.dial(transport)
    await client.handshake()
    await client.send([Wamp.HELLO, "realm1", {"roles": {}, "authmethods": ["ticket"]} | hello])
    await client.expect(Wamp.CHALLENGE)
    await client.send([Wamp.AUTHENTICATE, token, {}])
    return client


@pytest.mark.parametrize("source", ["secret_file", "public_key_file", "jwks_file"])
async def test_each_algorithm_logs_in_from_a_file(start_router, scratch, source):
    algorithms = {"secret_file": ["HS256"], "public_key_file": PUBLIC}.get(
        source, ["HS256", *PUBLIC]
    )
    keys = [key_for(algorithm) for algorithm in algorithms]
    if source == "jwks_file":
        text = jwks(*keys)
    else:
        text = "\n".join(key.private if source == "secret_file" else key.pem for key in keys)
    (scratch / "keys").write_text(f"\ufeff{text}\n", newline="\r\n")
    router = start_router(ROLES + jwt_table(algorithms=algorithms, **{source: scratch / "keys"}))

    root = await as_root(router)
    for key in keys:
        ann = await with_token(router, key.token(aud=["another", "fleet"]))
        who = ann.details
        assert (who.authid, who.authrole, who.authprovider) == ("ann", "driver", "jwt")
        inbox = await ann.watch("driver.ann.", match="prefix")
        await root.announce("driver.ann.job", key.algorithm)
        assert await inbox.value() == key.algorithm
        with fails_with("wamp.error.not_authorized"):
            await ann.watch("driver.anyone.job")
        with fails_with(DENIED):
            await with_token(router, key_for(key.algorithm, "forged").token({"kid": key.kid}))


async def test_keys_rotate_at_a_url_and_outlast_its_provider(start_router, scratch):
    authority = Authority(scratch)
    identity, tls = authority.issue("provider"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(identity.certificate, identity.key)
    old, new = ([key_for(name, kid and f"new {name}") for name in PUBLIC] for kid in (None, "new"))
    weak = key_for("RS256", "weak", 1024)
    async with Endpoint(tls) as provider:
        table = jwt_table(
            jwks_url=f"{provider.url}/keys", ca_file=authority.file, algorithms=PUBLIC
        )
        router = start_router(ROLES + "[realm.auth]\ntimeout = '30s'\n" + table)
        early = asyncio.create_task(with_token(router, old[0].token()))
        request = await provider.next()
        assert request.line == "GET /keys HTTP/1.1"
        request.answer(200, jwks(weak, *old).encode())
        sessions = [await early, *[await with_token(router, key.token()) for key in old]]
        await router.logged("ignores the key .weak.: an RSA key must have 2048")

        rotated = asyncio.create_task(with_token(router, new[0].token()))
        (await provider.next()).answer(200, jwks(*new).encode())
        await rotated
        retired = await present(router, old[0].token())
        (await provider.next()).answer(200, jwks(*new).encode())
        assert (await retired.ending()).farewell[1] == DENIED

    for key in new:
        await with_token(router, key.token())
    for session in sessions:
        await session.announce("driver.ann.alive")
    await metrics_reach(router, {"jwks_keys{issuer=https://id.example.com}": 3})


async def test_until_there_are_keys_a_client_is_told_to_try_again(start_router):
    key, answers = key_for("ES256"), [503]
    async with Endpoint() as provider:

        async def answer_all():
            while request := await provider.requests.get():
                request.answer(answers[-1], jwks(key).encode())

        serving = asyncio.create_task(answer_all())
        router = start_router(ROLES + jwt_table(jwks_url=provider.url, algorithms=["ES256"]))
        ending = await (await present(router, key.token(), authextra={"resume": "a"})).ending()
        assert (ending.messages, ending.close_code) == ([], 1013)
        await router.logged("could not be checked: .* it answered with the status 503")
        answers.append(200)
        await router.logged("fetched 1 keys")
        await with_token(router, key.token())
        serving.cancel()


async def test_at_exp_the_connection_closes_without_goodbye(start_router):
    key = key_for("HS256")
    router = start_router(ROLES + jwt_table(secret=key.private, leeway="1m"))
    # Its exp has passed, so what is left of the leeway is its time, and it grows with each try.
    for transport in ("ws", "tcp"):
        seconds = 0.25
        while True:
            client = await present(router, key.token(exp=time.time() - 60 + seconds), transport)
            ending = await client.ending()
            if ending.messages[0][0] == Wamp.WELCOME:
                break
            seconds *= 2
        assert len(ending.messages) == 1
        if transport == "ws":
            assert (ending.close_code, ending.close_reason) == (
                1013,
                "spillway.close.token_expired",
            )


async def test_a_reload_changes_the_secret_and_the_claims_that_count(start_router):
    old, new = key_for("HS256"), key_for("HS256", "new")
    router = start_router(ROLES + jwt_table(secret=old.private))
    before = await present(router, old.token())
    await before.expect(Wamp.WELCOME)
    await reload_with(
        router, ROLES + jwt_table(secret=new.private, default_role=None, role_claim="access.roles")
    )
    assert (await before.ending()).farewell[1] == "wamp.error.not_authorized"

    access = {"roles": ["offline_access", "driver"]}
    with fails_with(DENIED):
        await with_token(router, old.token(access=access))
    ann = await with_token(router, new.token(access=access))
    answer = await soon(ann.call("spillway.session.refresh", new.token(access=access)))
    assert answer["authrole"] == "driver"


def test_a_weak_or_unclear_table_is_refused_with_its_cause(scratch):
    secret, rsa = key_for("HS256").private, key_for("RS256")
    weak = key_for("RS256", "weak", 1024)
    files = {
        "weak": weak.pem,
        "good": rsa.pem,
        "nine": "".join(key_for("EdDSA", str(n)).pem for n in range(1, 10)),
        "private": rsa.pem.replace("PUBLIC", "PRIVATE"),
        "weak.json": jwks(rsa, weak),
        "exponent.json": jwks(rsa).replace('"AQAB"', '"AQ"'),
        "encrypts.json": jwks(rsa).replace('"verify"', '"encrypt"'),
    }
    for name, text in files.items():
        (scratch / name).write_text(text)

    def from_file(name, algorithm="RS256"):
        source = "jwks_file" if name.endswith(".json") else "public_key_file"
        return jwt_table(algorithms=[algorithm], **{source: scratch / name})

    for table, cause in [
        (jwt_table(secret="x" * 31), "at least 32 random bytes, and this has 31"),
        (jwt_table(secret=rsa.pem), "no secret for HS256"),
        (jwt_table(secret=secret, algorithms=["none"]), "HS256, RS256, ES256, EdDSA, not"),
        (jwt_table(secret=secret, algorithms=["RS256"]), "RS256 needs a public key"),
        (jwt_table(secret=secret, default_role="trusted"), "no [[realm.role]] is named"),
        (jwt_table(secret=secret, jwks_file="a"), "exactly one of"),
        (jwt_table(secret=secret) + jwt_table(secret=secret, issuer="b"), "prefix must differ"),
        (jwt_table(jwks_url="keys", algorithms=["RS256"]), "jwks_url: expected a URL"),
        (from_file("good", "HS256"), "HS256 needs a secret"),
        (from_file("good", "ES256"), "a key for RS256, which is not among"),
        (from_file("nine", "EdDSA"), "9 keys for EdDSA without a kid"),
        (from_file("weak"), "and this has 1024"),
        (from_file("weak.json"), "and this has 1024"),
        (from_file("private"), "it is a private key"),
        (from_file("exponent.json"), "exponent must be odd, at least 3"),
        (from_file("encrypts.json"), "no key for signatures"),
        (from_file("absent"), "cannot read"),
    ]:
        (scratch / "config.toml").write_text(ROLES + table)
        result = spillway("check", "--config", scratch / "config.toml")
        assert result.returncode != 0, cause
        assert cause in result.stdout
        assert secret not in result.stdout
