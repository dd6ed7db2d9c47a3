"""The README, the changelog and the pages under docs/."""

import re

from tests.docs.references import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def sections(page):
    """The text below each heading, by its anchor as GitHub makes it."""
    prose = BLOCK.sub("", page.read_text("utf-8"))
    _, *parts = re.split(r"^#+ (.*)$", prose, flags=re.MULTILINE)
    anchors = (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in parts[::2])
    return dict(zip(anchors, parts[1::2], strict=True))
