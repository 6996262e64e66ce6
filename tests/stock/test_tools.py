"""The commands `pub`, `sub` and `call`, with stock clients on the other side."""

import asyncio
import json
import os
import re
import socket
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from autobahn.wamp.exception import ApplicationError
from autobahn.wamp.types import CallResult, RegisterOptions
from nacl.signing import SigningKey

from harness import Wamp, soon, spillway
from harness.certificates import Authority
from harness.tools import Tool, run_tool
from harness.valve import Valve

FAILED, BAD_USAGE, DISCONNECTED, NOT_ADMITTED, EVENTS_LOST, TIMED_OUT = range(1, 7)
SEED = "07" * 32
USERS = f"""
    [[realm]]
    auth.anonymous = "visitor"
    [[realm.role]]
    name = "visitor"
    permission = [{{ uri = "open", allow = ["publish"] }}]
    [[realm.user]]
    authid = "ada"
    role = "trusted"
    ticket = "a ticket"
    secret = "a password"
    public_keys = ["{SigningKey(bytes.fromhex(SEED)).verify_key.encode().hex()}"]
"""


@pytest.fixture
def url(router):
    return router.urls["ws"]


@pytest.mark.parametrize("command", ["", "serve", "check", "pub", "sub", "call", "top", "verify"])
def test_each_help_has_examples(command):
    result = spillway(*command.split(), "--help")
    assert result.returncode == 0
    assert re.search(
        rf"Examples:.*\n  spillway {command.replace('serve', '')}", result.stdout, re.S
    )


def test_the_version_is_printed():
    assert re.fullmatch(r"spillway \d+\.\d+\.\d+\n", spillway("--version").stdout)


async def test_pub_takes_json_and_bare_words(router, transport):
    inbox = await (await router.join()).watch("top")
    words = ["hello", "-42", "[1,2]", '"7"', "null", "", "[]", "--kwargs", '{"a": [1]}', "--", "-x"]
    assert (await run_tool(router.urls[transport], "pub", "top", *words)).status == 0
    event = await inbox.next()
    assert (event.args, event.kwargs) == (
        ["hello", -42, [1, 2], "7", None, "", [], "-x"],
        {"a": [1]},
    )


@pytest.mark.parametrize("flags", [[], ["-"], ["--no-ack"]])
async def test_pub_has_delivered_every_line_of_a_windows_file_when_it_exits(router, url, flags):
    subscriber = await router.join()
    inbox = await subscriber.watch("news")
    text = "\ufeff" + "\r\n \r\n".join(json.dumps([n, "é"]) for n in range(1000))
    ending = await run_tool(url, "pub", "news", *flags, given=text.encode())
    assert (ending.status, ending.remarks) == (0, "")
    await subscriber.call("wamp.session.count")
    assert [event.args for event in inbox.so_far()] == [[[n, "é"]] for n in range(1000)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{", "not JSON"),
        (b'"\xff"', "not JSON"),
        (b"[" * 100_000 + b"]" * 100_000, "too deep"),
        (b'{"topic": "news", "args": [123456789012345678901234567890]}', "64 bits"),
        (b"[1]", "names no topic"),
        (b'{"topic": 1}', "names no topic"),
        (b'{"topic": "news", "args": 1}', "must be a list"),
        (b'{"topic": "news", "kwargs": []}', "must be a dictionary"),
        (b'{"topic": "news", "arg": []}', 'unknown key "arg"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_pub_stops_at_a_bad_line_and_names_it(router, url, line, cause):
    subscriber = await router.join()
    inbox = await subscriber.watch("news")
    good = b'{"topic": "news", "args": [1]}\n'
    ending = await run_tool(url, "pub", given=good + b"\n" + line + b"\n" + good)
    assert ending.status == BAD_USAGE
    assert re.search(f"line 3: .*{cause}", ending.remarks)
    await subscriber.call("wamp.session.count")
    assert len(inbox.so_far()) == 1


async def test_a_line_without_end_is_refused(url):
    with open("/dev/zero", "rb") as zeros:
        ending = await run_tool(url, "pub", "news", stdin=zeros, given=None)
    assert ending.status == BAD_USAGE
    assert "line 1: longer than 64" in ending.remarks


async def test_pub_names_the_line_that_the_router_refused(start_router):
    url = start_router(USERS).urls["ws"]
    ending = await run_tool(url, "pub", given=b'{"topic": "open"}\n{"topic": "shut"}\n')
    assert ending.status == FAILED
    assert "line 2: wamp.error.not_authorized" in ending.remarks


@pytest.mark.parametrize("flags", [[], ["--no-ack"]])
async def test_pub_fails_if_the_router_hangs_up_on_a_message(start_router, flags):
    url = start_router('[limits]\nmax_message = "4KiB"').urls["ws"]
    ending = await run_tool(url, "pub", "news", *flags, given=b'1\n"' + b"x" * 8000 + b'"\n')
    assert ending.status == DISCONNECTED


async def test_pub_notices_a_shutdown_while_it_waits_for_input(router, url):
    inbox = await (await router.join()).watch("news")
    pub = await Tool.start(url, "pub", "news")
    pub.process.stdin.write(b"1\n")
    await inbox.next()
    router.stop()
    ending = await pub.ending()
    assert ending.status == DISCONNECTED
    assert "wamp.close.system_shutdown" in ending.remarks


async def test_what_sub_prints_pub_publishes_again_bytes_and_all(router, url):
    session = await router.join("tcp", "cbor")
    sub = await Tool.start(url, "sub", "a.", "b.", "--match", "prefix", "--count", "2")
    await sub.subscribed()
    for topic in ("a.1", "b.2", "a.3"):
        await session.announce(topic, b"\x00\xff", 2.0, text="é\n")
    ending = await sub.ending()
    assert (ending.status, [line["topic"] for line in ending.lines]) == (0, ["a.1", "b.2"])

    inbox = await session.watch("b.2")
    given = "\n".join(map(json.dumps, ending.lines)).encode()
    assert (await run_tool(url, "pub", given=given)).status == 0
    event = await inbox.next()
    assert (event.args, event.kwargs) == ([b"\x00\xff", 2.0], {"text": "é\n"})


async def test_sub_escapes_the_controls_that_json_allows(router, url):
    sub = await Tool.start(url, "sub", "news", "--count", "1")
    await sub.subscribed()
    await (await router.join()).announce("news", "\x1b[2J\x9b2J\x7f")
    line = await soon(sub.process.stdout.readline())
    assert line.decode().rstrip("\n").isprintable()
    assert json.loads(line)["args"] == ["\x1b[2J\x9b2J\x7f"]
    await sub.ending()


async def test_sub_accounts_for_every_event_that_its_slow_reader_cost(start_router):
    router = start_router('[[realm]]\nslow_client = { policy = "drop_oldest", max_events = 10 }')
    sub = await Tool.start(router.urls["unix"], "sub", "news")
    await sub.subscribed()
    await router.flood("news", 2000)
    expected, gaps = 0, []
    while expected < 2000:
        line = await sub.line()
        if "gap" in line:
            gaps.append(line)
            expected += line["gap"]["dropped"]
        else:
            assert line["args"][0] == expected
            expected += 1
    assert gaps[0]["gap"]["reason"] == "drop_oldest"

    relayed = await run_tool(router.urls["ws"], "pub", given=json.dumps(gaps[0]).encode())
    assert relayed.status == EVENTS_LOST
    router.stop()
    assert (await sub.ending()).status == EVENTS_LOST


@pytest.mark.parametrize("value", [float("nan"), 10**30])
async def test_an_event_that_sub_cannot_print_is_a_gap(router, url, value):
    sub = await Tool.start(url, "sub", "news", "--count", "1")
    await sub.subscribed()
    publisher = await router.bare("tcp", "cbor")
    for argument in (value, 1):
        await publisher.send([Wamp.PUBLISH, publisher.next_request(), {}, "news", [argument]])
    ending = await sub.ending()
    assert ending.status == EVENTS_LOST
    assert (ending.lines[0]["gap"]["dropped"], ending.lines[1]["args"]) == (1, [1])


@pytest.mark.parametrize("command", [["sub", "news"], ["top"], ["call", "wamp.session.count", "-"]])
async def test_a_closed_pipe_ends_a_command_quietly_even_an_idle_one(url, command):
    reader, writer = os.pipe()
    tool = await Tool.start(url, *command, stdout=writer)
    os.close(writer)
    if command[0] == "sub":
        await tool.subscribed()
    os.close(reader)
    ending = await tool.ending()
    assert (ending.status, ending.remarks) == (0, "")


@pytest.mark.parametrize("reason", ["wamp.close.killed", "wamp.close.goodbye_and_out"])
async def test_sub_ends_with_its_session_whatever_the_reason(router, url, reason):
    sub = await Tool.start(url, "sub", "news")
    await (await router.join()).call("wamp.session.kill", await sub.subscribed(), reason=reason)
    ending = await sub.ending()
    assert ending.status == DISCONNECTED
    assert reason in ending.remarks


async def sub_across_a_cut(router):
    """Publishes 0 before the cut, 1 into the dead connection, and 2 once `sub` is back."""
    publisher = await router.join()
    with closing(Valve(urlsplit(router.urls["ws"]).port)) as valve:
        sub = await Tool.start(f"ws://127.0.0.1:{valve.port}", "sub", "news", "--reconnect")
        await sub.subscribed()
        await publisher.announce("news", 0)
        lines = [await sub.line()]
        valve.shut()
        await publisher.announce("news", 1)
        valve.open()
        remarks = ""
        while "reconnected" not in remarks:
            remark = await soon(sub.process.stderr.readline())
            assert remark, remarks
            remarks += remark.decode()
        await publisher.announce("news", 2)
        while lines[-1].get("args") != [2]:
            lines.append(await sub.line())
        await publisher.call("wamp.session.kill", int(remarks.split()[-1]))
        return lines, remarks, await sub.ending()


async def test_sub_resumes_after_a_cut_if_asked_to_but_not_after_a_kill(router):
    lines, remarks, ending = await sub_across_a_cut(router)
    assert [line.get("args") for line in lines] == [[0], [1], [2]]
    assert re.search(r"not connected: wamp.error.network_failure.* again in \d+ ms", remarks)
    assert "reconnected and resumed" in remarks
    assert ending.status == DISCONNECTED
    assert "wamp.close.killed" in ending.remarks


async def test_sub_prints_a_gap_where_it_could_not_resume(start_router):
    lines, remarks, _ = await sub_across_a_cut(start_router('[[realm]]\nresume.window = "0s"'))
    assert lines[1] == {"gap": {"topic": None, "dropped": None, "reason": "not_resumed"}}
    assert "reconnected but could not resume" in remarks


async def test_call_ends_with_its_session(router, url):
    callee, called = await router.join(), asyncio.Event()
    await callee.register(lambda: called.set() or asyncio.Future(), "hang")
    call = await Tool.start(url, "call", "hang")
    await soon(called.wait())
    await callee.call("wamp.session.kill_all")
    ending = await call.ending()
    assert (ending.status, ending.lines) == (DISCONNECTED, [])
    assert "wamp.close.killed" in ending.remarks


async def test_a_full_disk_is_a_failure(router, url):
    with open("/dev/full", "wb") as full:
        sub = await Tool.start(url, "sub", "news", stdout=full)
    await sub.subscribed()
    await (await router.join()).announce("news", 1)
    ending = await sub.ending()
    assert ending.status == FAILED
    assert "No space" in ending.remarks


async def test_call_prints_a_line_for_each_result_and_stops_at_an_error(router, url):
    def halve(n):
        if n % 2:
            raise ApplicationError("test.odd", "not \x1b[2J even", n=n)
        return CallResult(n // 2, exact=True)

    await (await router.join()).register(halve, "halve")
    half = {"args": [2], "kwargs": {"exact": True}}
    assert (await run_tool(url, "call", "halve", "4")).lines == [half]
    assert (await run_tool(url, "call", given=b'{"procedure":"halve","args":[4]}')).lines == [half]

    ending = await run_tool(url, "call", "halve", "-", given=b"4\n3\n8\n")
    error = {"error": "test.odd", "args": ["not \x1b[2J even"], "kwargs": {"n": 3}}
    assert (ending.status, ending.lines) == (FAILED, [half, error])
    assert ending.remarks == "spillway: line 2: test.odd: not \\u001b[2J even\n"


async def test_call_prints_progress_and_times_out(router, url):
    def count(details):
        details.progress(1)
        return 2

    callee = await router.join()
    await callee.register(count, "count", RegisterOptions(details_arg="details"))
    await callee.register(asyncio.Future, "hang")
    ending = await run_tool(url, "call", "count", "--progress")
    assert [(line["args"], "progress" in line) for line in ending.lines] == [([1], 1), ([2], 0)]
    assert (await run_tool(url, "call", "hang", "--timeout", "3s")).status == TIMED_OUT


@pytest.mark.parametrize(
    ("method", "secret"), [("ticket", "a ticket"), ("wampcra", "a password"), ("cryptosign", SEED)]
)
async def test_a_secret_comes_from_a_flag_a_file_or_the_environment(
    start_router, scratch, method, secret
):
    url = start_router(USERS).urls["ws"]
    (scratch / "secret").write_bytes(f"\ufeff{secret}\r\n\r\n".encode())
    call = ["call", "wamp.session.count", "--authid", "ada", "--authmethod", method]
    wrong = {"SPILLWAY_SECRET": "08" * 32}
    assert (await run_tool(url, *call, "--secret", secret, env=wrong)).status == 0
    assert (await run_tool(url, *call, "--secret-file", scratch / "secret")).status == 0
    assert (await run_tool(url, *call, env={"SPILLWAY_SECRET": secret})).status == 0
    assert (await run_tool(url, *call, env=wrong)).status == NOT_ADMITTED
    assert (await run_tool(url, *call)).status == BAD_USAGE


async def test_tls_verifies_the_router_and_shows_a_certificate(start_router, scratch):
    authority = Authority(scratch)
    ada = authority.issue("ada")
    config = f"""
        [[listener]]
        url = "wss://127.0.0.1:0"
        client_ca = "{authority.file}"
        {authority.issue("router").toml}
        [[realm]]
        user = [{{ authid = "ada", role = "trusted", certificate_common_name = "ada" }}]
    """
    url = start_router(config, listen=[]).urls["wss"]
    call = ["call", "wamp.session.count", "--authmethod", "tls"]
    trust = ["--tls-ca", authority.file]
    show = ["--tls-certificate", ada.certificate, "--tls-key", ada.key]
    assert (await run_tool(url, *call, *trust, *show)).lines == [{"args": [1], "kwargs": {}}]
    assert (await run_tool(url, *call, *trust)).status == NOT_ADMITTED
    assert (await run_tool(url, *call, *show)).status == DISCONNECTED


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["sub"], BAD_USAGE, "TOPIC"),
        (["sub", "a", "--count", "-1"], BAD_USAGE, "above zero"),
        (["top", "--interval", "5"], BAD_USAGE, "500ms"),
        (["pub", "a", '{"a": 1'], BAD_USAGE, "not JSON"),
        (["pub", "a", "--kwargs", "[]"], BAD_USAGE, "dictionary"),
        (["pub", "a", "--colour"], BAD_USAGE, "pub --help"),
        (["call", "a", "--url", "http://127.0.0.1"], BAD_USAGE, "ws"),
        (["call", "a", "--realm", ""], BAD_USAGE, "empty"),
        (["call", "a", "--realm", "other"], NOT_ADMITTED, "no_such_realm"),
        (["call", "a"], FAILED, "no_such_procedure"),
        (["pub", "a b", "1"], FAILED, "invalid_uri"),
    ],
)
async def test_a_mistake_has_its_status_and_names_its_cause(url, arguments, status, cause):
    ending = await run_tool(url, *arguments)
    assert ending.status == status
    assert cause in ending.remarks


async def test_an_absent_router_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{unused.getsockname()[1]}"
        ending = await run_tool(url, "sub", "news")
    assert ending.status == DISCONNECTED
    assert url in ending.remarks
