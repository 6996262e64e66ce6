"""Starting, checking and stopping the program, and what it leaves on disk."""

import signal
import socket

import pytest

from harness import Wamp, eventually, spillway

SMALL_BUDGET = '[overflow]\nmemory = "256KiB"'


def serve_and_fail(data_dir, url="ws://127.0.0.1:0"):
    result = spillway("serve", "--data-dir", data_dir, "--listen", url)
    assert result.returncode != 0
    return result.stdout


async def test_spill_files_left_by_a_crash_are_removed_at_the_next_start(start_router):
    crashed = start_router(SMALL_BUDGET)
    await (await crashed.bare("unix", "msgpack")).subscribe("news")
    await crashed.flood("news", 1000)
    await eventually(crashed.spill_files)
    await crashed.crash()
    assert crashed.spill_files()

    router = start_router(data_dir=crashed.data_dir)
    assert router.spill_files() == []
    await router.assert_serving()


async def test_a_second_router_refuses_the_data_directory_and_harms_nothing(start_router):
    router = start_router(SMALL_BUDGET)
    assert str(router.data_dir) in serve_and_fail(router.data_dir)

    slow = await router.bare("unix", "msgpack")
    await slow.subscribe("news")
    await router.flood("news", 1000)
    await eventually(router.spill_files)
    assert str(router.data_dir) in serve_and_fail(router.data_dir)
    assert [(await slow.expect(Wamp.EVENT))[4][0] for _ in range(1000)] == list(range(1000))


async def test_a_stale_unix_socket_is_replaced_and_removed_at_exit(start_router, scratch):
    path = scratch / "stale"
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(path))
    router = start_router(listen=[f"unix://{path}"])
    await router.assert_serving(await router.join("unix"))

    router.stop()
    await router.exited()
    assert not path.exists()


async def test_an_address_in_use_is_never_taken_over(router, scratch, transport):
    url = router.urls[transport]
    assert url.partition("://")[2] in serve_and_fail(scratch / "other", url)
    await router.assert_serving(await router.join(transport))


def test_a_file_that_is_not_a_socket_is_never_replaced(scratch):
    path = scratch / "notes"
    path.write_text("precious")
    assert str(path) in serve_and_fail(scratch / "data", f"unix://{path}")
    assert path.read_text() == "precious"


def test_check_accepts_a_good_file_and_creates_nothing(scratch):
    config = scratch / "good.toml"
    config.write_text(f"""
        data_dir = "{scratch}/data"
        threads = 0
        [overflow]
        memory = "256MiB"
        disk = "8GiB"
        [[listener]]
        url = "unix://{scratch}/socket"
        [[realm]]
        name = "realm1"
        [realm.slow_client]
        policy = "conflate"
        max_events = 10000
        max_bytes = "64MiB"
        max_age = "30s"
        client_may_choose = true
    """)
    assert spillway("check", "--config", config).returncode == 0
    assert list(scratch.iterdir()) == [config]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("threads = 1\nthraeds = 2", 2, "thraeds"),
        ('\n\nthreads = "many"', 3, "number"),
        ('[overflow]\nmemory = "256"', 2, "MiB"),
        ('[limits]\nhello_timeout = "soon"', 2, "duration"),
        ('[[listener]]\nurl = "http://127.0.0.1:1"', 2, "ws"),
        ('[[realm]]\nname = "a"\n[realm.slow_client]\npolicy = "drop"', 4, "drop_oldest"),
        ("threads = 1\n[overflow", 2, "table"),
    ],
)
def test_check_gives_the_file_the_line_and_what_was_expected(scratch, text, line, cause):
    config = scratch / "bad.toml"
    config.write_text(text)
    result = spillway("check", "--config", config)
    assert result.returncode != 0
    assert f"{config}:{line}:" in result.stdout
    assert cause in result.stdout


def test_check_names_a_missing_file(scratch):
    result = spillway("check", "--config", scratch / "missing.toml")
    assert result.returncode != 0
    assert "missing.toml" in result.stdout


def test_check_refuses_an_unguarded_realm_beyond_loopback_unless_it_is_open(scratch):
    config = scratch / "public.toml"
    text = '[[listener]]\nurl = "ws://0.0.0.0:0"\n[[realm]]\nname = "a"\n'
    config.write_text(text)
    result = spillway("check", "--config", config)
    assert result.returncode != 0
    assert "open = true" in result.stdout
    config.write_text(text + "open = true")
    assert spillway("check", "--config", config).returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
async def test_shutdown_drains_a_backlog_from_memory_and_disk(start_router, stop):
    router = start_router('shutdown_timeout = "60s"\n' + SMALL_BUDGET)
    slow = await router.join("unix", "msgpack")
    inbox = await slow.watch("news")
    slow.stall()
    await router.flood("news", 1000)

    router.stop(stop)
    await router.logged("(?i)shutting down")
    slow.resume()

    assert await inbox.values(1000) == list(range(1000))
    assert (await slow.ended()).reason == "wamp.close.system_shutdown"
    assert await router.exited() == 0
    assert router.spill_files() == []


async def test_shutdown_is_bounded_and_logs_what_it_could_not_deliver(start_router):
    router = start_router('shutdown_timeout = "100ms"')
    slow = await router.bare("unix", "msgpack")
    await slow.subscribe("news")
    await router.flood("news", 1000)

    router.stop()
    assert await router.exited() == 0

    undelivered = int((await router.logged(r"(\d+) events"))[1])
    received = sum(message[0] == Wamp.EVENT for message in (await slow.ending()).messages)
    # A frame that the socket took only part of counts as sent.
    assert 1000 - received - undelivered in (0, 1)
