"""Uses the build in $SPILLWAY_BUILD as others would, outside the checkout and as the manual says.

Nothing here changes the system: scripts/check_deb.sh installs the package for real.
"""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.manual import ROOT, examples

BUILD = Path(os.environ.get("SPILLWAY_BUILD", ROOT / "build")).resolve()
CPP = [example for example in examples("cpp") if not example.excuse]
PROGRAMS = list({example.text: example for example in CPP if "int main(" in example.text}.values())


def run(*command, **options):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def recipe_with(word):
    (recipe,) = (example for example in examples("cmake") if word in example.text)
    return recipe.text


def build_and_run(project, recipe, *settings):
    """Builds the manual's programs, the first by that recipe, and returns what CMake said."""
    project.mkdir(exist_ok=True)
    (project / "main.cpp").write_text(PROGRAMS[0].text)
    for number, program in enumerate(PROGRAMS[1:], start=1):
        (project / f"main{number}.cpp").write_text(program.text)
        recipe += f"add_executable(my_program{number} main{number}.cpp)\n"
        recipe += f"target_link_libraries(my_program{number} PRIVATE spillway::spillway)\n"
    start = "cmake_minimum_required(VERSION 3.25)\nproject(mine CXX)\n"
    (project / "CMakeLists.txt").write_text(start + recipe)
    said = run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", *settings)
    run("cmake", "--build", project / "build", "--parallel", "2")
    for number, program in enumerate(PROGRAMS):
        program.assert_printed(run(project / f"build/my_program{number or ''}", cwd=project))
    return said


def fragments_as_one_file():
    text = '#include "surroundings.hpp"\n'
    for number, example in enumerate(CPP):
        if "int main(" not in example.text:
            text += "".join(re.findall(r"#include .*\n", example.text))
            text += f'void fragment{number}() {{\n#line {example.line + 1} "{example.page}"\n'
            text += re.sub(r"#include .*", "", example.text) + "}\n"
    return text


def test_every_cmake_example_is_one_that_is_built_here():
    recipes = {example.text for example in examples("cmake") if not example.excuse}
    assert recipes == {recipe_with("find_package"), recipe_with("FetchContent")}


def test_the_manuals_cpp_builds_against_an_installed_package_that_was_moved(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert not [file for file in prefix.rglob("*.cmake") if str(ROOT) in file.read_text()]
    assert run(prefix / "bin/spillway", "--version").startswith("spillway ")

    project = tmp_path / "project"
    project.mkdir()
    shutil.copy(Path(__file__).with_name("surroundings.hpp"), project)
    (project / "fragments.cpp").write_text(fragments_as_one_file())
    recipe = recipe_with("find_package") + "add_library(fragments OBJECT fragments.cpp)\n"
    recipe += "target_link_libraries(fragments PRIVATE spillway::spillway)\n"
    build_and_run(project, recipe, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_the_examples_of_an_earlier_release_compile_unchanged(tmp_path):
    """The build compiles those in examples/. Before you change one, copy it into d3f6dc8/ here."""
    listing = Path(__file__).with_name("d3f6dc8.sha256")
    kept = list(listing.with_suffix("").glob("*"))
    copies = [*(ROOT / "examples").rglob("*.[ch]pp"), *kept]
    by_digest = {hashlib.sha256(path.read_bytes()).hexdigest(): path for path in copies}
    for digest, name in map(str.split, listing.read_text().splitlines()):
        assert digest in by_digest, f"{name} has changed, and {listing.stem}/ has no copy of it"
        shutil.copy(by_digest[digest], tmp_path / Path(name).name)
    if kept:
        run("c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/include", *tmp_path.glob("*.cpp"))


def test_a_program_builds_through_fetch_content_without_nats_or_test_packages(tmp_path):
    # A repository of the tree as it is now, committed or not.
    origin = tmp_path / "origin"
    unwanted = shutil.ignore_patterns(".*", "build", "node_modules", "spillway-data")
    shutil.copytree(ROOT, origin, ignore=unwanted)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    unconfigured = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *step, env=unconfigured)

    project = tmp_path / "project"
    said = build_and_run(
        project,
        recipe_with("FetchContent"),
        f"-DSPILLWAY_REPOSITORY=file://{origin}",
        "-DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON",
    )
    assert "re2" in said
    assert "libnats" not in said
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (project / "build/CMakeCache.txt").read_text()


@pytest.mark.skipif(not shutil.which("dpkg"), reason="this is no Debian system")
def test_the_debian_package_installs_serves_and_keeps_an_edited_configuration(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("spillway_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libc6 (>=", "libssl3", "libsqlite3", "libre2"))
    assert "-dev" not in depends

    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    force = "--force-not-root,depends,script-chrootless,bad-path"
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/dpkg.log", force]
    run(*dpkg, "--install", package)
    assert (root / "etc/systemd/system/multi-user.target.wants/spillway.service").is_symlink()
    unit = (root / "lib/systemd/system/spillway.service").read_text()
    start = re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1].split()

    url = f"unix://{tmp_path}/socket"
    command = [f"{root}{word}" if word.startswith("/") else word for word in start]
    command += ["--data-dir", tmp_path / "data", "--listen", url]
    with subprocess.Popen(command, cwd="/", stderr=subprocess.PIPE, text=True) as router:
        try:
            assert any(line.endswith("ready\n") for line in router.stderr)
            assert '"args":[1]' in run(command[0], "call", "wamp.session.count", "--url", url)
        finally:
            router.terminate()
    assert router.returncode == 0

    configuration = root / "etc/spillway/spillway.toml"
    configuration.write_text("threads = 1\n")
    run(*dpkg, "--install", package)
    run(*dpkg, "--remove", "spillway")
    assert configuration.read_text() == "threads = 1\n"
    run(*dpkg, "--purge", "spillway")
    assert not configuration.exists()
