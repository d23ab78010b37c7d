"""The docs are true: their examples run, their links lead somewhere, their tables are current."""

import dataclasses
import re
import subprocess
import sys

import pytest

from scripts import tool_reference
from tests.support import PROJECT, git, plant
from toolroll import Limits

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]


def name_of(page):
    return str(page.relative_to(PROJECT))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the anchor, if any, of each link within the project."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=name_of)
def test_every_python_example_runs(root, page):
    """A page's examples run in order, as one program, in a small repository."""
    if page.name == "integrations.md" and sys.version_info < (3, 11):
        pytest.skip("several frameworks need Python 3.11")
    plant(
        root, {"README.md": "# Demo\n", "src/app.py": "def main():\n    print('hello')  # TODO\n"}
    )
    git(root, "init")
    program = [sys.executable, "-c", "\n".join(examples(page))]
    done = subprocess.run(program, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        (path.name, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_every_page_is_linked_from_another():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    assert [name_of(page) for page in PAGES[1:] if page not in linked] == []


def test_the_tool_reference_is_current():
    assert (PROJECT / "docs/tools.md").read_text() == tool_reference.page(), "run `make docs`"


def test_every_limit_is_in_the_table():
    table = (PROJECT / "docs/limits.md").read_text()
    assert [
        field.name for field in dataclasses.fields(Limits) if f"`{field.name}`" not in table
    ] == []
