"""The program behind `./run demo`."""

import os
import re
import signal
import subprocess
import urllib.request

import pytest

from harness import spillway
from harness.router import BINARY

DEMO = BINARY.parent / "examples/demo/demo"


def start_demo(scratch, *arguments):
    environment = os.environ | {"TMPDIR": str(scratch)}
    return subprocess.Popen(
        [DEMO, *arguments], cwd=scratch, env=environment, stdout=subprocess.PIPE, text=True
    )


def test_the_demo_tells_four_scenes_and_leaves_nothing(scratch):
    demo = start_demo(scratch)
    story = demo.communicate(timeout=300)[0]
    assert demo.returncode == 0
    assert "had 50000 in order. Dropped: 0." in story
    assert 'with the cause "transport"' in story
    assert float(re.search(r"([\d.]+) MiB have spilled", story)[1]) > 10
    assert "has 30000 in order. Dropped: 0. On disk: 0.0 MiB." in story
    first, second = re.search(r"(\w+) goes away.* comes from (\w+)", story).groups()
    assert {first, second} == {"london", "tokyo"}
    earlier, later = map(int, re.findall(r"epoch (\d+)", story))
    assert earlier < later
    assert "gives it up, and still has 1000." in story
    assert "has 2000 in order. Repeated: 0. Gaps: 0." in story
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGPIPE])
def test_the_demo_serves_its_address_and_cleans_up_when_cut_short(scratch, number):
    with start_demo(scratch, "--loop") as demo:
        try:
            opening = "".join(demo.stdout.readline() for _ in range(3))
            url = re.search(r"ws://\S+", opening)[0]
            console = re.search(r"http://\S+/console", opening)[0]
            assert spillway("top", "--count", "1", "--url", url).returncode == 0
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(console, timeout=30) as page:
                assert page.headers.get_content_type() == "text/html"
            assert any("A stall" in line for line in demo.stdout)
            if number == signal.SIGPIPE:
                demo.stdout.close()
            else:
                demo.send_signal(number)
            assert demo.wait(timeout=120) == 128 + number
        finally:
            demo.kill()
    assert list(scratch.iterdir()) == []
