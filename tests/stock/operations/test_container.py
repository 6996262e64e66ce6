"""packaging/container, without an engine.

The images' commands, configurations and health checks run as processes, with free ports of the
loopback interface in place of the containers' addresses.
"""

import asyncio
import collections
import contextlib
import json
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from harness import eventually
from harness.full_run import only_in_full_run
from harness.logins import log_in
from harness.nats import NATS_SERVER, free_port
from harness.router import BINARY
from harness.waiting import PATIENCE

ROOT = Path(__file__).parents[3]
FOLDER = ROOT / "packaging/container"
SERVICES = yaml.safe_load((FOLDER / "compose.yaml").read_text())["services"]
PROGRAMS = {"spillway": str(BINARY), "/usr/sbin/nats-server": NATS_SERVER}
TICKET = "for the test"


def stage_of(service):
    """The last instruction of each kind in the service's stage of the Containerfile."""
    text = (FOLDER / "Containerfile").read_text().replace("\\\n", "")
    stage = text.split(f" AS {service['build']['target']}\n")[1].split("\nFROM ")[0]
    return dict(re.findall(r"^([A-Z]+) (.*)", stage, re.MULTILINE))


class Services:
    """`ports` maps a service and its port to a port of this machine."""

    def __init__(self, directory):
        self.ports = collections.defaultdict(self._new_port)
        self._directory = directory
        self._processes = []

    def _new_port(self):
        while (port := free_port()) in self.ports.values():
            pass
        return port

    def localize(self, name, text):
        def address(found):
            host = found[1] if found[1] in SERVICES else name
            return f"127.0.0.1:{self.ports[host, int(found[2])]}"

        text = re.sub(r"(nats-[abc]|0\.0\.0\.0|127\.0\.0\.1):(\d+)", address, text)
        return re.sub(r"/etc/|/data\b", lambda found: f"{self._directory}/{name}{found[0]}", text)

    def start(self, name):
        stage = stage_of(SERVICES[name])
        source, target = stage["COPY"].split()
        config = Path(self.localize(name, target))
        config.parent.mkdir(parents=True)
        config.write_text(self.localize(name, (ROOT / source).read_text()))
        (program,) = json.loads(stage["ENTRYPOINT"])
        arguments = [self.localize(name, word) for word in SERVICES[name]["command"]]
        environment = os.environ | dict.fromkeys(SERVICES[name].get("environment", []), TICKET)
        command = ["setpriv", "--pdeathsig", "KILL", PROGRAMS[program], *arguments]
        self._processes.append(subprocess.Popen(command, env=environment))

    async def healthy(self, name, query=True):
        command = [self.localize(name, word) for word in SERVICES[name]["healthcheck"]["test"][1:]]
        command[-1] = command[-1] if query else command[-1].partition("?")[0]

        async def status():
            await asyncio.sleep(0.1)
            return subprocess.run(
                command, capture_output=True, timeout=PATIENCE, check=False
            ).returncode

        await eventually(status, lambda code: code == 0)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


@pytest.fixture
def services(scratch, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with contextlib.closing(Services(scratch)) as running:
        yield running


@pytest.mark.parametrize("name", ["a", "nats-a"])
def test_an_image_has_an_unprivileged_user_and_the_health_check_of_its_service(name):
    stage = stage_of(SERVICES[name])
    assert int(stage["USER"].split(":")[0]) > 0
    in_image = json.loads(stage["HEALTHCHECK"].split(" CMD ")[1])
    assert SERVICES[name]["healthcheck"]["test"] == ["CMD", *in_image]


@only_in_full_run
async def test_the_nats_servers_form_one_cluster(services):
    for name in ("nats-a", "nats-b", "nats-c"):
        services.start(name)
        await services.healthy(name)
    # Without its query, this check also needs the servers to have elected a leader.
    for name in ("nats-a", "nats-b", "nats-c"):
        await services.healthy(name, query=False)


@only_in_full_run
async def test_the_routers_form_one_cluster(services, nats):
    for letter, port in zip("abc", nats.ports, strict=True):
        services.ports[f"nats-{letter}", 4222] = port
    for name in "abc":
        services.start(name)
    await check_routers(services)


async def check_routers(services):
    sessions = []
    for name in "abc":
        await services.healthy(name)
        url = services.localize(name, "ws://0.0.0.0:8080")
        node = SimpleNamespace(urls={"ws": url}, adopt=lambda _: None)
        sessions.append(await log_in(node, "ticket", "admin", ticket=TICKET))

    async def states():
        status = await sessions[0].call("spillway.cluster.status")
        return {node["node"]: node["state"] for node in status["nodes"]}

    await eventually(states, dict.fromkeys("abc", "up").__eq__)
    await sessions[2].leave()
    await eventually(
        lambda: sessions[0].call("spillway.session.history"),
        lambda ended: (
            [(each["node"], each["reason"]) for each in ended]
            == [("c", "wamp.close.goodbye_and_out")]
        ),
    )
    for session in sessions:
        session.drop()
