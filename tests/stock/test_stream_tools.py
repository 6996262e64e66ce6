"""`spillway stream list`, `tail`, `export` and `load`, and `pub --in-flight`."""

import os
import pty
import re
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import Wamp, eventually, soon, spillway
from harness.streams import ORDERS, ask, read_all, worker
from harness.tools import Tool, run_tool
from harness.valve import Valve

FAILED, BAD_USAGE, DISCONNECTED, NOT_ADMITTED, EVENTS_LOST = range(1, 6)
# Nobody may publish to shop.order.secret.
GUARDED = """
    [[realm]]
    auth.anonymous = "clerk"
    stream = [{ name = "orders", topic = "shop.order.", match = "prefix" }]
    [[realm.role]]
    name = "clerk"
    permission = [
        { uri = "shop.", match = "prefix", allow = ["publish", "subscribe"] },
        { uri = "spillway.stream.", match = "prefix", allow = ["call"] },
        { uri = "shop.order.secret", allow = ["subscribe"] },
    ]
"""


@pytest.fixture
def router(start_router):
    return start_router(ORDERS)


@pytest.fixture
def url(router):
    return router.urls["ws"]


def line_for(number, step="placed"):
    """All have one size, unless their steps differ in length."""
    return f'{{"topic": "shop.order.{step}", "args": [{number:6}]}}\n'.encode()


def lines_for(numbers, step="placed"):
    return b"".join(line_for(number, step) for number in numbers)


def numbers_in(events):
    return [event["args"][0] for event in events]


async def load(url, given, *flags):
    ending = await run_tool(url, "stream", "load", *flags, given=given)
    assert (ending.status, ending.remarks) == (0, "")


async def export(url, *flags):
    return await run_tool(url, "stream", "export", "orders", *flags)


async def exported_bytes(url):
    tool = await Tool.start(url, "stream", "export", "orders")
    output, remarks = await soon(tool.process.communicate())
    assert (tool.process.returncode, remarks) == (0, b"")
    return output


async def remark_with(tool, word):
    while word not in (remark := (await soon(tool.process.stderr.readline())).decode()):
        assert remark, f"it ended without saying {word}"
    return remark


async def start_tail(url, *flags, **options):
    tail = await Tool.start(url, "stream", "tail", "orders", *flags, **options)
    await remark_with(tail, "following orders")
    return tail


@pytest.mark.parametrize("command", ["", "list", "tail", "export", "load"])
def test_each_help_has_examples(command):
    result = spillway("stream", *command.split(), "--help")
    assert result.returncode == 0
    assert re.search(rf"Examples:.*\n  spillway stream {command}", result.stdout, re.S)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], BAD_USAGE, "spillway stream --help"),
        (["export"], BAD_USAGE, "spillway stream export --help"),
        (["export", "orders", "--match", "prefix"], BAD_USAGE, "--topic"),
        (["tail", "orders", "--after", "x"], BAD_USAGE, "a sequence"),
        (["load", "orders", "absent.jsonl"], BAD_USAGE, "No such file"),
        (["export", "other"], FAILED, 'no stream "other"'),
        (["tail", "other"], FAILED, 'no stream "other"'),
        (["load", "other"], FAILED, 'no stream "other"'),
        (["tail", "orders", "--after", "7"], FAILED, "behind"),
        (["tail", "orders", "--realm", "other"], NOT_ADMITTED, "no_such_realm"),
    ],
)
async def test_a_mistake_has_its_status_and_names_its_cause(url, arguments, status, cause):
    ending = await run_tool(url, "stream", *arguments)
    assert ending.status == status
    assert cause in ending.remarks


async def test_list_prints_each_stream_with_its_queues(router, url):
    await load(url, lines_for(range(3)))
    await worker(router)
    (stream,) = (await run_tool(url, "stream", "list")).lines
    assert (stream["stream"], stream["topic"]) == ("orders", "shop.order.")
    assert (stream["first_sequence"], stream["current_sequence"]) == (1, 3)
    assert [queue["queue"] for queue in stream["queues"]] == ["packers"]


async def test_load_keeps_the_order_and_export_writes_what_read_gives(router, url):
    count = 4200  # more than a window of load, and than a page of export
    await load(url, lines_for(range(count)))
    ending = await export(url)
    assert (ending.status, ending.remarks) == (0, "")
    assert numbers_in(ending.lines) == list(range(count))
    page = await ask(await router.join(), "stream.read", "orders", limit=3)
    assert ending.lines[:3] == page["events"]


async def test_a_copy_changes_no_value(router, url, start_router):
    values = '{"z":123456789012345678901234567890,"a":[1.10,-0.0,1e-7,2.0],"m":"\\u0000AP8="}'
    text = f'[16,1,{{"acknowledge":true}},"shop.order.a",[{values},\r\n\t"\x9bé\\n"],{values}]'
    publisher = await router.bare()
    await publisher.write(publisher.frame(text.encode()))
    await publisher.expect(Wamp.PUBLISHED)
    await (await router.join("tcp", "cbor")).announce("shop.order.b", b"\x00\xff", 2**70, 0.1)

    first = await exported_bytes(url)
    assert f'"args":[{values},"\\u009bé\\n"],"kwargs":{values}'.encode() in first
    assert b'"args":["\\u0000AP8=",1180591620717411303424,0.1]' in first
    other = start_router(ORDERS).urls["ws"]
    await load(other, first, "orders")
    renewed = re.compile(rb'"(publication|time_ms)":\d+')
    assert renewed.sub(b"", await exported_bytes(other)) == renewed.sub(b"", first)


async def test_each_command_takes_a_filter(url, scratch):
    steps = ["a.paid", "b.paid", "a.sent", "c.lost", "b.sent"]
    (scratch / "file").write_bytes(b"".join(map(line_for, range(5), steps)))
    await load(url, b"\n", "orders", scratch / "file", "--topic", "shop.order.c.lost")
    await load(url, b"\n", "orders", scratch / "file")
    assert numbers_in((await export(url)).lines) == [3, 0, 1, 2, 3, 4]
    prefix = ["--topic", "shop.order.a.", "--match", "prefix"]
    assert numbers_in((await export(url, *prefix)).lines) == [0, 2]
    assert numbers_in((await export(url, *prefix, "--after", "2")).lines) == [2]
    wildcard = ["--topic", "shop.order..sent", "--match", "wildcard"]
    tail = await run_tool(url, "stream", "tail", "orders", *wildcard, "--after=0", "--count=2")
    assert (tail.status, numbers_in(tail.lines)) == (0, [2, 4])


async def test_a_windows_file_loads_like_a_clean_one(url):
    text = b"\xef\xbb\xbf" + lines_for(range(3)).replace(b"\n", b"\r\n \r\n").rstrip()
    await load(url, text)
    assert numbers_in((await export(url)).lines) == [0, 1, 2]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
async def test_utf16_is_named(url, encoding):
    ending = await run_tool(url, "stream", "load", given=line_for(1).decode().encode(encoding))
    assert ending.status == BAD_USAGE
    assert "line 1: the input is UTF-16" in ending.remarks


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        (b'{"topic": "shop.order.a", "args": [', BAD_USAGE, "not JSON"),
        (b'{"topic": "shop.order.a", "args": ["\xe9"]}', BAD_USAGE, "not UTF-8"),
        (b'["shop.order.a"]', BAD_USAGE, "expected"),
        (b'{"topic": "shop.order.a", "args": 1}', BAD_USAGE, "must be a list"),
        (b'{"topic": "shop.order.a", "arg": []}', BAD_USAGE, 'unknown key "arg"'),
        (b'{"topic": "shop.order.a b"}', FAILED, "invalid_uri"),
        (b'{"topic": "news"}', FAILED, "no_such_stream"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_load_names_a_bad_line_and_stores_just_those_before(router, url, line, status, cause):
    given = lines_for(range(20)) + b"\n" + line + b"\n" + lines_for(range(20))
    ending = await run_tool(url, "stream", "load", given=given)
    assert ending.status == status
    assert re.search(
        f"line 22: .*{cause}.*; 20 events stored before it, and none after it", ending.remarks
    )
    assert numbers_in(await read_all(await router.join())) == list(range(20))


async def test_load_refuses_a_topic_of_another_stream_than_the_named_one(start_router):
    url = start_router(ORDERS + '[[realm.stream]]\nname = "news"\ntopic = "news"').urls["ws"]
    ending = await run_tool(url, "stream", "load", "news", given=line_for(1))
    assert ending.status == BAD_USAGE
    assert 'line 1: stream "news" does not store' in ending.remarks
    assert (await export(url)).lines == []


@pytest.mark.parametrize(
    "argument", ['"' + "x" * 8000 + '"', "[" * 20 + "]" * 20], ids=["size", "depth"]
)
async def test_load_names_the_line_that_ended_its_session(start_router, argument):
    url = start_router('limits = { max_message = "4KiB", max_nesting = 16 }' + ORDERS).urls["ws"]
    long_line = line_for(0, "x" * 100)
    fatal = f'{{"topic": "shop.order.a", "args": [{argument}]}}\n'.encode()
    given = long_line + lines_for(range(1, 50)) + fatal + line_for(50)
    ending = await run_tool(url, "stream", "load", given=given)
    assert ending.status == DISCONNECTED
    assert re.search("line 51: .*; 50 events stored before it, and none after it", ending.remarks)
    assert numbers_in((await export(url)).lines) == list(range(50))


@pytest.mark.parametrize("command", [["stream", "load"], ["pub", "--in-flight", "500"], ["pub"]])
async def test_what_was_stored_after_a_refused_line_is_told_exactly(start_router, command):
    router = start_router(GUARDED)
    refused = {11, 14, 15}
    given = b"".join(line_for(n, "secret" if n in refused else "placed") for n in range(1, 200))
    ending = await run_tool(router.urls["ws"], *command, given=given)
    assert ending.status == FAILED
    assert re.search(r"line 11: wamp.error.not_authorized.*; 10 events \w+ before", ending.remarks)

    told = []
    if runs := re.search(r" too \(lines? (.*?)\)", ending.remarks):
        for first, last in re.findall(r"(\d+)-?(\d*)", runs[1]):
            told += range(int(first), int(last or first) + 1)
    assert numbers_in(await read_all(await router.join())) == [*range(1, 11), *told]
    assert command != ["pub"] or ending.remarks.endswith("and none after it\n")


@pytest.mark.parametrize("command", [["stream", "load"], ["pub", "--in-flight", "500"]])
async def test_a_refusal_is_reported_while_the_input_is_idle(start_router, command):
    tool = await Tool.start(start_router(GUARDED).urls["ws"], *command)
    tool.process.stdin.write(line_for(1) + line_for(2, "secret"))
    assert "line 2: wamp.error.not_authorized" in (await tool.ending()).remarks


async def test_load_keeps_many_in_flight_and_says_which_a_cut_leaves_in_doubt(router, url):
    session = await router.join()
    with closing(Valve(urlsplit(url).port)) as valve:
        tool = await Tool.start(f"ws://127.0.0.1:{valve.port}", "stream", "load")
        # A gap line is reported when it is read, which shows how far the tool has come.
        tool.process.stdin.write(line_for(1) + b'{"gap": {}}\n')
        await remark_with(tool, "line 2: the input has lost events")
        valve.shut()
        tool.process.stdin.write(lines_for([3, 4, 5]) + b'{"gap": {}}\n')
        await remark_with(tool, "line 6: the input has lost events")
        valve.open()
        ending = await tool.ending()
    assert ending.status == DISCONNECTED
    assert re.search(
        r"line 3: the session ended.*; it may or may not be stored; 1 event stored before it; "
        r"2 after it may or may not be stored \(lines 4-5\)",
        ending.remarks,
    )
    assert len(await read_all(session)) == 1


async def test_export_and_tail_name_each_event_that_they_cannot_give(start_router):
    router = start_router(ORDERS + "max_events = 4")
    url, session = router.urls["ws"], await router.join("tcp", "cbor")
    for value in (1, 2, 3, 4, float("nan"), 6, 7):
        await session.announce("shop.order.a", value)
    for command, *flags in (["export"], ["tail", "--count", "3"]):
        ending = await run_tool(url, "stream", command, "orders", "--after", "1", *flags)
        assert (ending.status, numbers_in(ending.lines)) == (EVENTS_LOST, [4, 6, 7])
        assert "2 events are missing from sequence 2 on: retention" in ending.remarks
        assert "sequence 5 is missing: unrepresentable" in ending.remarks


async def test_export_names_an_event_that_is_too_large_for_it(router):
    session = await router.join("tcp", "msgpack")
    for value in (1, "\x01" * 2_800_000, 3):  # in JSON that is past a raw socket's 16 MiB
        await session.announce("shop.order.a", value)
    ending = await export(router.urls["tcp"])
    assert (ending.status, numbers_in(ending.lines)) == (EVENTS_LOST, [1, 3])
    assert "sequence 2 is missing: too_large" in ending.remarks


async def test_export_counts_the_events_that_its_login_may_not_see(router, url):
    publisher = await router.bare()
    for options in ({}, {"eligible_authid": ["ada"]}):
        await publisher.request(Wamp.PUBLISH, options | {"acknowledge": True}, "shop.order.a", [1])
    ending = await export(url)
    assert (ending.status, len(ending.lines)) == (0, 1)
    assert "left out 1 event that this login may not see" in ending.remarks


async def test_export_fails_if_it_cannot_write_but_tail_ends_quietly_with_its_reader(url):
    await load(url, line_for(1))
    reader, closed_pipe = os.pipe()
    tail = await start_tail(url, stdout=closed_pipe)
    os.close(reader)
    ending = await tail.ending()
    assert (ending.status, ending.remarks) == (0, "")
    with open("/dev/full", "wb") as full, open(closed_pipe, "wb") as pipe:
        for output, cause in ((full, "No space"), (pipe, "Broken pipe")):
            ending = await run_tool(url, "stream", "export", "orders", stdout=output)
            assert ending.status == FAILED
            assert cause in ending.remarks


async def test_tail_has_no_hole_or_repeat_across_a_cut_and_a_crash(start_router):
    router = start_router(ORDERS)
    url, port = router.urls["ws"], urlsplit(router.urls["ws"]).port
    await load(url, line_for(0))
    with closing(Valve(port)) as valve:
        tail = await start_tail(f"ws://127.0.0.1:{valve.port}", "--count", "4")
        await load(url, line_for(1))
        lines = [await tail.line()]
        valve.shut()
        await load(url, line_for(2))
        valve.open()
        lines.append(await tail.line())
        await router.crash()
        start_router(ORDERS, port=port, data_dir=router.data_dir)
        await load(url, lines_for([3, 4, 5]))
        ending = await tail.ending()
    assert (ending.status, numbers_in(lines + ending.lines)) == (0, [1, 2, 3, 4])
    assert "reconnected, and following orders after sequence 2" in ending.remarks


async def test_tail_ends_if_the_stream_has_lost_what_it_printed(start_router):
    router = start_router(ORDERS)
    url = router.urls["ws"]
    await load(url, line_for(1))
    tail = await start_tail(url, "--after", "0")
    await tail.line()
    await router.crash()
    start_router(ORDERS, port=urlsplit(url).port)
    ending = await tail.ending()
    assert ending.status == EVENTS_LOST
    assert "spillway.error.behind" in ending.remarks


async def test_tail_ends_when_its_session_is_killed(router, url):
    tail = await start_tail(url)
    await (await router.join()).call("wamp.session.kill_all")
    assert (await tail.ending()).status == DISCONNECTED


async def test_a_terminal_gets_a_progress_line(url):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    shown = bytearray()

    def has_shown(text):
        with suppress(BlockingIOError):
            shown.extend(os.read(screen, 65536))
        return text in shown

    tail = await Tool.start(url, "stream", "tail", "orders", "--after", "0", stderr=terminal)
    try:
        loading = await Tool.start(url, "stream", "load", stderr=terminal)
        loading.process.stdin.write(line_for(1))
        await eventually(lambda: has_shown(b"1 event stored"))
        await soon(loading.process.communicate(line_for(2)))
        await eventually(lambda: has_shown(b"\r\x1b[K2 events stored\r\n"))
        await eventually(lambda: has_shown(b"2 events printed, at sequence 2"))
        exporting = await Tool.start(url, "stream", "export", "orders", stderr=terminal)
        await soon(exporting.process.communicate())
        await eventually(lambda: has_shown(b"2 events exported, at sequence 2 of 2\r\n"))
    finally:
        tail.process.kill()
        await tail.process.communicate()
        os.close(screen)
        os.close(terminal)


async def test_export_and_tail_name_a_corrupt_event_and_give_the_rest(router, start_router):
    session = await router.join()
    for value in (1, "to be damaged", 3, "to be damaged"):
        await session.announce("shop.order.a", value)
    router.stop()
    await router.exited()
    for file in filter(Path.is_file, (router.data_dir / "streams").rglob("*")):
        file.write_bytes(file.read_bytes().replace(b"to be damaged", b"to be dameged"))
    url = start_router(ORDERS, data_dir=router.data_dir).urls["ws"]

    exported = await export(url)
    assert "sequence 4 is missing: corrupt" in exported.remarks
    tail = await run_tool(url, "stream", "tail", "orders", "--after", "0", "--count", "2")
    for ending in (exported, tail):
        assert (ending.status, numbers_in(ending.lines)) == (EVENTS_LOST, [1, 3])
        assert ending.remarks.count("sequence 2 is missing: corrupt") == 1
