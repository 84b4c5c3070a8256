"""What a row, and a parent, are told of a session's changes."""

from agent_board.demo.model import call
from agent_board.protocol.changes import Diff
from support.scripted_pi import Tool, writes


async def test_a_renamed_file_counts_as_in_the_diff_and_overlaps_under_both_names(tree, repo):
    tree.commit({"old.txt": "".join(f"line {n}\n" for n in range(500))})
    tree.git("config", "diff.renames", "false")
    tree.pi.on("rename", Tool(lambda folder: (folder / "old.txt").rename(folder / "new\tname.txt")))
    row = await tree.finish("rename", worktree=True)
    file = {"path": "new\tname.txt", "added": 0, "removed": 0}
    assert row["changes"] == {"files": 1, "added": 0, "removed": 0, "paths": [file]}
    assert "similarity index 100%\nrename from old.txt" in await tree.ask(Diff(row["id"]))
    for name in ("old.txt", "new\tname.txt"):
        tree.pi.on("edit", writes({name: "other\n"}))
        assert row["id"] in (await tree.finish("edit", worktree=True))["overlaps"]


async def test_a_parent_is_told_that_a_hook_refused_its_childs_commit(tree, repo):
    hook = repo / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\necho 'lint: tabs are banned' >&2; exit 1\n")
    hook.chmod(0o755)
    tree.pi.on("lead", call("board_delegate", task="help", tools=["write"]))
    tree.pi.on("help", writes({"new.txt": "work\n"}))
    parent = await tree.finish("lead", delegate=True)
    (child,) = [row for row in tree.rows() if row["name"] == "help"]
    (told,) = tree.said(parent["id"], "toolResult")
    complaint = "Its work could not be committed: lint: tabs are banned."
    assert f"{complaint} The branch {child['worktree']['branch']} lacks it" in told
    assert complaint in child["notes"]

    hook.unlink()
    await tree.send(child["id"], "again")
    assert complaint not in (await tree.until(child["id"], state="idle", last_text="Heard: again"))["notes"]
    assert tree.git("show", f"{child['worktree']['branch']}:new.txt") == "work"
