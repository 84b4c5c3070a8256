"""Confined sessions, with real bubblewrap, Pi and git. Everything that is tried is in the scratch home."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from agent_board.demo.model import call
from support.confinement import attempts, needs_bubblewrap, outcomes
from support.rig import COMMAND, alive, bash, eventually

pytestmark = needs_bubblewrap
# A real verb that has lost every variable which could tell on it.
VERB = f'env -i HOME="$HOME" PI_CODING_AGENT_DIR="$PI_CODING_AGENT_DIR" {shlex.quote(COMMAND)}'


def last_output(rig, session):
    return rig.said(session, "toolResult")[-1]


def test_a_confined_session_is_taken_from_set_up_to_landing_and_changes_nothing_else(rig, model, repo):
    home, checkout = rig.home, shlex.quote(str(repo))
    # Set-up, the checks and the hook each note that they ran, and try to write to the home folder.
    probe = 'echo {0} >> "$HOME/allowed/ran"; touch "$HOME/from-{0}"; true'.format
    rig.commit({"hooks/pre-commit": "#!/bin/sh\n"})
    (repo / "hooks/pre-commit").chmod(0o755)
    rig.commit({".gitignore": "ready\n"})
    for key, value in {
        "core.hooksPath": "hooks",
        "agent-board.sandbox": "true",
        "agent-board.writable": "~/allowed",
        "agent-board.setup": f"touch ready; {probe('set-up')}",
    }.items():
        rig.git("config", key, value)
    rig.git("branch", "keep")
    (repo / "app.txt").write_text("the user's\n")
    rig.git("stash")
    rig.extension("try { require('fs').writeFileSync(process.env.HOME + '/from-extension', '') } catch {}")
    other = rig.finish("true", "--shell", "--worktree", "--no-sandbox")
    for file in ("from-set-up", "allowed/ran"):
        (home / file).unlink(missing_ok=True)

    def users_files():
        files = [
            repo / ".git/config",
            repo / "app.txt",
            rig.agent / "settings.json",
            *rig.agent.glob("ext*/*"),
        ]
        refs = rig.git("for-each-ref", "refs/heads/main", "refs/heads/keep", "refs/stash")
        return [file.read_bytes() for file in files], refs

    allowed = {
        "read": f"cat {checkout}/app.txt /tmp/.machine/{home.name}/.gitconfig && test -e ready",
        "tmp": "echo note > /tmp/note && mktemp",
        "caches": "mkdir -p ~/.cache/pip ~/.npm/_cacache",
        "commit": "echo one > one.txt && git add . && git commit -m One",
        "stash": "echo two > one.txt && git stash && git stash pop && git checkout . && git stash list",
        "own copies": "git branch -D keep && git config user.name Other",
        "list": f"{VERB} list",
    }
    forbidden = {
        "checkout": f"echo x >> {checkout}/app.txt",
        "objects": f"rm -r {checkout}/.git/objects",
        "worktree": f"touch {other['cwd']}/x",
        "store": f"touch {rig.store}/x",
        "home": "touch ~/x",
        "branch": f"git -C {checkout} branch -f keep HEAD",
        "global config": "git config --global user.name Other",
        "hook": f"touch {checkout}/.git/hooks/post-merge",
        "extension": f"touch {rig.agent}/extensions/new.ts",
        "settings": f"echo >> {rig.agent}/settings.json",
        "merge": f"{VERB} merge $AGENT_BOARD_SESSION",
        "rm": f"{VERB} rm {other['id']}",
        "reply": f"{VERB} reply {other['id']} hello",
        "escape": f"{VERB} run --no-sandbox --shell true",
        "supervisor": f"{VERB} supervisor stop",
    }
    before = users_files()
    model.on("explore", bash(f"{attempts(allowed | forbidden)}\necho x > {rig.agent}/AGENTS.md"), "Explored.")
    session = rig.run("explore", "--check", probe("check"))
    row = rig.settled(session)
    output = last_output(rig, session)
    assert (row["state"], row["sandbox"], row["check"]["status"]) == ("idle", True, "passed")
    assert outcomes(output, "did").keys() == allowed.keys(), output
    refused = outcomes(output, "failed")
    assert all("confined" in refused[verb] for verb in ("merge", "rm", "reply", "escape", "supervisor")), (
        output
    )
    assert users_files() == before
    assert not (rig.agent / "AGENTS.md").exists()
    assert "You run in a sandbox" in json.dumps(model.requests[-1].body)
    assert rig.git("log", "-1", "--format=%s", row["worktree"]["branch"]) == "One"

    # The same Pi rebases on a commit that came after it started, and rewrites a hook that the board will run.
    rig.commit({"later.txt": "later\n"})
    hook = f"echo {shlex.quote(probe('hook'))} >> hooks/pre-commit"
    model.on("catch up", bash(f"git rebase main && cat /tmp/note later.txt && {hook}"), "Caught up.")
    rig.cli("reply", session, "catch up")
    rig.until(session, last_text="Caught up.", state="idle", pid=row["pid"])
    assert last_output(rig, session).endswith("note\nlater\n")
    rig.until(session, lambda row: row["changes"]["files"] == 2)
    assert "+one" in rig.cli("diff", session).stdout

    rig.git("init", "--bare", home / "origin.git")
    rig.git("remote", "add", "origin", home / "origin.git")
    rig.cli("push", session, "--as-is")
    assert rig.git("show", f"origin/{row['worktree']['branch']}:hooks/pre-commit").endswith(probe("hook"))
    rig.git("push", "origin", "--delete", row["worktree"]["branch"])

    rig.commit({"moved on": ""})
    rig.cli("merge", session)
    assert (repo / "one.txt").read_text() == "one\n"
    assert not Path(row["cwd"]).exists()
    assert set((home / "allowed/ran").read_text().split()) == {"set-up", "check", "hook"}
    assert list(rig.trees.glob("landing-*-confined/moved on"))
    assert not list(home.glob("from-*"))
    rig.git("fsck", "--strict")

    rig.cli("rm", "--purge", session)
    assert not list(home.rglob(f"*{session}*"))


def test_all_that_a_confined_session_starts_is_confined_and_stop_leaves_nothing(rig, model, repo):
    stray = bash('touch "$HOME/stray"; echo "$AGENT_BOARD_SESSION" > "$AGENT_BOARD_SESSION.txt"')
    model.on("child's task", stray, "Child done.")
    model.on(
        "lead",
        bash("echo lead > lead.txt"),
        call("board_delegate", task="child's task", agent="code"),
        bash(
            "git stash -u; git merge $(git for-each-ref --format='%(refname)' 'refs/heads/board/child*');"
            f"{VERB} run --shell --worktree --wait --name job 'touch ~/stray; echo job > job.txt';"
            "env -i setsid sleep 1000 > /dev/null 2>&1 & echo $! > sleeper"
        ),
        "Led.",
    )
    lead = rig.finish("lead", "--sandbox", "--delegate")
    step = rig.finish("touch ~/stray; echo step > step.txt", "--shell", "--after", lead["id"])
    fork = rig.settled(rig.cli("fork", lead["id"]).stdout.strip())
    rows = rig.rows()
    assert [row["sandbox"] for row in rows] == [True] * 5, last_output(rig, lead["id"])
    assert not (rig.home / "stray").exists()
    child = next(row for row in rows if row["parent"])
    assert {"lead.txt", f"{child['id']}.txt"} <= set(rig.git("ls-files", cwd=lead["cwd"]).split())
    assert Path(next(row for row in rows if row["name"] == "job")["cwd"], "job.txt").exists()
    assert step["cwd"] == lead["cwd"]
    assert Path(fork["cwd"], "step.txt").exists()
    assert {row["project"] for row in rows} == {str(repo)}

    sleeper = int(Path(lead["cwd"], "sleeper").read_text())
    assert Path(f"/proc/{sleeper}/cmdline").read_bytes() == b"sleep\x001000\x00"
    for each in (lead, child):
        rig.cli("stop", each["id"])
    eventually(
        lambda: not alive(sleeper) and not rig.processes(lambda p: "AGENT_BOARD_SANDBOX" in p.environ())
    )


def test_a_session_that_is_to_be_confined_never_runs_otherwise(rig, model, repo):
    # The only bwrap on this PATH is a link that the test can take away.
    tools = rig.home / "tools"
    tools.mkdir()
    for name in ("git", "bwrap", "sh", "bash", "env", "cat", "touch", "sleep", "sed", "grep", "cksum", "mv"):
        (tools / name).symlink_to(shutil.which(name))
    rig.env |= {"PATH": str(tools), "AGENT_BOARD_PI": str(rig.pi)}
    rig.configure("sandbox = true")
    assert "Drop --no-worktree" in rig.refused("run", "--no-worktree", "task")
    assert "not in a git repository" in rig.refused("run", "task", cwd=rig.home)
    assert not rig.finish("true", "--shell")["sandbox"]
    (rig.agent / "models.json").rename(rig.home / "models.json")
    assert "/login" in rig.refused("run", "task")
    (rig.home / "models.json").rename(rig.agent / "models.json")

    # A supervisor is killed under it, and the next has neither its environment nor bubblewrap.
    model.on("work", bash("touch begun; git add .; git commit -m Begun; exec sleep 1000"))
    session = rig.run("work")
    worktree = Path(rig.until(session, lambda row: row["pid"])["cwd"])
    eventually(lambda: rig.processes(lambda process: process.name() == "sleep"))
    runtime = rig.address.runtime
    rig.close()
    shutil.rmtree(runtime)
    (tools / "bwrap").rename(tools / "away")
    asked = len(model.requests)
    row = rig.until(session, state="failed", sandbox=True)
    assert "Install your system's bubblewrap" in row["error"]
    assert len(model.requests) == asked
    assert "--no-sandbox" in rig.refused("run", "another")
    report = json.loads(rig.cli("doctor", "--json", status=1).stdout)
    assert [check["check"] for check in report if not check["ok"]] == ["sandbox"]

    (tools / "away").rename(tools / "bwrap")
    model.on("again", bash("touch ~/stray again"), "Again.")
    rig.cli("reply", session, "again")
    rig.until(session, state="idle", last_text="Again.")
    assert (worktree / "again").exists()
    assert not (rig.home / "stray").exists()
    assert rig.git("log", "-1", "--format=%s", row["worktree"]["branch"]) == "Begun"


# A provider whose token has expired. While it refreshes, it notes whether the lock is in the real folder.
_LOGIN = """
const fs = require("fs"), model = JSON.parse(fs.readFileSync(process.env.PI_CODING_AGENT_DIR + "/models.json"));
const { baseUrl, api } = Object.values(model.providers)[0];
const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
pi.registerProvider("plan", {
  baseUrl, api,
  models: [{ id: "large", name: "Large", reasoning: false, input: ["text"], cost, contextWindow: 99999, maxTokens: 999 }],
  oauth: {
    name: "Plan",
    login: async () => { throw new Error("unused") },
    getApiKey: (login) => login.access,
    refreshToken: async () => {
      const locked = fs.existsSync(process.env.PI_CODING_AGENT_DIR.replace("/tmp", "/tmp/.machine") + "/auth.json.lock");
      const where = process.env.AGENT_BOARD_SANDBOX ? "inside" : "outside";
      return { access: "new", refresh: `${where}, locked: ${locked}`, expires: Date.now() + 1e9 };
    },
  },
});
"""


@pytest.mark.core
def test_a_confined_reader_refreshes_the_users_login_under_the_lock_that_all_share(rig, model, repo):
    rig.extension(f"if (process.env.AGENT_BOARD_SESSION) {{ {_LOGIN} }}")
    expired = {"type": "oauth", "access": "old", "refresh": "old", "expires": 1}
    (rig.agent / "auth.json").write_text(json.dumps({"plan": expired}))
    # Pi takes a lock beside these settings too, in a checkout that it can't write to.
    rig.commit({".pi/settings.json": '{"defaultProvider": "plan", "defaultModel": "large"}'})
    rig.trust({repo: True})
    row = rig.finish("hello", "--sandbox", "--read-only")
    assert (row["state"], row["model"], row["cwd"], row["worktree"]) == (
        "idle",
        "plan/large",
        str(repo),
        None,
    )
    assert json.loads((rig.agent / "auth.json").read_text())["plan"]["refresh"] == "inside, locked: true"


def test_a_confined_session_is_attached_to_and_stays_confined(rig, model, repo, terminal):
    session = rig.finish("hello", "--sandbox")["id"]
    screen = terminal(f"agent-board attach {session}")
    screen.see("back to the board")
    model.on("by hand", bash("touch ~/stray typed.txt"), "Typed.")
    screen.type("by hand")
    screen.press("Enter")
    screen.see("Typed.")
    row = rig.until(session, state="idle", hosted=True)
    assert Path(row["cwd"], "typed.txt").exists()
    assert not (rig.home / "stray").exists()
    screen.press("Left")
    rig.until(session, attached=False)
    rig.cli("stop", session)
    eventually(lambda: not rig.processes(lambda process: "AGENT_BOARD_SANDBOX" in process.environ()))
