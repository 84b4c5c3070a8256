"""The life of a task on the oldest git that is supported, and on the newest with all that it has added."""

import pytest
from support.git_tools import newest_git
from support.rig import TOOLS, bash

HOOKS = ("pre-commit", "commit-msg", "post-checkout", "post-merge", "pre-push")


@pytest.mark.parametrize("is_newest", [False, True], ids=["oldest", "newest"])
def test_a_task_goes_from_its_start_to_its_purge(rig, model, is_newest):
    folder = newest_git() if is_newest else TOOLS / "oldest-git/bin"
    if not (folder / "git").exists():
        pytest.skip("scripts/test could not fetch git 2.38")
    rig.env["PATH"] = f"{folder}:{rig.env['PATH']}"
    formats = ["--ref-format=reftable", "--object-format=sha256"] * is_newest
    rig.git("init", "-b", "main", *formats)
    rig.git("init", "--bare", *formats, origin := rig.home / "origin.git")
    rig.commit({"app.txt": "app\n"})
    rig.git("remote", "add", "origin", origin)
    rig.git("push", "origin", "main")
    rig.git("config", "agent-board.check", "test -s app.txt")
    if is_newest:
        rig.git("config", "core.fsmonitor", "true")
        commands = {name: f"echo {name} >> ~/hooks; :" for name in HOOKS}
        commands["commit-msg"] = rig.script("sign-off", 'echo commit-msg >> ~/hooks; echo Signed >> "$1"')
        commands["reference-transaction"] = "cat >> ~/moves; :"
        for name, command in commands.items():
            rig.git("config", f"hook.my-{name}.event", name)
            rig.git("config", f"hook.my-{name}.command", command)

    model.on(
        "task", bash("echo one > one; git add .; git commit -m One; echo two > two; echo x > x"), "Done."
    )
    session = rig.finish("task", "--worktree")["id"]
    assert "+two" in rig.cli("diff", session, "--run", 1).stdout
    fork = rig.cli("fork", session, "--at", 1).stdout.strip()
    for arguments in (("x",), ("--undo",), ("x",)):
        rig.cli("discard", session, *arguments)
    rig.cli("push", session)
    rig.commit({"mine": "mine\n"})
    for verb in ("merge", "unmerge", "merge"):
        rig.cli(verb, session, *["--squash"] * (verb == "merge"))
        assert rig.git("log", "-1", "--format=%B").endswith("Signed") is is_newest
    assert rig.git("ls-files").split() == ["app.txt", "mine", "one", "two"]
    rig.cli("rm", "--purge", "--force", fork)
    rig.cli("rm", "--purge", session)
    assert (rig.git("status", "--short"), rig.git("branch", "--format=%(refname:short)")) == ("", "main")
    rig.git("fsck", "--strict")
    if is_newest:
        assert set((rig.home / "hooks").read_text().split()) == set(HOOKS)
        assert "refs/agent-board" not in (rig.home / "moves").read_text()
