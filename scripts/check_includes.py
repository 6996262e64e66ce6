"""Checks that each C++ file includes only what its folder may. Takes paths from the root."""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of src/ that each one builds on. It may include those, and all that they may.
BUILDS_ON: dict[str, set[str]] = {
    "base": set(),
    "wamp": {"base"},
    "policy": {"wamp"},
    "realm": {"policy"},
    "auth": {"realm"},
    "listen": {"realm"},
    "resume": {"realm"},
    "store": {"policy"},
    "meta": {"listen"},
    "streams": {"meta", "store"},
    "transports": {"policy"},
    "client": {"transports"},
    "cluster": {"listen", "resume", "store", "transports"},
    "bridge": {"realm", "transports"},
    "webhooks": {"meta", "transports"},
    "config": {"auth", "streams", "webhooks", "cluster"},
    "console": set(),
    "router": {"bridge", "client", "config", "console"},
    "cli": {"router"},
}


def layers_of(folder: str) -> set[str]:
    return {folder}.union(*map(layers_of, BUILDS_ON[folder]))


INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
# The standard library, the public API, and the library behind spillway::Value.
PUBLIC = re.compile(r"\w+|spillway/[\w/]+\.hpp|nlohmann/json(_fwd)?\.hpp")
# An example is a program, and may also use the system's C headers.
SYSTEM = re.compile(r"(sys/)?\w+\.h")


def objection(path: Path, header: str) -> str | None:
    """Why the file at `path` may not include `header`, if it may not."""
    top, folder = path.parts[0], path.parts[1]
    if top in ("src", "include", "examples") and ".." in header.split("/"):
        return "name a header from src/ or include/, without '..'"
    if top == "include" and not PUBLIC.fullmatch(header):
        return "a public header includes only public and standard headers"
    if top == "examples" and not (PUBLIC.fullmatch(header) or SYSTEM.fullmatch(header)):
        return None if (path.parent / header).is_file() else "an example uses only the public API"
    if top == "src":
        if folder not in BUILDS_ON:
            return f"src/{folder} has no row in scripts/check_includes.py"
        used = posixpath.normpath(header).split("/")[0]
        if used in BUILDS_ON and used not in layers_of(folder):
            return f"{folder}/ may not include {used}/"
    return None


def faults(path: Path) -> Iterator[str]:
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if (found := INCLUDE.match(line)) and (reason := objection(path, found[1])):
            yield f"{path}:{number}: {found[1]}: {reason}"


def main() -> int:
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
