"""The guides work as they are written."""

import contextlib
import re

import pytest

from harness.full_run import only_in_full_run
from harness.guide import SETUP, Reader, steps_of
from harness.manual import GUIDES, ROOT

# A guide that goes on from another is followed after it, in the same directory.
GOES_ON_WITH = {"tokens.md": "reconnects.md"}

pytestmark = only_in_full_run


@pytest.fixture
def reader(scratch):
    with contextlib.closing(Reader(scratch)) as opened:
        yield opened


@pytest.mark.parametrize(
    "page",
    [page for page in GUIDES if page.name not in GOES_ON_WITH.values()],
    ids=lambda page: page.stem,
)
def test_a_guide_can_be_followed(page, reader):
    assert steps_of(page)
    reader.follow(page)
    if page.name in GOES_ON_WITH:
        reader.follow(page.with_name(GOES_ON_WITH[page.name]))


def test_the_guides_that_go_on_from_each_other_exist():
    assert {*GOES_ON_WITH, *GOES_ON_WITH.values()} <= {page.name for page in GUIDES}


def test_the_guides_install_only_packages_that_the_tests_have():
    named = {
        package
        for page in GUIDES
        for command in SETUP.finditer(page.read_text())
        for package in (command["packages"] or "").split()
    }
    assert "python3-jwt" in named
    assert named <= set(re.findall(r"[\w.-]+", (ROOT / "scripts/packages.sh").read_text()))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```console\n$ echo one\ntwo\n```\n", "printed:\none"),
        ("```console\n$ seq 2\n1\n```\n", "printed:\n1\n2"),
        ("```console\n$ false | cat\n```\n", "exited with 1"),
        ("```console running\n$ echo failed\nready\n```\n", "the command ended"),
        ("```console later\n$ true\n```\n", "unknown mode"),
        ("```sh\ntrue\n```\n", "neither a terminal nor a file"),
        ("Like this:\n\n```toml\nthreads = 1\n```\n", "without a name"),
        ("<!-- not run: slow -->\n```sh\nspillway top\n```\n", "must be run"),
        ("Run it:\n\n    spillway top\n", "stray block"),
        ("```console\n$ true\n", "stray block"),
    ],
)
def test_a_guide_that_is_wrong_or_has_a_block_that_would_not_run_fails(
    text, complaint, reader, scratch
):
    (scratch / "wrong.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(scratch / "wrong.md")
