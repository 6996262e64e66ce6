"""The manual names every URI and key that the code has, and its links lead somewhere."""

import re

import pytest

from harness import spillway
from harness.manual import BLOCK, PAGES, ROOT


def test_the_reference_lists_exactly_the_uris_of_the_code():
    in_code = {
        uri
        for folder in ("src", "include")
        for path in (ROOT / folder).rglob("*.[ch]pp")
        for uri in re.findall(r'"(spillway(?:\.\w+){2,})"', path.read_text())
    }
    reference = (ROOT / "docs/reference.md").read_text()
    listed = re.findall(r"^\| \[`(spillway[.\w]+)`\]\(\S+\) \|", reference, re.MULTILINE)
    assert "spillway.session.on_gap" in in_code
    assert sorted(listed) == sorted(in_code)


def keys_of_the_router(file, headers="", table=""):
    """The router answers a wrong key with the right ones, and says which of those are tables."""

    def complaint_at(line):
        file.write_text(headers + line)
        return spillway("check", "--config", file).stdout

    complaint = complaint_at("qqqqqqqqqqqqqqqqqqqqqqqq = 0")
    listing = re.search(r"unknown key .*: expected one of (.*)", complaint)
    assert listing, f"[{table}] must refuse an unknown key before it misses another: {complaint}"
    for key in set(listing[1].split(", ")):
        name = f"{table}.{key}".lstrip(".")
        if header := re.search(r"table, (\[\S+\])", complaint_at(f"{key} = 0")):
            yield from keys_of_the_router(file, f"{headers}{header[1]}\n", name)
        else:
            yield table, key


def keys_of_the_manual():
    """Those in a row under a table's heading, or in a row that begins with the table."""
    table = None
    for line in (ROOT / "docs/configuration.md").read_text().splitlines():
        if line.startswith("#"):
            named = re.search(r"`\[+([\w.]+)\]+`", line)
            table = named[1] if named else "" if "Top level" in line else None
        elif line.startswith("| "):
            first, second = line.split("|")[1:3]
            tables = re.findall(r"`\[+([\w.]+)\]+`", first)
            for key in re.findall(r"`(\w+)`", second if tables else first):
                yield from ((name, key) for name in tables or [table] if name is not None)


def test_the_configuration_page_lists_exactly_the_keys_of_the_router(scratch):
    in_code = set(keys_of_the_router(scratch / "probe.toml"))
    assert {("", "threads"), ("realm.role.permission", "allow")} <= in_code
    assert sorted(set(keys_of_the_manual()) ^ in_code) == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_links_only_to_what_exists(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = [page.relative_to(ROOT) for page in ROOT.glob("docs/**/*.md")]
    assert not [page for page in pages if f"({page}" not in readme]
