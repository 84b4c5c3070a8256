"""Agents, chains, children and shell jobs, with real Pi."""

import json

import pytest
from agent_board.demo.model import Turn, call
from support.rig import alive, bash, eventually


def delegate(**arguments):
    return call("board_delegate", **arguments)


def children(action, **arguments):
    return call("board_children", action=action, **arguments)


def children_of(rig, parent, count=1):
    def found():
        rows = [row for row in rig.rows() if row["parent"] == parent]
        return len(rows) >= count and sorted(rows, key=lambda row: row["created_at"])

    return eventually(found, "the children")


def system_prompt(request):
    return "\n".join(
        str(m["content"]) for m in request.body["messages"] if m["role"] in ("system", "developer")
    )


@pytest.mark.core
def test_an_agent_sets_prompt_tools_and_model_and_a_projects_needs_trust(rig, model):
    (rig.agent / "APPEND_SYSTEM.md").write_text("The user's own addition.")
    (folder := rig.project / ".pi/agents").mkdir(parents=True)
    (folder / "poet.md").write_text("---\nname: poet\ntools: [read]\nthinking: high\n---\nSpeak in verse.")
    assert "explore, research, review" in rig.refused("run", "task", "--agent", "nobody")
    assert "explore, research, review" in rig.refused("run", "@reviw this")
    assert "--trust" in rig.refused("run", "task", "--agent", "poet")
    row = rig.finish("@poet task", "--trust")
    request = model.requests[-1]
    assert (row["agent"], request.user_texts, sorted(request.tools)) == (
        "poet",
        ["task"],
        ["board_ask", "read"],
    )
    assert request.body["reasoning_effort"] == "high"
    assert all(text in system_prompt(request) for text in ("Speak in verse.", "The user's own addition."))
    assert rig.finish("@someone said so")["last_text"] == "Heard: @someone said so"
    rig.trust({rig.project: True})
    sources = {agent["name"]: agent["source"] for agent in json.loads(rig.cli("agents", "--json").stdout)}
    assert (sources["poet"], sources["code"]) == (str(folder / "poet.md"), "bundled")


def test_pi_webs_agents_can_replace_the_system_prompt(rig, model):
    entry = {"name": "Terse One", "systemPromptUseDefault": False, "systemPromptTemplate": "--help Be terse."}
    (rig.agent / "agents.json").write_text(json.dumps({"agents": {"terse": entry}}))
    rig.finish("task", "--agent", "terse one")
    assert system_prompt(model.requests[-1]).startswith("--help Be terse.")
    (rig.agent / "agents.json").write_text("[1]")
    assert "another tool's" in rig.cli("doctor").stdout


def test_a_chain_waits_out_a_failure_and_a_supervisor_kill_in_one_worktree(rig, repo, model):
    model.on("first", bash("echo made > file"), Turn("no", status=400), "RESULT $(touch pwned)")
    model.on("second", (gate := rig.gate()).turn, bash("cat file"), "Second's")
    first = rig.run("first", "--worktree")
    second = rig.run("second got {previous}", "--after", first)
    third = rig.run(
        "cat file; echo {previous}", "--shell", "--after", second, "--after", first, "--cwd", repo
    )
    assert rig.until(second, lambda row: "which failed" in row["summary"])["state"] == "queued"
    rig.cli("resume", first)
    gate.reached()
    rig.kill_supervisor()
    assert rig.settled(third)["last_text"].endswith("Second's\n\nRESULT $(touch pwned)\n")
    assert rig.said(second)[0] == "second got RESULT $(touch pwned)"
    assert rig.said(second, "toolResult")[-1] == "made\n"
    assert not (repo / "pwned").exists()
    assert rig.show(second)["worktree"] == rig.show(first)["worktree"]
    rig.cli("merge", second)
    assert rig.show(first)["state"] == "completed"
    assert (repo / "file").exists()


def test_parallel_children_run_with_one_slot_and_see_the_parents_work(rig, repo, model):
    rig.configure("max_running = 1")
    tasks = [{"task": "look"}, {"task": "build", "agent": "code"}, {"task": "break"}]
    model.on("lead", bash("echo draft > new.txt"), delegate(tasks=tasks), "All done")
    model.on("look", call("read", path="new.txt"), "Saw it")
    model.on("build", bash("cat new.txt > copy.txt"), "Built it")
    model.on("break", Turn("it broke", status=400))
    parent = rig.finish("lead", "--delegate")
    reader, writer, _ = children_of(rig, parent["id"], 3)
    result = rig.said(parent["id"], "toolResult")[-1]
    assert all(
        text in result
        for text in ("Saw it", "Built it", "it broke", "In total: 4 turns", writer["worktree"]["branch"])
    )
    assert (reader["cwd"], rig.said(reader["id"], "toolResult")) == (str(repo), ["draft\n"])
    assert rig.git("show", f"{writer['worktree']['branch']}:copy.txt") == "draft"
    assert "- explore:" in system_prompt(model.requests[0])
    look = next(request for request in model.requests if request.user_texts == ["look"])
    assert sorted(look.tools) == ["board_ask", "find", "grep", "ls", "read"]
    rig.kill_supervisor()
    assert (rig.settled(parent["id"])["last_text"], rig.said(parent["id"])) == ("All done", ["lead"])


def test_a_delegated_chain_whose_step_delegates_in_turn(rig, model):
    chain = [{"task": "middle", "delegate": True}, {"task": "two after {previous}"}]
    model.on("lead", delegate(task="x", agent="nobody"), delegate(chain=chain))
    model.on("middle", delegate(task="leaf"), "One done")
    unknown, chained = rig.said(rig.finish("lead", "--delegate")["id"], "toolResult")
    assert "no agent" in unknown
    assert "Heard: two after One done" in chained
    assert "Heard: leaf" in rig.said("middle", "toolResult")[0]


def test_the_intercom_goes_both_ways_while_the_parent_waits(rig, model):
    gate = rig.gate()
    ask = call("board_ask", question="Which port?", options=["80", "443"])
    model.on(
        "lead",
        delegate(task="host\nserve", intercom=True, tools=["bash"]),
        children("reply", text="443"),
        children("wait"),
    )
    model.on("serve", ask, call("board_report", progress="Half way", notify="FYI"), gate.turn, ask, "Serving")
    parent = rig.run("lead", "--delegate")
    gate.reached()
    child = children_of(rig, parent)[0]["id"]
    rig.until(child, summary="Half way")
    gate.open()
    rig.until(child, question="Which port?")
    eventually(lambda: len(rig.said(parent, "toolResult")) == 3)
    rig.cli("answer", child, "80")
    eventually(lambda: "Serving" in rig.said(parent)[-1])
    assert rig.said(child, "toolResult")[::3] == ["443", "80"]
    assert "asks: Which port? Options: 80, 443" in rig.said(parent, "toolResult")[0]
    assert ["says: FYI" in text for text in rig.said(parent)] == [False, True, False]


def test_results_reach_the_parent_once_across_a_supervisor_kill(rig, model):
    model.on("lead", delegate(task="slow", tools=["bash"]), "Carrying on")
    model.on("slow", (gate := rig.gate()).turn, gate.turn, "The answer is 42")
    parent = rig.run("lead", "--delegate")
    gate.reached()
    rig.kill_supervisor()
    rig.show(parent)
    gate.reached(2)
    gate.open()
    rig.until(parent, lambda row: "has ended" in (row["last_text"] or ""), state="idle")
    assert sum("is 42" in text for text in rig.said(parent) + rig.said(parent, "toolResult")) == 1


def test_status_wait_and_concurrency_and_stopping_the_parent(rig, model, terminal):
    gate = rig.gate()
    start = delegate(
        tasks=[{"task": "slow one"}, {"task": "slow two"}], tools=["bash"], concurrency=1, background=True
    )
    model.on("lead", start, children("status"), children("wait", timeout=0.1), children("result"), "Waiting")
    model.on("slow", gate.turn)
    parent = rig.finish("lead", "--delegate")["id"]
    tool = gate.reached()
    assert ["under way" in text for text in rig.said(parent, "toolResult")] == [False, True, True, True]
    assert "sibling" in children_of(rig, parent, 2)[1]["summary"]
    terminal().match(r"lead .*\$0\.03.*\n.*└ slow one .*\n.*└ slow two")
    rig.cli("stop", parent)
    assert [row["state"] for row in rig.rows()] == ["stopped"] * 3
    assert not alive(tool)
    rig.cli("reply", parent, "what happened")
    eventually(lambda: sum(text.count(": stopped") for text in rig.said(parent)) == 2)


def test_the_users_own_pi_delegates(rig, model, terminal):
    rig.cli("install-extension")
    rig.extension(
        """pi.events.on("agent-board:child", (c) => require("fs").appendFileSync("events", c.state + " "));"""
    )
    gate = rig.gate()
    model.on(
        "lead", delegate(task="quick"), delegate(task="slow", tools=["bash"], background=True), "Started"
    )
    model.on("slow", gate.turn, "The answer is 42")
    pi = terminal("pi", size=(100, 50))
    pi.see("large •")
    pi.send("lead")
    pi.see("Heard: quick", "1 running", "  slow $ echo")
    assert "- explore:" in system_prompt(model.requests[0])
    gate.open()
    pi.see("Heard: [agent-board] Delegation")
    rig.kill_supervisor()
    rig.cli("list")
    pi.send("anything new")
    pi.see("Heard: anything new")
    assert sum("is 42" in text for text in model.requests[-1].user_texts) == 1
    assert {"working", "idle"} <= set((rig.project / "events").read_text().split())


def test_shell_jobs_have_live_output_and_are_never_run_again_by_themselves(rig, model, terminal):
    gate = rig.gate()
    board = terminal(env={"AGENT_BOARD_PI": "none"})
    board.see("New task")
    board.send(f"! echo begun; {gate.command}; exit 3")
    board.see("Run a command")
    board.press("Enter")
    board.selected("begun  ")
    (job,) = [row["id"] for row in rig.rows()]
    tool = gate.reached()
    rig.kill_supervisor()
    assert "not run again" in rig.until(job, state="stopped", process="exited")["summary"]
    assert not alive(tool)
    assert len(gate.pids()) == 1
    board.escape("New task")
    board.press("R")
    tool = gate.reached(2)
    rig.cli("stop", job)
    assert not alive(tool)
    gate.open()
    board.press("R", "Enter")
    board.see("exit status 3", " through")
    assert rig.cli("logs", job).stdout == "begun\nbegun\nbegun\nthrough\n"
    assert "takes no replies" in rig.refused("reply", job, "hello")
    row = rig.finish("true", "--shell")
    assert (row["state"], row["exit_status"], row["model"], model.requests) == ("completed", 0, None, [])


def test_a_childs_merge_takes_the_place_of_the_uncommitted_work_that_it_began_with(rig, repo, model):
    draft = "echo draft > new.txt; echo same > same.txt; echo draft > app.txt; rm src/lib.txt"
    model.on("lead", bash(draft), delegate(task="build", agent="code"))
    model.on("build", bash("echo more | tee -a new.txt app.txt; echo x > cache"))
    rig.finish("lead", "--delegate")
    # A merge that is refused, first for an edit made since and then for an ignored file, changes nothing.
    (repo / ".git/info/exclude").write_text("cache\n")
    for name, text in (("new.txt", "mine\n"), ("cache", "mine\n")):
        (repo / name).write_text(text)
        before = rig.git("status", "--porcelain"), rig.git("diff"), (repo / "new.txt").read_text()
        assert name in rig.refused("merge", "build")
        assert (rig.git("status", "--porcelain"), rig.git("diff"), (repo / "new.txt").read_text()) == before
        (repo / "new.txt").write_text("draft\n")
    (repo / "cache").unlink()
    rig.cli("merge", "build")
    assert [(repo / name).read_text() for name in ("new.txt", "app.txt")] == ["draft\nmore\n"] * 2
    assert rig.git("status", "--porcelain") == ""
