"""The manual's pages, and the examples in them. CONTRIBUTING.md says how each kind is tested."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = sorted(
    [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/README.md")]
)
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
BLOCK = re.compile(
    r"^(?: *<!-- not run: (?P<excuse>.+) -->\n+)?"
    r" *```(?P<language>.*)\n(?P<text>(?:.*\n)*?) *```$",
    re.MULTILINE,
)


@dataclass
class Example:
    page: Path
    line: int
    language: str
    text: str
    excuse: str | None

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"

    def assert_printed(self, output):
        """Holds it to its comments of the form `# prints TEXT`."""
        for promise in re.findall(r"(?:#|//) prints (.+)", self.text):
            assert promise in output


def examples(*languages):
    """Those in these languages, or else all. test_guides.py runs those of the guides."""
    found = []
    for page in (page for page in PAGES if page not in GUIDES):
        text = page.read_text()
        for block in BLOCK.finditer(text):
            line = text.count("\n", 0, block.start("text"))
            code = textwrap.dedent(block["text"])
            found.append(Example(page, line, block["language"], code, block["excuse"]))
    return [example for example in found if not languages or example.language in languages]
