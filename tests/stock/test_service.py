"""What systemd learns of the router: the outcomes of its start, its reloads and its stop."""

import os
import re
import shlex
import signal
import socket
import subprocess

import pytest

from harness import spillway
from harness.logins import log_in
from harness.manual import ROOT
from harness.router import BINARY
from harness.waiting import PATIENCE

UNIT = (ROOT / "packaging/spillway.service").read_text()
REALM = "spread_after = 1\n[[realm]]\n"
STREAM = '[[realm.stream]]\nname = "orders"\ntopic = "orders"\n'


def setting(name):
    return re.findall(rf"^{name}=(.*)", UNIT, re.MULTILINE)


def with_user(authid, secret):
    return f'{REALM}[[realm.user]]\nauthid = "{authid}"\nrole = "trusted"\n{secret}\n'


@pytest.fixture
def unit_environment(scratch, monkeypatch):
    for assignment in setting("Environment"):
        monkeypatch.setenv(*assignment.replace("/run/spillway", str(scratch)).split("="))


def systemctl_reload(router, text, **environment):
    """Runs the unit's commands as systemd does, which reads the EnvironmentFile anew for them."""
    config = router.data_dir.parent / "config.toml"
    config.write_text(text)
    environment = os.environ | environment | {"MAINPID": str(router.process.pid)}
    for line in setting("ExecReload"):
        line = line.replace("/usr/bin/spillway", str(BINARY)).replace("$$", "$")
        command = shlex.split(line.replace("/etc/spillway/spillway.toml", str(config)))
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=PATIENCE, check=False
        )
        if result.returncode != 0:
            break
    return result.returncode, result.stderr


async def test_a_reload_fails_unless_the_running_router_applies_it(unit_environment, start_router):
    router = start_router(with_user("ada", 'ticket = "sesame"'))
    from_environment = with_user("bob", 'ticket_env = "BOBS_TICKET"')
    status, said = systemctl_reload(router, from_environment, BOBS_TICKET="barley")
    assert status == 1
    assert "ticket_env: that environment variable is not set" in said

    # These pass `spillway check` too.
    status, said = systemctl_reload(router, "")
    assert (status, "is empty" in said) == (1, True)
    router.data_dir.write_text("a file in the directory's place")
    status, said = systemctl_reload(router, '[[realm]]\nname = "shop"\n' + STREAM)
    assert (status, "data directory" in said) == (1, True)
    await log_in(router, "ticket", "ada", ticket="sesame")

    assert systemctl_reload(router, with_user("bob", 'ticket = "barley"')) == (0, "")
    await log_in(router, "ticket", "bob", ticket="barley")

    router.process.send_signal(signal.SIGHUP)
    await router.logged(r"(?s)reloaded the configuration.*reloaded the configuration")


def test_a_reload_names_what_waits_for_a_restart(unit_environment, start_router):
    router = start_router(REALM)
    assert systemctl_reload(router, REALM + STREAM) == (0, "")
    for text, keys in [
        (REALM, "realm.stream"),
        (REALM + STREAM.replace('topic = "orders"', 'topic = "sales"'), "realm.stream"),
        ("[[realm]]\n" + STREAM, "spread_after"),
    ]:
        said = f"spillway: reloaded, but these changes need a restart: {keys}\n"
        assert systemctl_reload(router, text) == (0, said)


async def test_a_reload_without_a_router_fails(unit_environment, start_router, monkeypatch):
    await start_router().crash()
    result = spillway("reload")
    assert (result.returncode, "cannot reach a router" in result.stdout) == (1, True)
    start_router()
    assert spillway("reload").returncode == 0

    monkeypatch.delenv("SPILLWAY_CONTROL_SOCKET")
    result = spillway("reload")
    assert (result.returncode, "--control-socket" in result.stdout) == (2, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_may_not_reload(unit_environment, start_router, scratch):
    router = start_router()
    path = os.environ["SPILLWAY_CONTROL_SOCKET"]
    scratch.chmod(0o755)
    os.chmod(path, 0o777)
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE)
        os.seteuid(65534)
        try:
            client.connect(path)
        finally:
            os.seteuid(0)
        assert b"only root and the router's own user" in client.recv(100)
    assert "reloaded" not in router.log


@pytest.mark.parametrize("abstract", [False, True])
async def test_systemd_hears_of_a_start_only_if_it_succeeds(
    start_router, scratch, monkeypatch, abstract
):
    assert setting("Type") == ["notify"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" * abstract + str(scratch / "notify"))
        manager.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + str(scratch / "notify"))
        router = start_router('shutdown_timeout = "5m"\n')
        assert manager.recv(100) == b"READY=1"

        second = spillway("--listen", router.urls["ws"], "--data-dir", scratch / "second")
        assert second.returncode == 1
        router.stop()
        # systemd would kill it after 90 s, in the middle of its five minutes.
        assert manager.recv(100) == b"STOPPING=1\nEXTEND_TIMEOUT_USEC=390000000"
        await router.exited()
