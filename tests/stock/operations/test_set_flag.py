"""`--set`, for `serve` and `check`. tests/config has its forms and its errors."""

import signal

from harness import eventually, spillway
from harness.http import fetch


def test_check_applies_it_with_or_without_a_file(scratch):
    (scratch / "router.toml").write_text('[[realm]]\nname = "old"')
    for file in (["--config", scratch / "router.toml"], []):
        result = spillway(
            "check", *file, "--set", "realm.name=1", "--set=listener.url=tcp://127.0.0.1:9"
        )
        assert result.returncode == 0
        assert result.stdout.splitlines()[1:] == ["  listener tcp://127.0.0.1:9", "  realm 1"]


def test_a_mistake_is_a_usage_error_that_names_the_flag():
    for command in ("check", "serve"):
        result = spillway(command, "--set", "realm.user.tiket=hunter2")
        assert result.returncode == 2
        assert result.stdout.startswith("spillway: --set realm.user.tiket: unknown key")
        assert "hunter2" not in result.stdout


async def test_it_outlasts_a_reload(start_router):
    listener = '[[listener]]\nurl = "ws://127.0.0.1:0"\n'
    router = start_router(listener, listen=[], flags=["--set", "listener.metrics=false"])
    assert (await fetch(router, "/metrics")).status == 404
    file = router.data_dir.parent / "config.toml"
    file.write_text(file.read_text() + "metrics = true\nconsole = false\n")
    router.process.send_signal(signal.SIGHUP)
    await eventually(lambda: fetch(router, "/console"), lambda response: response.status == 404)
    assert (await fetch(router, "/metrics")).status == 404
