"""The command-line tools, logged in with a token alone."""

from urllib.parse import urlsplit

from token_issuer import as_root, jwt_table, key_for

from harness.tools import Tool, run_tool

FLEET = """
[[realm]]
stream = [{ name = "jobs", topic = "driver.", match = "prefix" }]
user = [{ authid = "root", role = "trusted", ticket = "root!" }]
[[realm.role]]
name = "driver"
permission = [
    { uri = "driver.{authid}", allow = ["subscribe", "publish"] },
    { uri = "spillway.stream.append", allow = ["call"] },
    { uri = "spillway.stream.read", allow = ["call"] },
    { uri = "spillway.stream.follow", allow = ["call"] },
]
"""


def accepting(key):
    return FLEET + jwt_table(algorithms=["HS256"], secret=key.private)


async def test_a_driver_loads_and_exports_its_own_topic_and_no_other(start_router):
    key = key_for("HS256")
    router = start_router(accepting(key))
    await (await as_root(router)).announce("driver.bob", "not for Ann")

    async def stream(*words, **options):
        login = {"SPILLWAY_SECRET": key.token()}
        command = ["stream", *words, "--authmethod", "ticket"]
        return await run_tool(router.urls["ws"], *command, env=login, **options)

    assert (await stream("load", given=b'{"topic": "driver.ann", "args": [1]}')).status == 0
    own = await stream("export", "jobs", "--topic", "driver.ann")
    assert (own.status, [line["args"] for line in own.lines]) == (0, [[1]])
    assert "not_authorized" in (await stream("export", "jobs")).remarks


async def test_tail_logs_in_again_with_the_token_that_its_file_has_by_then(start_router, scratch):
    old, new = key_for("HS256", "old"), key_for("HS256", "new")
    router = start_router(accepting(old))
    url, file = router.urls["ws"], scratch / "token"
    file.write_text(old.token())
    login = ["--authmethod", "ticket", "--secret-file", file]
    selection = ["--topic", "driver.ann", "--after", "0", "--count", "2"]
    tail = await Tool.start(url, "stream", "tail", "jobs", *login, *selection)
    await (await as_root(router)).announce("driver.ann", 1)
    assert (await tail.line())["args"] == [1]

    file.write_text(new.token())
    await router.crash()
    router = start_router(accepting(new), port=urlsplit(url).port, data_dir=router.data_dir)
    await (await as_root(router)).announce("driver.ann", 2)
    ending = await tail.ending()
    assert (ending.status, [line["args"] for line in ending.lines]) == (0, [[2]])
