"""Agent files that were written for other tools: obeyed, or refused, and never given more than they allow."""

import json
import os

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.scheduling.agents import launch_as
from agent_board.domain.task import Launch
from agent_board.pi.agents import load_agents

READERS = ("read", "grep", "find", "ls")


def catalogue_with(folder, fields, name="theirs"):
    (folder / "agents").mkdir(exist_ok=True)
    (folder / "agents" / f"{name}.md").write_text(f"---\n{fields}\n---\nBe brief.\n")
    return load_agents(folder, str(folder))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("disallowedTools: Write, Edit, Bash", {"tools": READERS}),
        ("disallowed_tools: [Write, Edit, Bash, Glob]", {"tools": ("read", "grep", "ls")}),
        ("disallowedTools: Bash", {"tools": None, "denied_tools": ("bash", "powershell")}),
        ("tools: Read, Write\nexcludeTools: write", {"tools": ("read",)}),
        ("tools: all\ndisallowedTools: Edit", {"tools": None, "denied_tools": ("edit",)}),
        ("tools: -Write", {"tools": None, "denied_tools": ("write",)}),
        ("mode: subagent\ntools:\n  write: false\n  read: true", {"tools": None, "denied_tools": ("write",)}),
        ("permission:\n  edit: deny\n  bash: allow", {"denied_tools": ("edit", "write")}),
        ("readonly: true", {"tools": READERS, "read_only": True}),
        ("Read-Only: Yes\ntools: Read, Bash", {"tools": ("read",), "read_only": True}),
        ("readonly: false", {"tools": None, "read_only": False}),
        ("permissionMode: plan", {"read_only": True}),
        ("model: inherit\ncolor: blue\neffort: high", {"model": None, "thinking": "high"}),
        ("tools: all", {"tools": None}),
        ("tools: *", {"tools": None}),
        ("tools: none", {"tools": ()}),
        ("tools: []", {"tools": ()}),
        ("allowed-tools: Read, Glob, LS, web_search", {"tools": ("read", "find", "ls", "web_search")}),
        (
            "inheritSkills: false\nextensions:\ntimeoutMs: 1500",
            {"withheld": ("extensions", "skills"), "timeout": 1.5},
        ),
        ("systemPromptMode: replace", {"system_prompt": "Be brief.", "instructions": None}),
    ],
)
def test_a_field_means_what_its_author_meant(tmp_path, fields, expected):
    launch = launch_as(catalogue_with(tmp_path, fields).find("theirs"), Launch())
    assert {name: getattr(launch, name) for name in expected} == expected


@pytest.mark.parametrize(
    "text", ["Use when: tests fail", '"Quick" fixes: 好 😀\\n<example>user: "a"</example>']
)
def test_a_description_needs_no_quotes(tmp_path, text):
    agent = catalogue_with(tmp_path, f"description: {text}\ntools: Read").find("theirs")
    assert (agent.description, agent.tools) == (text, ("read",))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("tools: Read, Bash(git diff:*)", r"Bash\(git diff:\*\)"),
        ("disallowedTools: Bash(rm *)", r"Bash\(rm"),
        ("disallowedTools: Write, Bash.", "Bash. can't be denied"),
        ("disallowedTools: mcp__github", "mcp__github"),
        ("tools:\n  '*': false", "can't be denied"),
        ("permission:\n  bash: ask", "permission.bash: ask"),
        ("permission:\n  external_directory: deny", "external_directory"),
        ("permissions:\n  deny: [Write]", "permissions.deny"),
        ("permissionMode: dontAsk", "dontAsk"),
        ("hooks:\n  PreToolUse: []", "hooks"),
        ("maxTurns: 5", "maxTurns: 5"),
        ("onlyTouch: docs/", "onlyTouch"),
        ("readonly: mostly", "true or false"),
        ("enabled: false", "switches it off"),
        ("tools:", "blank"),
        ("disallowedTools: Bash\ndisallowedTools: Edit", "twice"),
        ("description: Use when: asked\n  readonly: true", "not YAML"),
        pytest.param("metadata: " + "[" * 5000 + "]" * 5000, "nested too deeply", id="deep"),
        pytest.param("metadata: " + "x" * 50_000, "over 32 KB", id="long"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_and_no_other_agent_stands_in(tmp_path, fields, cause):
    catalogue = catalogue_with(tmp_path, f"name: code\n{fields}")
    with pytest.raises(Refusal, match=f"theirs.md was skipped: .*{cause}"):
        catalogue.find("code")
    assert catalogue.is_meant_by("code")


@pytest.mark.parametrize("fields", ["readonly: true", "disallowedTools: Bash"])
def test_a_flag_cannot_lift_a_restriction(tmp_path, fields):
    with pytest.raises(Refusal, match="theirs may not use bash"):
        launch_as(catalogue_with(tmp_path, fields).find("theirs"), Launch(tools=("read", "bash")))


def test_huge_deep_and_endless_files_are_refused_unread(tmp_path):
    (tmp_path / "agents").mkdir()
    with (tmp_path / "agents" / "huge.md").open("w") as file:
        file.truncate(100_000_000)
    os.mkfifo(tmp_path / "agents" / "pipe.md")
    (tmp_path / "agents.json").write_text("[" * 200_000)
    causes = [problem.partition("skipped: ")[2] for problem in load_agents(tmp_path, str(tmp_path)).problems]
    assert causes == ["it is nested too deeply.", "it is over 2 MB.", "it is not a regular file."]


def test_restrictions_in_agents_json_count_too(tmp_path):
    agents = {"a": {"readOnly": True, "sortOrder": 1, "tools": None}, "b": {"allowedPaths": ["docs"]}}
    (tmp_path / "agents.json").write_text(json.dumps({"agents": agents}))
    catalogue = load_agents(tmp_path, str(tmp_path))
    assert catalogue.find("a").tools == READERS
    with pytest.raises(Refusal, match="allowedPaths"):
        catalogue.find("b")
