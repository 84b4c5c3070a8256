"""Pi as people set it up: their agent files, settings, logins and slow extensions."""

import json
from pathlib import Path

import pytest
from agent_board.demo.model import call
from support.rig import NEWEST_PI, OLDEST_PI, eventually


def test_an_agent_written_for_another_tool_gets_what_its_author_meant(rig, model):
    (folder := rig.agent / "agents").mkdir()
    (folder / "noshell.md").write_text(
        "---\ndescription: Use when: tests fail\nmodel: inherit\ntools: all\ndisallowedTools: Bash\n"
        "inheritProjectContext: false\n---\nMend it."
    )
    (folder / "code.md").write_text("---\ntools: Read, Bash(git diff:*)\n---\nLook.")
    (rig.project / "AGENTS.md").write_text("A rule of the project.")
    assert "Bash(git diff:*)" in rig.refused("run", "@code task")

    model.on("lead", call("board_delegate", task="mend", agent="noshell"), "done")
    rig.finish("lead", "--delegate")
    (child,) = (request for request in model.requests if request.user_texts == ["mend"])
    assert sorted(child.tools) == ["board_ask", "edit", "read", "write"]
    assert "A rule of the project." in str(model.requests[0].body)
    assert "A rule of the project." not in str(child.body)


@pytest.mark.parametrize(("worker", "pi_version"), [("headless", OLDEST_PI), ("hosted", NEWEST_PI)])
def test_pis_own_commands_are_carried_out_and_never_reach_the_model(rig, model, worker):
    rig.configure(f'worker = "{worker}"')
    rig.pi_settings(compaction={"keepRecentTokens": 1})
    model.on("/etc/hosts is a file", "Shall I go on?")
    session = rig.finish("/etc/hosts is a file")["id"]
    for outcome in ("was compacted", "was not compacted"):
        rig.cli("reply", session, "/compact")
        row = rig.settled(session)
        assert (row["state"], row["question"], row["unsent"]) == ("needs_input", "Shall I go on?", [])
        assert outcome in str(row["notices"])
    assert [entry["type"] for entry in rig.entries(session)].count("compaction") == 1
    rig.cli("reply", session, "/model mini")
    rig.until(session, model="scripted/mini")
    assert rig.said(session) == ["/etc/hosts is a file"]


def test_sessions_are_kept_where_pi_is_told_to_keep_them(rig, repo):
    rig.pi_settings(sessionDir="talks")
    row = rig.finish("task", "--worktree")
    assert (Path(row["session_file"]).parent, rig.said(row["id"])) == (repo / "talks/agent-board", ["task"])


# The newer Pi puts off its own exit, and so would pass anyway.
@pytest.mark.parametrize("pi_version", [OLDEST_PI])
@pytest.mark.parametrize("worker", ["headless", "hosted"])
def test_stop_leaves_pi_to_save_a_login_that_it_is_refreshing(rig, model, worker):
    rig.configure(f'worker = "{worker}"')
    logins, began = rig.agent / "auth.json", rig.home / "began"
    logins.write_text(json.dumps({"plan": {"type": "oauth", "access": "a", "refresh": "old", "expires": 0}}))
    # The refresh ends half a second after Pi has been told to abort. A Pi that is ended at once misses that.
    rig.extension(f"""
      let aborted;
      const abort = new Promise((resolve) => {{ aborted = resolve; }});
      pi.on("agent_start", (_, ctx) => ctx.signal.addEventListener("abort", () => setTimeout(aborted, 500)));
      pi.registerProvider("plan", {{
        baseUrl: "http://127.0.0.1:{model.port}/v1", api: "openai-completions",
        models: [{{ id: "large", name: "large", input: ["text"], contextWindow: 100000, maxTokens: 1000,
                   cost: {{ input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }} }}],
        oauth: {{
          name: "Plan", login() {{}}, getApiKey: ({{ access }}) => access,
          async refreshToken() {{
            process.getBuiltinModule("fs").writeFileSync("{began}", "");
            await abort;
            return {{ access: "b", refresh: "new", expires: Date.now() + 3600e3 }};
          }},
        }},
      }});""")
    session = rig.run("task", "--model", "plan/large")
    eventually(began.exists, lambda: f"the refresh: {rig.show(session)}")
    rig.cli("stop", session)
    rig.until(session, state="stopped", process="exited")
    assert (json.loads(logins.read_text())["plan"]["refresh"], model.requests) == ("new", [])
