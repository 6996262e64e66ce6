"""The mistakes of RFC 8725, by its sections. Each token is one change away from a good one."""

import hashlib
import hmac
import json
import re
import time
import zlib

import jwt
from jwt.utils import base64url_decode, base64url_encode
from token_issuer import DENIED, ROLES, claims, jwks, jwt_table, key_for, with_token

from harness import eventually, fails_with, spillway
from harness.endpoint import Endpoint

# Every token comes from one address.
PATIENT = "[realm.auth]\nmax_failures = 1000\n"


def signed(header, payload, sign):
    body = b".".join(map(base64url_encode, [json.dumps(header).encode(), payload]))
    return (body + b"." + base64url_encode(sign(body))).decode()


def signer(key):
    algorithm = jwt.algorithms.get_default_algorithms()[key.algorithm]
    return lambda body: algorithm.sign(body, key.private)


def mistakes(foreign_url):
    """Triples of a section, a token, and what the log must say."""
    rsa, curve, stranger = key_for("RS256"), key_for("ES256"), key_for("RS256", "forged")
    good, payload, now = rsa.token(), json.dumps(claims()).encode(), int(time.time())
    head, body, signature = good.split(".")
    header = {"alg": "RS256", "kid": rsa.kid}

    def by_hmac(secret):
        return lambda text: hmac.digest(secret.encode(), text, hashlib.sha256)

    for name in ("none", "nOnE", None):
        yield "2.1", signed({"alg": name}, payload, lambda _: b""), "not among the configured"
    yield "2.1", f"{head}.{body}.", "signature is wrong"
    yield "2.1", f"{head}.{body}", "three parts"
    yield "2.1", signed(header | {"alg": "HS256"}, payload, by_hmac(rsa.pem)), "no key .* HS256"
    yield "2.1", signed({"alg": "HS256"}, payload, by_hmac(rsa.pem)), "signature is wrong"
    yield "3.1", key_for("EdDSA").token(), "not among the configured"
    yield "3.1", curve.token({"kid": rsa.kid}), "no key .* ES256"
    yield "3.2", signed({"alg": "ES256"}, payload, lambda _: bytes(64)), "signature is wrong"
    yield "3.3", f"{head}.{rsa.token(sub='bob').split('.')[1]}.{signature}", "signature is wrong"
    yield "3.3", signed(header | {"cty": "JWT"}, stranger.token().encode(), signer(rsa)), "JSON"
    yield "3.3", f"{head}.{body}.{signature}.{body}.{body}", "three parts"
    yield "3.3", rsa.token({"crit": ["x"], "x": 1}), "has crit"
    yield "3.6", signed(header | {"zip": "DEF"}, payload, signer(rsa)), "has zip"
    yield "3.6", signed(header | {"zip": "DEF"}, zlib.compress(payload), signer(rsa)), "JSON"
    yield "3.7", signed(header, payload.decode().encode("utf-16"), signer(rsa)), "UTF-8"
    yield "3.7", good + "==", "base64url"
    yield "3.8", rsa.token(iss="https://id.example.com/"), "has its issuer"
    yield "3.8", rsa.token(iss=None), "has its issuer"
    yield "3.8", rsa.token(iss="partner"), "not among the configured"
    for subject in (None, "", "x" * 257, "a\nb", ["ann"]):
        yield "3.8", rsa.token(sub=subject), "must give an authid"
    yield "3.8", rsa.token(sub="root"), "that of a configured user"
    yield "3.9", rsa.token(aud="fleet2"), "aud does not name"
    yield "3.9", rsa.token(aud=["a", "b"]), "aud does not name"
    yield "3.9", rsa.token(aud=None), "has no aud"
    yield "3.9", key_for("HS256", "partner").token(iss="partner"), "has no audience"
    for name, value in [("jku", foreign_url), ("x5u", foreign_url), ("jwk", stranger.jwk)]:
        yield "3.10", stranger.token({name: value}), "has no key"
        yield "3.10", stranger.token({name: value, "kid": rsa.kid}), "signature is wrong"
    yield "3.10", signed({"alg": "HS256", "kid": "../empty\n"}, payload, by_hmac("")), "has no key"
    yield "3.10", rsa.token(role="trusted"), "is not a ..realm.role"
    yield "3.11", rsa.token({"typ": "logout+jwt"}), "not that of a login"
    yield "time", rsa.token(exp=now - 600), r"expired \d+ s ago"
    yield "time", rsa.token(exp=None), "needs an exp"
    yield "time", rsa.token(exp=str(now + 600)), "needs an exp"
    yield "time", rsa.token(nbf=now + 600), r"nbf is \d+ s ahead"
    yield "size", rsa.token(padding="x" * 13000), "may have 16384 bytes"
    yield "size", rsa.token(groups=[0] * 600), "claims may have 16384 bytes"
    deep = payload[:-1] + b', "x": ' + b"[" * 5000 + b"]" * 5000 + b"}"
    yield "size", signed(header, deep, signer(rsa)), "claims may have 8 levels"


async def test_each_mistake_is_denied_and_the_log_says_why(start_router, scratch):
    keys = [key_for(name) for name in ("HS256", "RS256", "ES256", "EdDSA")]
    (scratch / "keys").write_text(jwks(*keys))
    own = jwt_table(jwks_file=scratch / "keys", algorithms=["HS256", "RS256", "ES256"])
    secret = key_for("HS256", "partner").private
    partner = jwt_table(secret=secret, issuer="partner", audience=None, authid_prefix="p:")
    router = start_router(ROLES + PATIENT + own + partner)

    async with Endpoint() as foreign:
        for count, (section, token, cause) in enumerate(mistakes(foreign.url), start=1):
            with fails_with(DENIED):
                await with_token(router, token)
            lines = await eventually(
                lambda: re.findall(r"failed: (.*)", router.log),
                lambda found, n=count: len(found) == n,
            )
            assert re.search(cause, lines[-1]), section
            assert not any(len(part) > 30 and part[:30] in router.log for part in token.split("."))
        # These fields are ignored, and so do no harm to a good token.
        await with_token(router, keys[1].token({"jku": foreign.url, "typ": "application/at+JWT"}))
        assert foreign.requests.empty()


def test_a_point_off_the_curve_is_no_key(scratch):
    """Section 3.4. Section 3.5, on weak secrets, is among the refused tables of test_tokens.py."""
    jwk = key_for("ES256").jwk
    y = int.from_bytes(base64url_decode(jwk["y"])) ^ 1
    jwk["y"] = base64url_encode(y.to_bytes(32)).decode()
    (scratch / "keys").write_text(json.dumps({"keys": [jwk]}))
    config = scratch / "config.toml"
    config.write_text(ROLES + jwt_table(jwks_file=scratch / "keys", algorithms=["ES256"]))
    assert "not a valid key for ES256" in spillway("check", "--config", config).stdout
