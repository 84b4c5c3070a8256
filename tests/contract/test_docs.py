"""The manual names only what exists."""

import re

import pytest
from agent_board.actors.supervisor import CHILDREN
from support.rig import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
SOURCE_PATH = re.compile(r"`((?:actors|cli|domain|persistence|pi|protocol|tests|ui|workspace)/[\w./]*)`")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_file_and_link_leads_somewhere(page):
    text = page.read_text()
    assert [path for path in SOURCE_PATH.findall(text) if not (CHECKOUT / path).exists()] == []
    for name, anchor in re.findall(r"\]\((?!https:)([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_architecture_lists_the_supervisors_children_in_order():
    table = (CHECKOUT / "docs/architecture.md").read_text().partition("| Child |")[2].partition("\n\n")[0]
    assert re.findall(r"^\| ([a-z ]+) \|", table, re.M) == list(CHILDREN)


def test_the_examples_of_the_architecture_are_real_code():
    page = (CHECKOUT / "docs/architecture.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.S)
    files = [CHECKOUT / path for path in SOURCE_PATH.findall(page) if path.endswith(".py")]
    real = {line.strip() for file in files for line in file.read_text().splitlines()}
    assert examples
    assert {line.strip() for example in examples for line in example.splitlines()} - real == set()
