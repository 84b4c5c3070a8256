"""A whole round of review in a real terminal, and the same through the verbs."""

import json

import pytest
from support.rig import bash, eventually
from support.thorough import if_thorough

SHOP = (
    "def total(basket):\n    return sum(set(basket))\n"
    + "".join(f"# note {number}\n" for number in range(3, 30))
    + "LIMIT = 20\n"
)


@pytest.mark.parametrize("size", [(80, 24), if_thorough((200, 50))], ids=["80x24", "200x50"])
def test_a_round_of_reading_commenting_sending_reading_again_and_landing(rig, repo, model, terminal, size):
    rig.commit({"shop.py": SHOP})
    gate = rig.gate()
    edits = (
        "sed -i 's/set(basket)/basket/; s/= 20/= 99/' shop.py; echo pinned > uv.lock; echo 'a = 1' > util.py"
    )
    model.on("Fix the total", bash(edits), "Repeats now count.")
    model.on(
        "I reviewed", gate.turn, bash("sed -i 's/sum(basket)/sum(basket, 0.0)/' shop.py"), "It is a float."
    )
    model.on("Greet", bash("echo hello > greeting.txt"), "It greets.")
    other = rig.run("Greet people", "--worktree")
    session = rig.finish("Fix the total", "--worktree", "--check", "true")["id"]
    rig.settled(other)
    editor = rig.script("editor", f'echo "$@" > {rig.home}/opened')
    board = terminal(size=size, env={"EDITOR": editor})
    board.see("Ready for review 2")

    board.press("V")
    board.see("Task  Fix the total", "Says  Repeats now count.", "check ✓", "0 of 3 files read")
    screen = board.see("1 more to review", "uv.lock · new file · generated")
    assert "pinned" not in screen
    (removed,) = (line for line in screen.splitlines() if "2 -     return sum(set(basket))" in line)
    assert ("2 +     return sum(basket)" in removed) == (size[0] == 200)

    board.type("/limit\rx")
    board.see("Discarded a hunk of shop.py")
    board.gone("LIMIT")
    board.type("/sum(basket)\ro")
    eventually(lambda: (rig.home / "opened").exists())
    board.see("Task  Fix the total")
    assert (rig.home / "opened").read_text() == f"+2 {rig.show(session)['cwd']}/shop.py\n"
    board.type("cMake it a float\r")
    board.see("┃ Make it a float", "1 comment to send")
    board.type("  ")
    board.see("2 of 3 files read")
    board.press("S")
    board.see("Sent 1 comment", "Task  Greet people", "+ hello")

    gate.open()
    rig.until(session, state="idle", last_text="It is a float.")
    assert rig.said(session)[-1].endswith("\n\nshop.py:2\n>     return sum(basket)\nMake it a float")
    board.see("1 more to review")
    board.press("s")
    screen = board.see(
        "New since you last looked", "sum(basket, 0.0)", "sent, and changed since", "┃ Make it"
    )
    assert "util.py" not in screen
    board.press("a")
    board.see("All changes", "1 of 3 files read", "✓ util.py")

    board.press("M", "y")
    board.see("Done 1", "Ready for review 1")
    assert (repo / "shop.py").read_text() == SHOP.replace("set(basket)", "basket, 0.0")


def test_comments_and_discards_by_verb(rig, repo, model):
    model.on("task", bash("echo added >> app.txt; echo new > new.txt"), "Done")
    model.on("I reviewed", bash("echo again >> new.txt"), "Done again")
    session = rig.finish("task", "--worktree")["id"]
    assert rig.cli("comment", "add", session, "new.txt:1", "Say", "\x1b]0;x\x07more").stdout == "1\n"
    rig.cli("comment", "add", session, "app.txt:1-2", "Not this")
    assert "names no line" in rig.refused("comment", "add", session, "new.txt", "Where?")
    rig.cli("comment", "rm", session, 2)
    assert rig.cli("comment", "list", session).stdout == "1  new.txt:1\n   > new\n   Say more\n"
    assert json.loads(rig.cli("comment", "send", session, "--json").stdout) == {"sent": 1}
    rig.until(session, state="idle", last_text="Done again")
    unseen = rig.cli("diff", session, "--unseen").stdout
    assert unseen.endswith("@@ -1 +1,2 @@\n new\n+again\n") and "app.txt" not in unseen

    assert json.loads(rig.cli("discard", session, "new.txt", "--json").stdout)["paths"] == ["new.txt"]
    assert "new.txt" not in rig.cli("diff", session).stdout
    rig.cli("discard", session, "--undo")
    assert "+again" in rig.cli("diff", session).stdout
    assert [row["id"] for row in rig.rows("is:ready")] == [session]
