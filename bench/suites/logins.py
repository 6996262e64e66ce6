"""What tokens cost at a login, and what a role with placeholders costs each event."""

import functools
import secrets
import tempfile
import time
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from bench.benchmarks import NO_FAULTS, PIPE, faults_of, wampload
from bench.model import Benchmark, Figures, Subject, Target

LOGINS = 10_000
REALM = """
[[realm]]
name = "realm1"
auth.anonymous = "bystander"

[[realm.role]]
name = "bystander"
permission = [{ uri = "bench.bystander", allow = ["register", "call"] }]

[[realm.role]]
name = "user"
permission = [
  { uri = "{claims.app}.{authid}", allow = ["publish", "subscribe"] },
  { uri = "{claims.app}.team.{claims.teams}.", match = "prefix", allow = ["subscribe"] },
  { uri = "bench.news.", match = "prefix", allow = ["subscribe"] },
]

[[realm.jwt]]
issuer = "https://id.example.com"
audience = "bench"
default_role = "user"
"""


def claims_of(user: str) -> dict[str, object]:
    now = int(time.time())
    standard = {"iss": "https://id.example.com", "aud": "bench", "iat": now, "exp": now + 86_400}
    return {**standard, "sub": user, "app": "bench", "teams": ["north", "night", "vans"]}


def templated_pipe(subject: Subject) -> Figures:
    secret = secrets.token_hex(32)
    token = jwt.encode(claims_of("topic"), secret, "HS256")  # wampload publishes to bench.topic
    unchecked = wampload(PIPE)(subject)
    checked = wampload(f"{PIPE} --token {token}", f'{REALM}secret = "{secret}"')(subject)
    return faults_of(unchecked, checked) | {
        "open_per_second": unchecked["per_second"],
        "templated_per_second": checked["per_second"],
        "kept_percent": 100 * checked["per_second"] / unchecked["per_second"],
        "kept_per_cpu_percent": 100 * checked["per_cpu_second"] / unchecked["per_cpu_second"],
    }


@functools.cache
def public_key_and_tokens() -> tuple[bytes, str]:
    key = rsa.generate_private_key(65537, 2048)
    # PyJWT takes a key object, though its annotations say text. Parsing a PEM each time is slow.
    tokens = (jwt.encode(claims_of(f"user{n}"), key, "RS256") for n in range(LOGINS))  # type: ignore[arg-type]
    pem = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    return pem, "\n".join(tokens)


def token_logins(subject: Subject) -> Figures:
    pem, tokens = public_key_and_tokens()
    with tempfile.TemporaryDirectory(prefix="spillway-bench-") as directory:
        key_file, token_file = Path(directory, "key.pem"), Path(directory, "tokens")
        key_file.write_bytes(pem)
        token_file.write_text(tokens)
        config = f'{REALM}algorithms = ["RS256"]\npublic_key_file = "{key_file}"'
        with subject.start(config) as server:
            return subject.drive(server, "loginload/loginload", str(token_file))


BENCHMARKS = (
    Benchmark(
        "templated-pipe",
        templated_pipe,
        ("open_per_second", "templated_per_second", "kept_percent", "kept_per_cpu_percent"),
        (Target("kept_percent", "at least", 90), *NO_FAULTS),
        on_nats=False,
        rounds=3,
    ),
    Benchmark(
        "token-logins",
        token_logins,
        ("logins", "seconds", "router_cpu_seconds", "bystander_worst_ms", "peak_rss_mib"),
        (Target("seconds", "at most", 5), Target("bystander_worst_ms", "under", 100)),
        on_nats=False,
    ),
)
