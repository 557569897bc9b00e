"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest
from commands import ROOT, dmfp

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE_COMMANDS = ("your-own.md", "command-line.md")
"""The commands on the other pages are long measurements."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, here):
    for code in blocks(page, "python"):
        script = Path("mbie.py" if "class Mbie" in code else "example.py")
        script.write_text(code)
        runpy.run_path(script)
    for block in blocks(page, "sh") if page.name in RUNNABLE_COMMANDS else ():
        for line in block.splitlines():
            assert dmfp(line.removeprefix("dmfp ")) == 0, line
    for target, anchor in re.findall(
        r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()
    ):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
