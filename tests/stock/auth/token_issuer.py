"""An identity provider's keys and tokens, made with PyJWT, and a realm that accepts them."""

import functools
import json
import secrets
import signal
import time

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from harness import eventually
from harness.logins import log_in

ISSUER, AUDIENCE = "https://id.example.com", "fleet"
DENIED = "wamp.error.authentication_denied"
ROLES = """
[[realm]]
name = "realm1"
[[realm.role]]
name = "driver"
permission = [{ uri = "driver.{authid}.", match = "prefix", allow = ["subscribe", "publish"] }]
[[realm.user]]
authid = "root"
role = "trusted"
ticket = "root!"
"""


class Key:
    def __init__(self, algorithm, kid, bits=2048):
        self.algorithm, self.kid = algorithm, kid
        self.private = {
            "HS256": lambda: secrets.token_hex(32),
            "RS256": lambda: rsa.generate_private_key(65537, bits),
            "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
            "EdDSA": ed25519.Ed25519PrivateKey.generate,
        }[algorithm]()

    @property
    def pem(self):
        form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        return self.private.public_key().public_bytes(*form).decode()

    @property
    def jwk(self):
        key = self.private if self.algorithm == "HS256" else self.private.public_key()
        exported = jwt.algorithms.get_default_algorithms()[self.algorithm].to_jwk(key)
        return json.loads(exported) | {"kid": self.kid}

    def token(self, headers=None, **changes):
        headers = {"kid": self.kid} | (headers or {})
        return jwt.encode(claims(**changes), self.private, self.algorithm, headers)


@functools.cache
def key_for(algorithm, kid=None, bits=2048):
    return Key(algorithm, kid or algorithm, bits)


def claims(**changes):
    """None takes a claim away."""
    usual = {"iss": ISSUER, "aud": AUDIENCE, "sub": "ann", "exp": int(time.time()) + 600}
    return {name: value for name, value in (usual | changes).items() if value is not None}


def jwks(*keys):
    return json.dumps({"keys": [key.jwk for key in keys]})


def jwt_table(**keys):
    keys = {"issuer": ISSUER, "audience": AUDIENCE, "default_role": "driver"} | keys
    lines = (
        f"{name} = {json.dumps(value, default=str)}\n"
        for name, value in keys.items()
        if value is not None
    )
    return "[[realm.jwt]]\n" + "".join(lines)


async def with_token(router, token):
    """Autobahn's authenticator wants an authid, which the router ignores."""
    return await log_in(router, "ticket", "anyone", ticket=token)


async def as_root(router):
    return await log_in(router, "ticket", "root", ticket="root!")


async def reload_with(router, config):
    (router.data_dir.parent / "config.toml").write_text(config)
    router.process.send_signal(signal.SIGHUP)
    await eventually(lambda: "reloaded" in router.log)
