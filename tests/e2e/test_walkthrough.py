"""The commands of the guide's first three pages, taken from the pages themselves, do what they say."""

import re

from agent_board.demo.model import call
from support.guide import follow_the_pages, page

PAGES = [page(name) for name in ("first-tasks", "overnight", "review-and-land")]
DOCUMENTED = {
    "cart.py": 'def total(prices):\n    """Adds up the prices."""\n    return sum(prices)\n',
    "stock.py": 'def in_stock(count):\n    """Says whether any is left."""\n    return count > 0\n',
    "tax.py": 'def with_tax(amount):\n    """Adds tax."""\n    return amount * 1.2\n',
}
CORRECTED = DOCUMENTED["tax.py"].replace("Adds tax", "Adds 20% tax")


def test_the_walkthrough_leads_from_a_first_task_to_a_landed_batch(rig, model):
    model.on("Write a short README.md", call("write", path="README.md", content="# Shop\n"), "Written.")
    for name, text in DOCUMENTED.items():
        model.on(f"each function in {name}", call("write", path=name, content=text), "Documented.")
    model.on("Say what the rate is", call("write", path="tax.py", content=CORRECTED), "It is 20%.")

    printed = follow_the_pages(rig, PAGES)

    assert "+# Shop" in printed["agent-board diff readme"]
    ready = printed["agent-board list is:ready"].splitlines()[1:]
    assert sorted(line.split()[2] for line in ready) == list(DOCUMENTED)
    assert any('>     """Adds tax."""\nSay what' in request.user_texts[-1] for request in model.requests)
    unseen = printed["agent-board diff tax.py --unseen"]
    assert re.findall(r"^[-+] +(.*)", unseen, re.M) == ['"""Adds tax."""', '"""Adds 20% tax."""']
    merges = "".join(text for command, text in printed.items() if command.startswith("agent-board merge"))
    assert merges.count("It passed") == 4
    assert re.search(r"^docs +\$0\.04 +8 ", printed["agent-board usage --by tag"], re.M)

    rig.project /= "shop"
    landed = DOCUMENTED | {"tax.py": CORRECTED, "README.md": "# Shop\n"}
    assert {name: (rig.project / name).read_text() for name in landed} == landed
    assert rig.git("status", "--porcelain", "--untracked-files=no") == ""
    # The first commit, the first task, and one move for the whole batch.
    assert len(rig.git("reflog", "main").splitlines()) == 3
    assert rig.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert rig.rows("--all") == []
