"""Follows a guide as its reader would. CONTRIBUTING.md says how a guide's blocks are written."""

import os
import re
import shlex
import shutil
import time
from dataclasses import dataclass

from harness.manual import BLOCK, ROOT
from harness.nats import NATS_SERVER, free_port
from harness.router import BINARY
from harness.terminal import Terminal, tidy
from harness.waiting import PATIENCE

KEYS = {"^C": "\x03", "^Z": "\x1a"}
FILE_LANGUAGES = {"toml", "python", "nginx"}
# The only commands that are not run. The tests have this program and these packages already.
SETUP = re.compile(
    r"\./run --version"
    r'|sudo ln -sf "\$PWD/build/spillway" /usr/local/bin/spillway'
    r"|sudo apt install (?P<packages>[\w .-]+)"
)
# A command with its continuation lines, or a key, and then what the terminal shows.
EXCHANGE = re.compile(
    r"(?:\$ (?P<command>(?:.*[\\|]\n)*.*)\n|(?P<key>\^[CZ])\n|\A)"
    r"(?P<output>(?:(?!\$ |\^[CZ]\n).*\n)*)"
)
ANY_LINES = r"(?:.*\n)*?"


@dataclass
class File:
    place: str
    name: str
    text: str
    appends: bool


@dataclass
class Exchange:
    """With neither `command` nor `key`, it is more output of the command that is running."""

    place: str
    terminal: int
    command: str | None
    key: str | None
    output: str
    mode: str = ""


def steps_of(page):
    """The steps of every block. A block that gives none is an error, unless it is SETUP."""
    text, steps, terminal, end = page.read_text(), [], 1, 0
    assert not re.search(r"```|~~~|^ {4}|^\t", BLOCK.sub("", text), re.MULTILINE), "a stray block"
    for block in BLOCK.finditer(text):
        prose, end = " ".join(text[end : block.start()].split()), block.end()
        line = text.count("\n", 0, block.start("text"))
        place = f"{page.name}:{line}"
        terminal = int([terminal, *re.findall(r"[Tt]erminal (\d)", prose)][-1])
        language, _, mode = block["language"].partition(" ")
        assert block["text"].strip(), f"{place} is empty"
        if block["excuse"]:
            assert all(map(SETUP.fullmatch, block["text"].splitlines())), f"{place} must be run"
        elif language == "console":
            steps += exchanges_of(block["text"], place, terminal, mode)
        else:
            named = re.search(r"(as|to the end of) `([\w.-]+)`:$", prose)
            assert language in FILE_LANGUAGES, f"{place} is neither a terminal nor a file"
            assert named, f"{place} is a file without a name"
            steps.append(File(place, named[2], block["text"], appends=named[1] != "as"))
    return steps


def exchanges_of(text, place, terminal, mode):
    parts = [part for part in EXCHANGE.finditer(text) if part[0]]
    assert "".join(part[0] for part in parts) == text, f"{place} has a line that is not understood"
    assert mode in ("", "running", "repeat"), f"{place} has an unknown mode"
    exchanges = [Exchange(place, terminal, **part.groupdict()) for part in parts]
    exchanges[-1].mode = mode
    return exchanges


def pattern_of(output):
    """Ids and durations may differ, and `...` is any text, or alone any lines."""

    def of_word(word):
        if re.fullmatch(r"\d+m?s", word):
            return r"\d+m?s"
        return re.sub(r"\d{10,}", r"\\d+", re.escape(word)).replace(r"\.\.\.", ".*")

    return "".join(
        ANY_LINES if line == "..." else " ".join(map(of_word, line.split())) + "\n"
        for line in tidy(output).splitlines()
    )


def write_launchers(directory):
    """Puts the programs on a PATH. setpriv ends each with its terminal, however the test ends."""
    folders = [*os.get_exec_path(), f"{ROOT}/.cache/nginx/usr/sbin", "/usr/sbin"]
    nginx = shutil.which("nginx", path=os.pathsep.join(folders))
    directory.mkdir()
    for name, program in {"spillway": BINARY, "nginx": nginx, "nats-server": NATS_SERVER}.items():
        assert program, f"there is no {name}: ./run test gets one"
        command = f'exec setpriv --pdeathsig KILL {shlex.quote(str(program))} "$@"'
        (directory / name).write_text(f"#!/bin/sh\n{command}\n")
        (directory / name).chmod(0o755)


class Reader:
    """Has an empty directory, numbered terminals in it, and a free port for each stated one."""

    def __init__(self, scratch):
        self._directory = scratch / "guide"
        self._directory.mkdir()
        write_launchers(scratch / "bin")
        self._ports, self._terminals = {}, {}
        self._environment = {
            "HOME": str(scratch),
            "LANG": "C.UTF-8",
            "PATH": f"{scratch}/bin:/usr/bin:/bin",
            "SPILLWAY_URL": self._with_free_ports("ws://127.0.0.1:8080"),
        }

    def close(self):
        for number, terminal in self._terminals.items():
            terminal.close()
            print(f"--- terminal {number}\n{terminal.transcript}")  # shown if the test has failed

    def follow(self, page):
        steps = steps_of(page)
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            try:
                if isinstance(step, File):
                    self._save(step)
                else:
                    self._perform(step, may_fail=getattr(following, "command", "") == "echo $?")
            except AssertionError as failure:
                failure.add_note(f"at {step}")
                raise

    def _with_free_ports(self, text):
        def replace(stated):
            while stated[2] not in self._ports:
                if (port := free_port()) not in self._ports.values():
                    self._ports[stated[2]] = port
            return f"{stated[1]}{self._ports[stated[2]]}"

        return re.sub(r"(127\.0\.0\.1:|localhost:|--port )(\d{4})\b", replace, text)

    def _save(self, step):
        with (self._directory / step.name).open("a" if step.appends else "w") as file:
            file.write(self._with_free_ports(step.text))

    def _perform(self, step, may_fail):
        if step.terminal not in self._terminals:
            self._terminals[step.terminal] = Terminal(self._directory, self._environment)
        terminal = self._terminals[step.terminal]
        pattern = pattern_of(self._with_free_ports(step.output))
        keys = self._with_free_ports(f"{step.command}\n") if step.command else ""
        if step.key:
            keys, pattern, may_fail = KEYS[step.key], ANY_LINES + pattern + ANY_LINES, True

        deadline = time.monotonic() + (PATIENCE if step.mode == "repeat" else 0)
        while True:
            terminal.type(keys)
            if step.mode == "running":
                terminal.await_output(pattern)
                return
            output, status = terminal.await_prompt()
            if re.fullmatch(pattern, output) and (status == 0 or may_fail):
                return
            assert time.monotonic() < deadline, f"it exited with {status}, and printed:\n{output}"
            time.sleep(0.1)
