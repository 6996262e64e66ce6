"""What a node makes of the version and the TLS settings of its nats-server."""

import contextlib

import pytest

from harness import Router, spillway
from harness.certificates import Authority
from harness.cluster import cluster_table
from harness.nats import Nats, nats_version
from harness.streams import ORDERS, read_all


def test_a_node_warns_at_its_start_if_its_server_can_drift(nats, scratch, run_to_the_end):
    node = run_to_the_end(Router(scratch / "node", cluster_table(nats.ports, "a", lease="20s")))
    before_ready = node.log.partition("listening on")[0]
    version = ".".join(map(str, nats_version()))
    warning = f'has version "{version}", whose replicas can drift'
    assert before_ready.count(warning) == (nats_version() < (2, 10, 26))


@pytest.mark.skipif(nats_version() < (2, 10, 4), reason="this server has no handshake_first")
async def test_a_node_uses_a_server_that_begins_with_tls(scratch, run_to_the_end):
    authority = Authority(scratch)
    server, own = authority.issue("nats"), authority.issue("node")
    config = f"""
        tls {{
          cert_file: "{server.certificate}", key_file: "{server.key}", ca_file: "{authority.file}"
          verify: true, handshake_first: true, timeout: 30
        }}
        authorization {{ user: ada, password: sesame }}
    """
    keys = {"ca": str(authority.file), "certificate": str(own.certificate), "key": str(own.key)}
    keys |= {"user": "ada", "password": "sesame", "handshake_first": True, "replicas": 1}
    with contextlib.closing(Nats(scratch / "nats", 1, config=config)) as nats:
        table = cluster_table(nats.ports, "a", lease="20s", **keys)
        node = run_to_the_end(Router(scratch / "node", ORDERS + table))
        session = await node.join()
        await session.announce("shop.order.new", "tea")
        assert [event["args"] for event in await read_all(session)] == [["tea"]]
        node.stop()
        await node.exited()

        (scratch / "wrong.toml").write_text(table.replace("sesame", "guessed"))
        flags = ["--listen", "ws://127.0.0.1:0", "--data-dir", scratch / "wrong"]
        refused = spillway("--config", scratch / "wrong.toml", *flags)
        assert refused.returncode == 1
        assert "refuses the credentials" in refused.stdout
