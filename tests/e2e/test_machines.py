"""Other machines, over real sshd: adding one, running there, what crosses, and what goes on without the hub."""

import json
from pathlib import Path

import pytest
from agent_board.demo.model import call
from support.guide import follow_the_pages, page
from support.images import images_in, png
from support.plans import plan_text
from support.rig import ASK, COMMAND, bash, eventually
from support.work import hook


def spent(rig):
    return sum(each["cost"] for each in json.loads(rig.cli("usage", "--json").stdout))


def test_a_machine_without_the_board_is_sent_it_and_says_what_else_it_lacks(rig, repo, machines):
    rig.script("agent-board", f'exec "{COMMAND}" "$@"')
    box = machines.start(has_board=False, has_bubblewrap=False)
    (box.disk / "bin/pi").unlink()
    box.script("agent-board", "echo An earlier release; exit 2")
    rig.configure("# Mine\nmax_running = 3\n")
    added = rig.cli("machine", "add", "box", "--ssh", "box")
    assert "Pi was not found" in added.stderr
    assert "can't be fenced or confined" in added.stderr
    assert list(box.disk.glob(".local/share/agent-board/*/verbs/agent-board"))
    assert ((box.disk / "agent-board-for-hubs/board.db").exists(), box.store.exists()) == (True, False)
    assert rig.configured().startswith("# Mine\nmax_running = 3\n")
    assert machines.listed()["connected"]
    assert "can't be confined on box" in rig.refused("run", "--on", "box", "--sandbox", "task")
    assert rig.rows() == []

    job = rig.finish("hostname; agent-board --version", "--shell", "--on", "box")
    assert rig.cli("logs", job["id"]).stdout.startswith("box\nagent-board ")
    failed = rig.finish("Needs Pi", "--on", "box")
    assert (failed["state"], failed["machine"], failed["unsent"]) == ("failed", None, ["Needs Pi"])
    assert "It could not go to box. Pi was not found" in failed["error"]
    rig.cli("move", failed["id"], "--to", "here")
    rig.cli("resume", failed["id"])
    rig.until(failed["id"], last_text="Heard: Needs Pi")

    assert "the same store as box" in rig.refused("machine", "add", "twin", "--command", "ssh box")
    assert "the same store as this machine" in rig.refused("machine", "add", "me", "--command", "sh")
    assert "nonesuch can't be run" in rig.refused("machine", "add", "other", "--command", "nonesuch")
    assert "Make it a host" in rig.refused("machine", "add", "other", "--ssh=-oProxyCommand=touch x")
    assert "No machine is called “other”. Choose from box;" in rig.refused("run", "--on", "other", "task")
    assert "needs a worktree" in rig.refused("run", "--on", "box", "--no-worktree", "task")
    rig.cli("machine", "rm", "box")
    assert rig.configured().strip() == "# Mine\nmax_running = 3"
    assert [row["id"] for row in rig.rows()] == [failed["id"]]


def test_only_what_a_worktree_would_get_and_what_is_listed_crosses(rig, repo, model, machines):
    rig.commit({".gitignore": ".env*\n.pi/\n", ".worktreeinclude": ".env*\n"})
    for name, text in {
        repo / ".env": "UNLISTED-FILE",
        repo / ".env.test": "listed file",
        repo / "notes.txt": "UNCOMMITTED-FILE",
        repo / "AGENTS.md": "Project rule",
        repo / ".pi/agent-board-setup": "echo set up > .env.set-up",
        repo / ".pi/skills/local/SKILL.md": "---\nname: local\ndescription: A project skill\n---\n",
        rig.agent / "skills/own/.env": "UNLISTED-FILE",
        rig.agent / "AGENTS.md": "Own rule",
        rig.agent / "skills/own/SKILL.md": "---\nname: own\ndescription: A skill of my own\n---\n",
        rig.agent / "agents/scout.md": "---\nname: scout\ndescription: Scouts ahead\n---\nScout rule",
        rig.agent / "auth.json": '{"other": {"type": "api_key", "key": "PI-LOGIN"}}',
    }.items():
        name.parent.mkdir(parents=True, exist_ok=True)
        name.write_text(text)
    rig.trust({repo: True})
    rig.git("config", "http.extraHeader", "Authorization: GIT-LOGIN")
    rig.git("remote", "add", "origin", "https://URL-LOGIN@example.invalid/project")
    hook(rig, "pre-commit", "echo the hook ran")
    rig.env |= {"LISTED": "listed variable", "OTHER_TOKEN": "UNLISTED-VARIABLE"}
    box = machines.add("box", "--env", "LISTED", "--file", ".env.test")
    look = 'cat .env*; echo "$LISTED $OTHER_TOKEN $HOME"; git commit --allow-empty -m Look; git log -1 --format=%an'
    model.on("Look", bash(look), "Looked")
    row = rig.finish("Look", "--on", "box", "--delegate")
    assert (row["state"], row["fenced"]) == ("idle", True)

    system, *_, result = (json.dumps(each["content"]) for each in model.requests[-1].body["messages"])
    for text in ("Project rule", "Own rule", "A project skill", "A skill of my own", "Scouts ahead"):
        assert text in system
    for text in ("set up", "listed file", "listed variable  /home/box", "the hook ran", "Test"):
        assert text in result
    there = box.text_of_home() + box.inside("cat /run/user/*/*.env")
    for secret in (
        "UNLISTED-FILE",
        "UNCOMMITTED-FILE",
        "UNLISTED-VARIABLE",
        "PI-LOGIN",
        "GIT-LOGIN",
        "URL-LOGIN",
    ):
        assert secret not in there

    inside = rig.finish(f"{COMMAND} reply {row['id']} Escape", "--shell", "--worktree", "--fence")
    assert "can't act on another machine" in rig.cli("logs", inside["id"]).stdout


def test_the_verbs_work_on_a_remote_row_and_its_work_lands_at_home(rig, repo, model, machines):
    rig.configure(f'notify = "cat >> {rig.home}/notified"\n')
    box = machines.add()
    rig.git("config", "agent-board.check", "! grep -q '<<<' app.txt")
    model.on(
        "Edit",
        ASK,
        bash("sed -i 's/^line 1$/theirs/' app.txt; hostname > made.txt; echo x > extra"),
        "Edited",
    )
    row = rig.finish("Edit", "--on", "box", "--name", "edit")
    session = row["id"]
    assert (row["state"], row["machine"], row["project"]) == ("needs_input", "box", str(repo))
    assert not Path(row["cwd"]).exists()
    rig.cli("answer", "edit", "2")
    rig.cli("wait", "edit")
    assert rig.show(session)["check"]["status"] == "passed"
    assert "+box" in rig.cli("diff", session).stdout
    assert "blue" in rig.cli("logs", session).stdout
    assert session in rig.cli("search", "Edited").stdout
    rig.cli("discard", session, "extra")
    step = rig.finish("cat made.txt", "--shell", "--after", "edit")
    assert (step["machine"], rig.cli("logs", step["id"]).stdout) == ("box", "box\n")
    eventually(lambda: '"machine": "box"' in (rig.home / "notified").read_text(), "the notification")

    rig.commit({"app.txt": (repo / "app.txt").read_text().replace("line 1\n", "ours\n")})
    rig.until(session, conflicts=["app.txt"])
    resolve = "git status --short; hostname; git checkout --theirs app.txt; echo both >> app.txt; git commit -qam Both"
    model.on("conflict", bash(resolve), "Resolved")
    rig.cli("merge", "--resolve", session)
    rig.until(session, last_text="Resolved", state="idle", machine="box")
    assert "UU app.txt\\nbox" in json.dumps(model.requests[-1].body["messages"][-1])
    rig.cli("merge", session)
    assert (repo / "made.txt").read_text() == "box\n"
    assert (repo / "app.txt").read_text().endswith("both\n")
    assert not (repo / "extra").exists()
    assert (box.rows(), rig.git("branch", "--format=%(refname:short)")) == ([], "main")
    assert round(spent(rig), 6) == round(0.0045 * len(model.requests), 6)

    model.on("Again", bash("cat made.txt"), "Read")
    rig.cli("reply", session, "Again")
    rig.until(session, last_text="Read", state="idle", machine="box")
    rig.cli("rm", "--purge", session, step["id"])
    assert rig.rows("--all") == []
    eventually(lambda: not list(rig.store.glob("elsewhere/*")), "the copies to go")


@pytest.mark.thorough
def test_a_plan_goes_on_with_the_laptop_closed_and_lands_when_it_is_back(rig, repo, model, machines):
    box = machines.add()
    rig.git("config", "agent-board.check", "test -e first")
    model.on("Do first", bash("until [ -e ~/go ]; do sleep 0.05; done; echo 1 > first"), "Did first")
    model.on("Do second", bash("cp first second"), "Did second")
    text = plan_text({"first": [], "second": ["first"]}, accept="test -e second")
    plan = rig.cli("plan", "start", "--on", "box", "-", input=text).stdout.strip()
    rig.cli("supervisor", "stop")
    box.link("cut")
    box.inside(f"touch go; agent-board wait {plan}")
    assert "Merge it on the board that sent it here" in box.inside(f"agent-board merge {plan} 2>&1 || true")
    assert rig.show(plan)["stale"]["since"]

    machines.mend(box)
    assert rig.show(plan)["plan"]["status"] == "finished"
    rig.cli("merge", plan)
    assert (repo / "second").read_text() == "1\n"
    assert [task["did"] for task in json.loads(rig.cli("plan", "show", plan, "--json").stdout)["tasks"]] == [
        "Did first",
        "Did second",
    ]


def test_a_machine_that_is_away_keeps_its_rows_and_gets_each_reply_once(rig, repo, model, machines):
    box = machines.add()
    model.on("First", call("write", path="work.txt", content="kept\n"), "Wrote it")
    session = rig.finish("First", "--on", "box")["id"]
    eventually(lambda: list(rig.store.glob("elsewhere/*/conversation")), "the copy")
    box.power_off()
    eventually(lambda: rig.show(session)["stale"], "the row to say so")

    (shot := rig.home / "shot.png").write_bytes(png())
    assert "delivered when box can be reached" in rig.cli("reply", session, "Second", "--image", shot).stdout
    waiting = rig.run("Meanwhile", "--on", "box", "--image", shot)
    assert "box was left out" in rig.cli("clean", "--dry-run").stderr
    rig.kill_supervisor()
    row = rig.show(session)
    assert (row["state"], row["waiting"]["kind"], row["unsent"]) == ("queued", "machine", ["Second"])
    assert rig.show(waiting)["waiting"] == {"kind": "machine", "on": "box", "until": None}
    assert "box is away" in rig.refused("stop", session)
    assert "box is away" in rig.refused("move", session, "--to", "here")
    assert "has not landed" in rig.refused("machine", "rm", "box")
    assert "Wrote it" in rig.cli("logs", session).stdout
    assert session in rig.cli("search", "Wrote").stdout
    rescued = rig.show(rig.cli("fork", session).stdout.strip())
    assert Path(rescued["cwd"], "work.txt").read_text() == "kept\n"
    assert (rescued["machine"], rig.said(rescued["id"])) == (None, ["First"])

    box.power_on()
    machines.mend(box)
    rig.cli("wait", session, waiting)
    assert [each.user_texts for each in model.requests if "Second" in each.user_texts] == [
        ["First", "Second"]
    ]
    assert [images_in(each) for each in model.requests[-2:]] == [[png()]] * 2
    assert (rig.show(waiting)["machine"], rig.show(session)["stale"]) == ("box", None)
    assert "box" in {each["machine"] for each in json.loads(rig.cli("clean", "--json").stdout)["places"]}

    rig.cli("machine", "stop", "box")
    assert machines.listed()["reason"] == "it was stopped"
    assert "+kept" in rig.cli("diff", session).stdout


def test_the_daily_budget_holds_for_all_machines_together(rig, repo, model, machines):
    rig.configure("daily_budget = 0.02\n")
    box = machines.add()
    assert machines.listed()["lease"] == 0
    model.on("Long", bash("until [ -e ~/go ]; do sleep 0.05; done"), bash("true"), "Done")
    first = rig.run("Long", "--on", "box")
    follower = rig.run("Next", "--after", first)
    eventually(
        lambda: round(machines.listed()["lease"], 5) == round((0.02 - 0.0045) / 2, 5), "half of what is left"
    )

    machines.cut(box)
    box.inside(f"touch go; agent-board wait {first}")
    eventually(
        lambda: any((row["waiting"] or {}).get("kind") == "budget" for row in box.rows()), "its share to end"
    )
    model.on("Here", bash("true"), "Done")
    rig.finish("Here", "--worktree")
    held = rig.until(rig.run("Also here", "--worktree"), state="queued")
    assert held["summary"] == "Waiting for box, which may spend the rest of the daily_budget"

    machines.mend(box)
    assert round(spent(rig), 6) == 0.0225
    rig.configure(rig.configured().replace("0.02", "1"))
    rig.cli("wait", follower, held["id"])
    eventually(lambda: machines.listed()["lease"] == 0, "the idle machine to hold none")


def test_the_guides_page_works(rig, repo, model, machines):
    machines.start()
    model.on("Port the importer", bash("echo ported > importer.txt"), "Ported")
    model.on("Profile the build", bash("echo fast > build.txt"), "Profiled")
    printed = follow_the_pages(rig, [page("use-other-machines")])
    assert "connected" in printed["agent-board machine list"]
    assert [(repo / name).read_text() for name in ("importer.txt", "build.txt")] == ["ported\n", "fast\n"]
