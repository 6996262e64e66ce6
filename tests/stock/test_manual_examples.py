"""The manual's examples work. tests/packaging builds those in C++ and CMake."""

import ast
import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from harness import soon, spillway
from harness.certificates import Authority
from harness.manual import ROOT, examples
from harness.router import BINARY

TESTED = {"toml", "sh", "python", "json", "cpp", "cmake"}
NOT_CODE = {"", "text", "mermaid"}

DEFAULT_ADDRESS = "127.0.0.1:8080"
# These touch only the test's router and directory.
CLIENTS = {"spillway", "curl", "echo", "grep", "head", "jq", "openssl", "printf", "seq", "sqlite3"}
CLIENTS |= {"mv", "rm", "sync"}
# These build, serve until they are stopped, or change the machine.
CHORES = {"./run", ".ci/run", "apt", "cmake", "nats-server", "sudo", "systemctl", "journalctl"}
STREAM = '[[realm]]\n[[realm.stream]]\nname = "orders"\ntopic = "shop.order."\nmatch = "prefix"'


def each(*languages):
    return pytest.mark.parametrize("example", examples(*languages), ids=str)


def test_every_example_is_in_a_language_that_is_tested():
    assert {example.language for example in examples()} >= TESTED - {"json"}
    known = TESTED | NOT_CODE
    assert not [str(e) for e in examples() if e.language not in known and not e.excuse]


def test_every_json_example_is_json():
    for example in examples("json"):
        assert example.excuse or json.loads(example.text) is not None


def completed(text, directory, monkeypatch):
    """A configuration with what it takes for granted: a realm, roles, secrets and PEM files."""
    authority = Authority(directory)
    identity = authority.issue("router")
    files = {"certificate": identity.certificate, "key": identity.key}
    text = re.sub(
        r'\b(\w+) = "[^"]+\.(?:pem|crt|key)"',
        lambda setting: f'{setting[1]} = "{files.get(setting[1], authority.file)}"',
        text,
    )
    for variable in re.findall(r'_env = "(\w+)"', text):
        monkeypatch.setenv(variable, "a secret of the 32 bytes that HS256 needs")
    if "[[realm]]" in text or ("[realm." not in text and "0.0.0.0" not in text):
        return text
    roles = set(re.findall(r'role = "(\w+)"', text)) - set(re.findall(r'name = "(\w+)"', text))
    tables = "".join(f'[[realm.role]]\nname = "{role}"\n' for role in roles - {"trusted"})
    realm = '[[realm]]\nuser = [{ authid = "someone", role = "trusted", ticket = "a secret" }]\n'
    if "[[realm.user]]" in text:
        realm = "[[realm]]\n"
    first = re.search(r"^\[+realm\.|\Z", text, re.MULTILINE).start()
    return text[:first] + realm + text[first:] + tables


def assert_accepted(text, scratch, monkeypatch):
    (scratch / "example.toml").write_text(completed(text, scratch, monkeypatch))
    result = spillway("check", "--config", scratch / "example.toml")
    assert result.returncode == 0, result.stdout


@each("toml")
def test_the_router_accepts_a_toml_example(example, scratch, monkeypatch):
    assert tomllib.loads(example.text)
    if not example.excuse:
        assert_accepted(example.text, scratch, monkeypatch)


@pytest.mark.parametrize(
    "path", [*ROOT.glob("examples/**/*.toml"), *ROOT.glob("packaging/*.toml")], ids=str
)
def test_the_router_accepts_a_shipped_file_with_its_suggestions(path, scratch, monkeypatch):
    text = path.read_text()
    assert_accepted(text, scratch, monkeypatch)
    assert_accepted(re.sub(r"(?m)^#(?=\S)", "", text), scratch, monkeypatch)


def commands_of(script):
    """The words of each simple command, without its leading assignments."""
    commands = []
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars="|&;")
        words.whitespace_split = True
        commands.append([])
        for word in words:
            if word and not word.strip("|&;"):
                commands.append([])
            elif commands[-1] or not re.match(r"\w+=", word):
                commands[-1].append(word)
    return [command for command in commands if command]


def subcommand_of(command):
    return command[1] if len(command) > 1 and not command[1].startswith("-") else "serve"


def is_chore(command):
    if command[0] == "spillway":
        return subcommand_of(command) == "serve" or "--config" in command
    return command[0] in CHORES or command[0].startswith(("scripts/", "examples/"))


def assert_names_exist(command):
    for word in command:
        assert not word.startswith(("examples/", "scripts/")) or (ROOT / word).exists()
    subcommand = subcommand_of(command)
    if command[0] == "./run" and f"\n  {subcommand}) " in (ROOT / "run").read_text():
        return
    if command[0] in ("./run", "spillway"):
        usage = spillway("--help").stdout + spillway(subcommand, "--help").stdout
        assert f"\n  {subcommand} " in usage
        assert {word for word in command if word.startswith("--")} <= set(re.split(r"[ ,]", usage))


async def run_beside(router, example, *interpreter):
    address = router.urls["ws"].removeprefix("ws://").rstrip("/")
    others = set(re.findall(r"\w://([^/\s\"']*)", example.text)) - {DEFAULT_ADDRESS}
    assert not others, "only the default address can be run: see CONTRIBUTING.md"
    environment = {
        "PATH": f"{BINARY.parent}:{os.environ['PATH']}",
        "SPILLWAY_URL": f"ws://{address}",
    }
    process = await asyncio.create_subprocess_exec(
        *interpreter,
        example.text.replace(DEFAULT_ADDRESS, address).replace("/backup/", "./"),
        cwd=router.data_dir.parent,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    try:
        output, _ = await soon(process.communicate())
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0
    example.assert_printed(output.decode())


@each("sh")
async def test_a_shell_example_runs(example, start_router, scratch):
    subprocess.run(["bash", "-n", "-c", example.text], check=True)
    commands = commands_of(example.text)
    for command in commands:
        assert_names_exist(command)
    if example.excuse or any(map(is_chore, commands)):
        return
    assert {command[0] for command in commands} <= CLIENTS, "see CONTRIBUTING.md"
    router = start_router(STREAM, data_dir=scratch / "spillway-data")
    await run_beside(router, example, "bash", "-euo", "pipefail", "-c")


@each("python")
async def test_a_python_example_runs(example, start_router):
    code = compile(example.text, str(example), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if example.excuse:
        return
    router = start_router(STREAM)
    if re.search(r"^(import|from) ", example.text, re.MULTILINE):
        await run_beside(router, example, sys.executable, "-c")
    else:
        await soon(eval(code, {"session": await router.join()}))
