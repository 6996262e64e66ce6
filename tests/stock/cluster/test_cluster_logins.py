"""What logins and reloads change on one node, as the others see it."""

import signal

from autobahn.wamp.types import RegisterOptions

from harness import eventually, soon
from harness.logins import log_in
from harness.streams import ask

CONFIG = """
[[realm]]
[[realm.role]]
name = "guest"
permission = [{ uri = "spillway.listen.", match = "prefix", allow = ["call", "subscribe"] }]
[[realm.role]]
name = "provider"
permission = [
  { uri = "spillway.listen.", match = "prefix", allow = ["call", "subscribe"] },
  { uri = "price", allow = ["publish"] },
]
[[realm.user]]
authid = "root"
role = "trusted"
ticket = "root!"
[[realm.user]]
authid = "ada"
role = "guest"
ticket = "ada!"
[[realm.authenticator]]
methods = ["ticket"]
procedure = "auth.check"
"""


async def join(node, authid):
    return await log_in(node, "ticket", authid, ticket=f"{authid}!")


async def test_a_role_changed_by_a_reload_reaches_every_node(start_cluster):
    cluster = start_cluster(CONFIG)
    roots = [await join(node, "root") for node in cluster.nodes]
    leader = (await ask(roots[0], "cluster.status"))["leader"]
    names = [(await ask(root, "cluster.status"))["node"] for root in roots]
    home = next(node for node, name in zip(cluster.nodes, names, strict=True) if name != leader)
    ada = await join(home, "ada")
    offers = await ada.watch("spillway.listen.on_offer")
    await ask(ada, "listen.start", "price")
    await roots[0].watch("price")

    file = home.data_dir.parent / "config.toml"
    file.write_text(file.read_text().replace('role = "guest"', 'role = "provider"'))
    home.process.send_signal(signal.SIGHUP)
    for root in roots:
        await eventually(
            lambda root=root: root.call("wamp.session.list", ["provider"]),
            lambda ids: ids == [ada.id],
        )
    # The leader offers a topic only to those who may publish it.
    assert (await offers.value())["topic"] == "price"


async def test_a_logins_authextra_shows_on_every_node_and_follows_a_reload(start_cluster):
    config = CONFIG.replace('"ada!"', '"ada!"\nextra = { department = "sales" }')
    home, other, _ = start_cluster(config).nodes
    ada, root = await join(home, "ada"), await join(other, "root")

    async def authextra():
        return (await root.call("wamp.session.get", ada.id)).get("authextra")

    await eventually(authextra, lambda extra: extra == {"department": "sales"})
    file = home.data_dir.parent / "config.toml"
    file.write_text(file.read_text().replace("sales", "legal"))
    home.process.send_signal(signal.SIGHUP)
    await eventually(authextra, lambda extra: extra == {"department": "legal"})


async def test_an_authenticator_takes_over_from_one_on_a_crashed_node(start_cluster):
    a, b, c = start_cluster(CONFIG).nodes

    async def serve(node):
        session, options = await join(node, "root"), RegisterOptions(force_reregister=True)
        await soon(session.register(lambda *_: "guest", "auth.check", options))

    await serve(a)
    await a.crash()
    await serve(b)
    assert (await join(b, "bob")).details.authrole == "guest"
    watcher = await join(c, "root")
    applied = (await ask(await join(b, "root"), "cluster.status"))["applied"]
    await eventually(
        lambda: ask(watcher, "cluster.status"), lambda status: status["applied"] >= applied
    )
    assert (await join(c, "bob")).details.authrole == "guest"
