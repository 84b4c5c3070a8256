"""`move`, over real sshd: all that a session has goes along, under the same id."""

import json
from pathlib import Path

from agent_board.demo.model import call
from chaos_machines import storm
from support.git_tools import ENCRYPTED, POINTER, stored, use_git_crypt, use_lfs
from support.rig import bash, eventually
from support.team import Team
from support.work import isolated, isolated_job

_STATE = (
    "git status --short --branch; git stash list; git branch --list side; git log -1 --format=%s; cat -A *.*"
)


def test_a_session_goes_there_and_back_with_all_that_it_has(rig, repo, model, machines):
    rig.commit({".gitignore": "*.log\n"})
    box, other = machines.add("box", "--file", "listed.log"), machines.add("other")
    mess = (
        "echo a > a.txt; git add a.txt; git commit -qm Mine; git branch side; echo s > a.txt; git stash -q; "
        "echo staged > b.txt; git add b.txt; echo unstaged >> b.txt; git rm -q src/lib.txt; "
        r"printf 'x\r\n\0' > 'n ëw.bin'; ln -s a.txt link.txt; echo listed > listed.log; echo SECRET > private.log"
    )
    session, tree = isolated(rig, bash(mess))
    rig.cli("comment", "add", session, "b.txt:1", "Not so")
    before = rig.cli("exec", session, "--", "sh", "-c", _STATE).stdout
    history, diff = rig.cli("history", session).stdout, rig.cli("diff", session).stdout

    moved = rig.cli("move", session, "--to", "box")
    assert "private.log" in moved.stderr
    assert not Path(tree).exists()
    assert "could go" not in rig.cli("doctor", status=None).stdout
    assert rig.git("branch", "--format=%(refname:short)") == "main"
    assert box.inside(f"cd {rig.show(session)['cwd']}; {_STATE}") == before.replace("SECRET$\n", "").strip()
    assert (rig.cli("history", session).stdout, rig.cli("diff", session).stdout) == (history, diff)
    assert rig.cli("diff", session, "--run", "1").stdout == diff

    rig.cli("move", session, "--to", "other")
    assert (box.rows(), [row["id"] for row in other.rows()]) == ([], [session])
    assert not other.path(rig.show(session)["cwd"]).joinpath("listed.log").exists()
    rig.cli("comment", "send", session)
    rig.cli("wait", session)
    assert "Not so" in model.requests[-1].user_texts[-1]

    rig.cli("move", session, "--to", "here")
    assert rig.cli("exec", session, "--", "sh", "-c", _STATE).stdout == before
    assert len(rig.said(session)) == 2
    assert rig.said(rig.cli("fork", session, "--at", "1").stdout.strip(), "assistant")[-1] == "Done"
    (day,) = json.loads(rig.cli("usage", "--json").stdout)
    assert day["turns"] == len(model.requests) == rig.show(session)["usage"]["turns"]


def test_a_running_session_moves_between_steps_with_its_children_and_unsent_replies(
    rig, repo, model, machines
):
    machines.add()
    gate = rig.gate()
    (repo / "draft.txt").write_text("mine\n")
    model.on("Child", "Helped")
    turns = (
        call("board_delegate", tasks=[{"task": "Child"}]),
        bash(f"echo 1 > one; {gate.command}"),
        bash("hostname > two"),
    )
    model.on("Parent", *turns, "Done")
    session = rig.run("Parent", "--delegate")
    gate.reached()
    rig.cli("reply", session, "Later", "--follow-up")
    moving = rig.start("move", session, "--to", "box")
    rig.until(session, machine="box")
    gate.open()
    assert moving.wait() == 0, moving.stdout.read()
    moving.stdout.close()

    rig.until(session, last_text="Heard: Later", state="idle")
    assert [row["machine"] for row in rig.rows()] == ["box", "box"]
    assert [text for text in model.requests[-1].user_texts if "[agent-board]" not in text] == [
        "Parent",
        "Later",
    ]
    diff = rig.cli("diff", session).stdout
    assert all(line in diff for line in ("+1", "+box", "+mine"))
    assert (len(gate.pids()), (repo / "draft.txt").read_text()) == (1, "mine\n")
    eventually(
        lambda: not rig.processes(lambda each: each.exe().endswith("/node")), "its Pi here to have ended"
    )


def test_submodules_and_large_files_go_along_and_encrypted_files_stay_so(rig, repo, machines):
    use_lfs(rig)
    use_git_crypt(rig)
    library = rig.home / "library"
    rig.git("init", "-b", "main", library)
    rig.commit({"lib.txt": "one\n"}, cwd=library)
    rig.git("-c", "protocol.file.allow=always", "submodule", "add", library, "vendor")
    rig.git("commit", "-m", "Add the library")
    box = machines.add()
    edits = "echo new > large/b.bin; echo SECRET'-'KEY > secret/a.key; cd vendor; echo two >> lib.txt"
    session, _ = isolated_job(rig, f"{edits}; git commit -qam Two; echo three >> lib.txt")
    rig.cli("move", session, "--to", "box")
    there = f"cd {rig.show(session)['cwd']}"
    assert "SECRET-KEY" not in box.text_of_home()
    assert box.inside(f"{there}; cat large/*.bin; echo newer > large/c.bin") == "old\nnew"
    plain = box.inside(f"{there}; echo plain > secret/b.key; git add secret 2>&1; rm secret/b.key")
    assert "it can't be encrypted" in plain
    box.inside(f"{there}/vendor; git -c user.name=A -c user.email=a@b commit -qam Three")
    rig.cli("merge", session)
    rig.git("-c", "protocol.file.allow=always", "submodule", "update")
    assert (repo / "vendor/lib.txt").read_text() == "one\ntwo\nthree\n"
    assert [(repo / name).read_text() for name in ("large/c.bin", "secret/a.key")] == [
        "newer\n",
        "SECRET-KEY\n",
    ]
    assert stored(rig, "large/c.bin").startswith(POINTER)
    assert stored(rig, "secret/a.key").startswith(ENCRYPTED)


def test_pushed_work_runs_on_its_machine_and_comes_home_to_be_followed(rig, repo, model, machines):
    team = Team(rig.home, repo, rig.env)
    rig.git("config", "agent-board.deliver", "pr")
    machines.add()
    team.push({"theirs.txt": "new\n"})
    model.on("First", bash("cp theirs.txt mine.txt"), "Done")
    row = rig.finish("First", "--on", "box")
    rig.cli("push", row["id"])
    model.on("Second", bash("hostname >> mine.txt"), "Done again")
    rig.cli("reply", row["id"], "Second")
    rig.until(row["id"], last_text="Done again", state="idle", machine=None)
    rig.cli("push", row["id"])
    assert team.text(row["worktree"]["branch"], "mine.txt") == "new\nbox"
    team.merge(row["worktree"]["branch"])
    assert "landed" in rig.cli("sync", row["id"]).stdout


def test_no_reply_or_line_is_lost_or_doubled_whatever_fails(rig, repo, machines):
    assert storm(rig, machines, faults=5, seed=1)["faults"] == 5
