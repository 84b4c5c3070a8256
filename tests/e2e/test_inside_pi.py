"""The extension in the user's own Pi, and moving sessions in."""

import json
import subprocess

import pytest
from agent_board.demo.model import Turn, call
from support.rig import bash, eventually
from support.terminal import PROMPT
from support.thorough import on_oldest_pi_if_thorough

READY = "large •"


@pytest.fixture
def installed(rig):
    rig.pi_settings(quietStartup=True)
    for _ in range(2):
        rig.cli("install-extension")
    assert len(json.loads((rig.agent / "settings.json").read_text())["packages"]) == 1


def own_session(rig, prompt, cwd=None):
    before = set(rig.agent.glob("sessions/--*/*.jsonl"))
    subprocess.run(
        [rig.pi, "-p", prompt], env=rig.env, cwd=cwd or rig.project, stdin=subprocess.DEVNULL, check=True
    )
    (file,) = set(rig.agent.glob("sessions/--*/*.jsonl")) - before
    return file


def test_the_board_opens_inside_pi_and_the_dock_is_live(rig, model, terminal, installed):
    pi = terminal("pi")
    pi.see(READY)
    pi.send("hello")
    pi.see("Heard: hello")
    assert rig.address.pid() is None
    pi.send("/agent-board")
    pi.see("No sessions yet")
    pi.escape("New task")
    pi.press("Escape")
    pi.see("Heard: hello")
    model.on("task", (gate := rig.gate()).turn, "Which one should I use?")
    rig.run("task")
    pi.see("1 running")
    gate.open()
    pi.see("1 needs input")
    pi.type("x")
    pi.press("Down", "BSpace", "Down")
    pi.selected("task")
    pi.press("q")
    pi.see("Heard: hello")
    direct = terminal("pi /agent-board; echo exit=$?")
    direct.selected("task")
    direct.press("q")
    direct.see("exit=0")
    rig.cli("install-extension", "--remove")
    assert not json.loads((rig.agent / "settings.json").read_text()).get("packages")


@on_oldest_pi_if_thorough
def test_bg_hands_over_mid_run_and_the_old_file_is_guarded(rig, model, terminal, installed):
    first, second = rig.gate("first"), rig.gate("second")
    model.on("task", first.turn, second.turn, "Finished")
    pi = terminal("pi")
    pi.see(READY)
    pi.send("task")
    first.reached()
    pi.send("/bg")
    pi.see("once this step is recorded")
    first.open()
    second.reached()
    assert "through" not in pi.see("On the board as")
    (row,) = rig.rows()
    intruder = terminal("pi -c")
    intruder.see("Attach to it instead?")
    intruder.escape("Attach to it instead?")
    intruder.send("a second writer")
    intruder.see("Attach to it instead?")
    second.open()
    rig.until(row["id"], state="idle", last_text="Finished")
    intruder.press("Enter")
    intruder.see("back to the board", "Finished")
    assert (rig.said(row["id"], "toolResult"), len(first.pids())) == (["through\n"] * 2, 1)
    assert "a second writer" not in rig.said(row["id"])
    pi.send("/bg a fresh task")
    eventually(lambda: [each for each in rig.rows() if each["last_text"] == "Heard: a fresh task"])


def test_agents_shows_this_conversations_children_unless_a_package_has_that_name(
    rig, repo, model, terminal, installed
):
    model.on("doomed", Turn("The key has expired", status=401))
    model.on("helpers", call("board_delegate", task="scout ahead"), "Scouted")
    model.on("builder", bash("echo new > new.txt"), "Built")
    rig.run("doomed")
    pi = terminal("pi")
    pi.see(READY, "agents 1 failed")
    pi.send("/agents")
    pi.selected("doomed")
    pi.press("q")
    pi.see(READY)
    rig.run("builder", "--worktree")
    pi.send("helpers")
    pi.see("Scouted", "agents 1 ready · 1 failed")
    pi.send("/agents")
    assert "doomed" not in pi.see("this conversation's children", "scout ahead", "1 of 3")
    pi.escape("this conversation's children")
    pi.see("doomed")
    pi.press("q")
    pi.see(READY)
    (rig.agent / "extensions").mkdir(exist_ok=True)
    (rig.agent / "extensions/theirs.ts").write_text(
        'export default (pi) => pi.on("session_start", () => '
        'pi.registerCommand("agents", { handler: async (_, ctx) => ctx.ui.notify("Their own agents") }));'
    )
    pi.send("/reload")
    pi.see("Reloaded")
    pi.send("/agents")
    pi.see("Their own agents")


def test_the_board_waits_while_the_users_pi_has_the_file(rig, terminal, installed):
    row = rig.finish("task")
    rig.cli("stop", row["id"])
    pi = terminal(f"pi --session {row['session_file']}")
    pi.see(READY)
    pi.send("mine")
    pi.see("Heard: mine")
    rig.cli("reply", row["id"], "theirs")
    assert "another Pi" in rig.until(row["id"], state="queued")["summary"]
    pi.send("/quit")
    rig.settled(row["id"])
    assert rig.model.requests[-1].user_texts == ["task", "mine", "theirs"]


def test_starting_pi_resumes_interrupted_sessions(rig, model, terminal, installed):
    model.on("task", (gate := rig.gate()).turn, gate.turn)
    rig.run("task")
    gate.reached()
    rig.close()
    pi = terminal("pi")
    gate.reached(2)
    pi.see("1 running")


def test_adopting_changes_nothing_and_purging_keeps_the_file(rig, terminal):
    file, _ = own_session(rig, "by hand"), own_session(rig, "picked later")
    before = file.read_bytes()
    session = rig.cli("adopt", file).stdout.strip()
    assert rig.cli("adopt", file).stdout.strip() == session
    row = rig.until(session, name="by hand", state="idle", last_text="Heard: by hand", model="scripted/large")
    assert (row["usage"]["turns"], file.read_bytes()) == (1, before)
    assert "not a Pi session" in rig.refused("adopt", rig.agent / "models.json")
    board = terminal()
    board.selected("by hand")
    board.press("A")
    board.type("ked lat")
    board.see("▌ picked later", "❯ ked lat")
    board.press("Enter")
    board.see("In Progress 2")
    rig.cli("rm", "--purge", session)
    assert file.read_bytes() == before


def test_the_node_boards_rows_are_imported_once_and_its_files_left_alone(rig, repo, terminal):
    def view(name, cwd, state, **meta):
        folder = rig.store / "views" / f"view_{name}"
        folder.mkdir(parents=True)
        file = str(own_session(rig, name, cwd)) if state else "/gone.jsonl"
        fields = {
            "name": name,
            "cwd": str(cwd),
            "repoCwd": str(repo),
            "sessionFile": file,
            "createdAt": 1798218289750,
        }
        (folder / "meta.json").write_text(json.dumps(fields | meta))
        (folder / "state.json").write_text(
            json.dumps({"semanticState": state or "idle", "question": "Go ahead?"})
        )

    tree = rig.store / "worktrees" / "view_tree"
    rig.git("worktree", "add", "-b", "node-branch", tree)
    (tree / "work.txt").write_text("work\n")
    view("asks", repo, "needs_input", pinned=True)
    view("busy", repo, "working", archived=True)
    view("tree", tree, "completed", worktreePath=str(tree))
    view("lost", repo, None)
    before = {path: path.read_bytes() for path in rig.store.rglob("*") if path.is_file()}
    board = terminal()
    board.see("Import the Node board's rows?")
    board.press("y")
    board.see("Imported 3 rows", "view_lost", "1f +1 -0")
    rows = {row["name"]: row for row in rig.rows("--all")}
    assert [
        (row["state"], row["pinned"], row["archived"], row["question"]) for _, row in sorted(rows.items())
    ] == [
        ("needs_input", True, False, "Go ahead?"),
        ("stopped", False, True, None),
        ("completed", False, False, None),
    ]
    assert "Imported 0 rows, skipped 4" in rig.cli("import", rig.store).stdout
    assert {path: path.read_bytes() for path in before} == before
    board.press("C-c")
    board.see(PROMPT)
    board.run("agent-board")
    assert "Import the" not in board.see("scripted/large", "Pinned 1")
    rig.cli("merge", "tree")
    assert (repo / "work.txt").exists()
