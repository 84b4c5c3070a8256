"""Sessions whose Pi has other packages and extensions: the real ones, at the versions in scripts/test."""

import json
import shutil
import socket

import pytest
from agent_board.demo.model import call
from agent_board.domain.environment import Environment
from agent_board.domain.task import Task
from agent_board.protocol.request import new_id
from agent_board.protocol.starting import Dispatch, Prewarm
from agent_board.protocol.transport.blocking_client import Connection
from support.rig import NEWEST_PI, OLDEST_PI, TOOLS, alive, bash, eventually
from support.thorough import if_thorough

HINT = "back to the board"


@pytest.fixture
def worker():
    return "headless"


@pytest.fixture(autouse=True)
def _worker(rig, worker):
    rig.pi_settings(quietStartup=True)
    rig.configure(f'worker = "{worker}"')


def install(rig, package):
    installed = json.loads((rig.agent / "settings.json").read_text()).get("packages", [])
    rig.pi_settings(packages=[*installed, str(TOOLS / "pi-packages" / "node_modules" / package)])


def install_example(rig, name):
    pi = TOOLS / "pi-1.11.0" / "node_modules" / "@earendil-works" / "pi-coding-agent"
    (rig.agent / "extensions").mkdir(exist_ok=True)
    shutil.copy(pi / "examples" / "extensions" / name, rig.agent / "extensions")


def in_process_agent(prompt, background):
    about = {"description": "the errand", "subagent_type": "general-purpose"}
    return call("Agent", prompt=prompt, run_in_background=background, **about)


def tool_results(model):
    messages = [message for request in model.requests for message in request.body["messages"]]
    return "\n".join(str(message["content"]) for message in messages if message["role"] == "tool")


def pi_subagent(task, background):
    return call("subagent", agent="delegate", task=task, **{"async": background})


def write(path):
    return call("write", path=str(path), content="written\n")


# Which agent ends last differs, as only the last one's wake-up could be missed.
@pytest.mark.parametrize(
    ("pi_version", "worker", "agents"),
    [
        (NEWEST_PI, "headless", ["the errand", "delegate"]),
        if_thorough(NEWEST_PI, "hosted", ["delegate", "the errand"]),
        # pi-subagents needs a newer Pi.
        if_thorough(OLDEST_PI, "headless", ["the errand"]),
    ],
)
def test_a_run_waits_for_background_agents_and_a_server_lives_until_stop(rig, model, repo, worker, agents):
    rig.configure(f'worker = "{worker}"\nidle_seconds = 0.1')
    packages = {"delegate": "pi-subagents", "the errand": "@tintinweb/pi-subagents"}
    for package in ("@aliou/pi-processes", *map(packages.get, agents)):
        install(rig, package)
    server, gates = rig.gate("server"), {name: rig.gate(name[:3]) for name in agents}
    starts = {"delegate": pi_subagent("chore A", True), "the errand": in_process_agent("chore B", True)}
    model.on(
        "the job",
        call("process", action="start", name="dev", command=server.command),
        *map(starts.get, agents),
        "Handed out",
        *["One is back"] * (len(agents) - 1),
        write("woken.txt"),
        "All done",
    )
    model.on("chore A", rig.gate("del").turn, write("a.txt"), "Back")
    model.on("chore B", rig.gate("the").turn, write(repo / "stray.txt"), write("b.txt"), "Back")
    checks = rig.home / "checks"
    session = rig.run("the job", "--worktree", "--check", f"ls woken.txt >> {checks} 2>&1")

    row = rig.until(session, lambda row: "background agent" in row["summary"], last_text="Handed out")
    assert sorted(row["background"]) == sorted(["server: dev", *(f"agent: {name}" for name in agents)])
    for name in agents[:-1]:
        gates[name].open()
        rig.until(session, last_text="One is back", summary=f"Waiting for 1 background agent: {agents[-1]}")
    gates[agents[-1]].open()
    row = rig.settled(session)
    assert (row["state"], row["last_text"], row["background"]) == ("idle", "All done", ["server: dev"])
    assert (checks.read_text(), row["changes"]["files"]) == ("woken.txt\n", len(agents) + 1)
    assert "a checkout that is not yours" in tool_results(model) and not (repo / "stray.txt").exists()

    # A shell job that outlasts the idle time.
    rig.finish("sleep 0.3", "--shell")
    assert rig.show(session)["flags"] == ["server running"] and alive(pid := server.reached())
    rig.cli("stop", session)
    assert not alive(pid)
    assert rig.show(session)["background"] == []


def test_a_foreground_agent_of_pi_subagents_is_guarded(rig, model, repo):
    install(rig, "pi-subagents")
    model.on("the job", pi_subagent("run the errand", background=False), "Done")
    model.on("run the errand", write(repo / "stray.txt"), "Back")
    assert rig.finish("the job", "--worktree")["last_text"] == "Done"
    assert "a checkout that is not yours" in tool_results(model) and not (repo / "stray.txt").exists()


@pytest.mark.parametrize(("pi_version", "worker"), [(NEWEST_PI, "headless"), (OLDEST_PI, "hosted")])
def test_a_wake_up_waits_for_the_writer_and_extensions_are_heard(rig, model, repo):
    bell = rig.home / "bell"
    rig.extension(f"""
        const fs = process.getBuiltinModule("fs");
        pi.on("before_agent_start", ({{ prompt, systemPromptOptions }}, ctx) => {{
          systemPromptOptions.sections.theirs = "Their section";
          if (prompt !== "first") return;
          const timer = setInterval(() => {{
            if (!fs.existsSync("{bell}")) return;
            clearInterval(timer);
            pi.sendMessage({{ customType: "bell", content: "ring", display: true }}, {{ triggerTurn: true }});
          }}, 30);
          ctx.ui.notify("No licence key", "error");
          throw new Error("out of cheese");
        }});""")
    (rig.agent / "agents").mkdir()
    (rig.agent / "agents" / "mine.md").write_text("---\ndescription: Mine\n---\nOur instructions")
    rig.cli("done", second := rig.finish("earlier")["id"])
    first = rig.finish("first", "--agent", "mine", "--no-worktree")
    prompt = str(model.requests[-1].body["messages"][0])
    assert "Their section" in prompt and "Our instructions" in prompt
    notices = ["Error: No licence key", "Error: e0.ts failed in before_agent_start: out of cheese"]
    assert (first["notices"], first["flags"]) == (notices, ["extension error"])
    assert notices[1] in rig.cli("logs", first["id"]).stdout

    model.on("second", (gate := rig.gate()).turn, "Finished")
    rig.cli("reply", second, "second")
    gate.reached()
    bell.touch()
    assert second in rig.until(first["id"], state="queued")["summary"]
    assert not any("ring" in request.user_texts for request in model.requests)
    gate.open()
    assert rig.until(first["id"], state="idle")["last_text"] == "Heard: ring"


def test_any_extension_can_hold_a_run_and_attach_waits_for_it(rig, model, terminal):
    done = rig.home / "done"
    rig.extension(f"""
        const say = (running) => pi.events.emit("agent-board:background", {{ id: "1", name: "indexing", running }});
        pi.on("before_agent_start", (_event, ctx) => {{
          for (const odd of [undefined, 7, {{ id: 7, running: true }}]) pi.events.emit("agent-board:background", odd);
          ctx.ui.notify("Index is stale", "warning");
          say(true);
          setInterval(() => process.getBuiltinModule("fs").existsSync("{done}") && say(false), 30).unref();
        }});""")
    session = rig.run("task")
    pid = rig.until(session, summary="Waiting for 1 background agent: indexing")["pid"]
    board = terminal()
    board.selected("task")
    board.press("Space")
    board.see("! Warning: Index is stale", "Background agent: indexing")
    board.press("Right")
    board.see("has background work")
    board.press("t")
    board.see("Taking over", "! Warning: Index is stale")
    assert rig.until(session, attached=True)["pid"] == pid
    done.touch()
    board.see(HINT)
    assert (rig.settled(session)["state"], rig.said(session)) == ("idle", ["task"])


def test_a_question_tool_with_no_screen_points_to_board_ask(rig, model):
    install_example(rig, "question.ts")
    asks = call("question", question="Which?", options=[{"label": "A"}])
    model.on("task", bash("echo UI not available"), asks, "Done")
    row = rig.finish("task")
    assert ["call board_ask" in result for result in rig.said(row["id"], "toolResult")] == [False, True]
    assert row["flags"] == ["no UI"]
    assert "The question tool has no UI" in row["notices"][0]


def test_an_unused_spare_does_not_commit_on_exit_and_a_used_one_does(rig, repo):
    install_example(rig, "auto-commit-on-exit.ts")
    pid_file = rig.home / "pid"
    rig.extension(f'process.getBuiltinModule("fs").writeFileSync("{pid_file}", String(process.pid))')
    (repo / "app.txt").write_text("half an edit\n")
    rig.cli("supervisor", "start")

    def spare_for(task):
        pid_file.unlink(missing_ok=True)
        board.ask(Prewarm(task))
        return int(eventually(lambda: pid_file.exists() and pid_file.read_text(), "a spare"))

    with socket.socket(socket.AF_UNIX) as sock:
        sock.connect(str(rig.address.socket))
        board = Connection(sock)
        board.greet(Environment(rig.env))
        task = Task(id=new_id(), prompt="task", cwd=str(repo))
        spare = spare_for(task)
        board.ask(Prewarm())
        eventually(lambda: not alive(spare), "the spare to end")
        assert rig.git("status", "--porcelain") == "M app.txt"
        spare = spare_for(task)
        board.ask(Dispatch(task))
        assert rig.settled(task.id)["pid"] == spare
    rig.cli("done", task.id)
    eventually(lambda: not rig.git("status", "--porcelain"), "the commit")


def test_a_subagent_leaves_the_dock_and_guard_of_the_users_own_pi(rig, model, repo, terminal):
    rig.cli("install-extension")
    install(rig, "@tintinweb/pi-subagents")
    model.on("holder", (gate := rig.gate()).turn, "Which one should I use?")
    holder = rig.run("holder", "--worktree")
    gate.reached()
    rig.cli("claim", holder, "app.txt")
    overwrite = call("write", path="app.txt", content="mine")
    model.on("the job", in_process_agent("run the errand", background=False), overwrite, "All done")
    model.on("run the errand", overwrite, "Back")
    pi = terminal("pi")
    pi.see("1 running")
    pi.send("/board-team")
    pi.see("Joined")
    pi.send("the job")
    pi.see("All done")
    assert (repo / "app.txt").read_text().startswith("line 1")
    gate.open()
    pi.see("1 needs input")
