"""Logins by client certificate, and certificates that a reload replaces."""

import hashlib
import shutil
import signal
import ssl
import subprocess

import pytest

from harness import fails_with
from harness.logins import log_in


def make_certificate(directory, name):
    """Self-signed, with its key in the same file."""
    path = directory / f"{name}.pem"
    command = f"openssl req -x509 -newkey ed25519 -nodes -keyout - -subj /CN={name} -days 2"
    command += " -addext subjectAltName=IP:127.0.0.1"
    path.write_bytes(subprocess.run(command.split(), capture_output=True, check=True).stdout)
    return path


def public_part(path):
    text = path.read_text()
    return text[text.index(ssl.PEM_HEADER) :]


def context(server, client=None):
    result = ssl.create_default_context(cadata=public_part(server))
    if client:
        result.load_cert_chain(client)
    return result


@pytest.mark.parametrize("key", ["certificate_common_name", "certificate_sha256"])
async def test_a_certificate_names_its_user(start_router, scratch, key):
    server, ada, eve = (make_certificate(scratch, name) for name in ("server", "ada", "eve"))
    (scratch / "ca.pem").write_text(public_part(ada) + public_part(eve))
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(public_part(ada))).hexdigest()
    router = start_router(
        f"""
        [[listener]]
        url = "wss://127.0.0.1:0"
        certificate = "{server}"
        key = "{server}"
        client_ca = "{scratch}/ca.pem"
        [[realm]]
        [[realm.user]]
        authid = "lovelace"
        role = "trusted"
        {key} = "{digest if key == "certificate_sha256" else "ada"}"
        """,
        listen=[],
    )
    session = await log_in(router, "tls", tls=context(server, ada))
    assert (session.details.authid, session.details.authmethod) == ("lovelace", "tls")
    with fails_with("wamp.error.authentication_denied"):
        await log_in(router, "tls", "lovelace", tls=context(server, eve))

    renewed = make_certificate(scratch, "renewed")
    shutil.copy(renewed, server)
    router.process.send_signal(signal.SIGHUP)
    await router.logged("reloaded the configuration")
    await router.assert_serving(session, await log_in(router, "tls", tls=context(renewed, ada)))
