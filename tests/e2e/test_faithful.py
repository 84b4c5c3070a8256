"""A session in a worktree has what Pi and git would have in the user's checkout."""

import json
import re
import subprocess

import pytest
from agent_board.pi.messages import text_of
from agent_board.protocol.changes import Diff
from support.git_tools import ENCRYPTED, POINTER, stored, use_git_crypt, use_husky, use_lfs
from support.rig import PATIENCE, bash
from support.scratch_repository import Repository
from support.work import hook, isolated

GATE = """import { banned } from "policy";
export default function (pi) {
  pi.on("tool_call", ({ input }) => input.command === banned ? { block: true, reason: "Gated" } : undefined);
}"""


def tool(name):
    return f"""export default (pi) => pi.registerTool({{ name: "{name}", label: "{name}", description: "{name}",
      parameters: {{ type: "object", properties: {{}} }}, execute: async () => ({{ content: [] }}) }});"""


def skill(name):
    return f"---\nname: {name}\ndescription: The skill {name}\n---\nBody\n"


@pytest.fixture
def package(rig):
    """A subfolder of a repository, with resources for Pi that are tracked, edited, ignored and outside it."""
    files = {".gitignore": ".pi/\nCLAUDE.md\nlocal/\nnode_modules/\n", "AGENTS.md": "old", "pkg/code": "code"}
    repository = Repository.create(rig.home / "work" / "my rëpo", files)
    settings = {
        "defaultTools": ["read", "bash", "grep"],
        "skills": ["../../local"],
        "extensions": ["../../../outside.ts"],
    }
    repository.write(
        {
            "../AGENTS.md": "Said above the repository",
            "../outside.ts": tool("from_outside"),
            "AGENTS.md": "Said in an edit",
            ".agents/skills/untracked/SKILL.md": skill("untracked"),
            "local/listed/SKILL.md": skill("listed"),
            "node_modules/policy/index.js": 'exports.banned = "touch forbidden";',
            "pkg/CLAUDE.md": "Said in an ignored file",
            "pkg/.pi/settings.json": json.dumps(settings),
            "pkg/.pi/APPEND_SYSTEM.md": "Said in an addendum",
            "pkg/.pi/extensions/gate.ts": GATE,
            "pkg/.pi/extensions/tool.ts": tool("from_project"),
            "pkg/.pi/skills/ignored/SKILL.md": skill("ignored"),
            "pkg/.pi/prompts/greet.md": "Greet $1",
        }
    )
    (rig.agent / "AGENTS.md").write_text("Said for all projects")
    (rig.store / "AGENTS.md").write_text("Said above the worktree only")
    rig.project = repository.root / "pkg"
    return rig.project


def given_to_the_model(request, root):
    """Returns the prompt, the system prompt and the tools, less the checkout's path and our own additions."""
    system = text_of(request.body["messages"][0]["content"]).replace(str(root), "ROOT")
    system = re.sub(r"(?s)\n*<agent_board>.*</agent_board>|\n- [^\n]*board_ask[^\n]*", "", system)
    tools = [each for each in request.body["tools"] if each["function"]["name"] != "board_ask"]
    return request.user_texts[-1], system, tools


def by_hand(rig, prompt):
    options = {"env": rig.env, "cwd": rig.project, "stdin": subprocess.DEVNULL, "timeout": PATIENCE}
    subprocess.run([rig.pi, "--print", "--no-session", prompt], check=True, **options)
    return given_to_the_model(rig.model.requests[-1], rig.project.parent)


@pytest.mark.core
def test_pi_loads_in_a_worktree_what_it_loads_in_the_checkout(rig, package, model):
    rig.trust({package.parent: True, rig.store: False})
    expected = prompt, system, tools = by_hand(rig, "/greet Ada")
    assert (prompt, system.count("Said "), system.count("The skill ")) == ("Greet Ada", 5, 3)
    assert {each["function"]["name"] for each in tools} == {
        "read",
        "bash",
        "grep",
        "from_project",
        "from_outside",
    }
    model.on("Greet Ada", bash("touch forbidden"), bash("git status --short"), "Done")
    row = rig.finish("/greet Ada", "--worktree")
    assert given_to_the_model(model.requests[-1], row["worktree"]["path"]) == expected
    assert rig.said(row["id"], "toolResult") == ["Gated", " M ../AGENTS.md\n"]
    assert (row["changes"]["files"], row["notes"]) == (0, [])
    rig.cli("rm", "--purge", row["id"])


def test_so_does_an_attached_pi_and_an_untrusted_project_stays_so(rig, package, model, terminal):
    rig.trust({rig.store: True})
    expected = prompt, system, _ = by_hand(rig, "/greet Ada")
    assert prompt == "/greet Ada"
    assert system.count("Said ") == 4
    assert "The skill " not in system
    pi = terminal("agent-board run --worktree --attach '/greet Ada'")
    pi.see("Heard: /greet Ada")
    (row,) = rig.rows()
    assert given_to_the_model(model.requests[-1], row["worktree"]["path"]) == expected
    assert "untrusted" in rig.show(row["id"])["notes"][0]


def test_a_session_takes_no_stash_waits_for_no_editor_and_outlives_a_failing_hook(rig, repo, model):
    (repo / "app.txt").write_text("mine\n")
    rig.git("stash", "push", "-m", "precious")
    stash = rig.git("stash", "list", "--format=%H %gs")
    hook(rig, "post-checkout", "exit 7")
    rig.commit({".gitignore": "node_modules/\n"})
    rig.git("config", "agent-board.setup", 'ln -s "$AGENT_BOARD_SOURCE/src" node_modules')
    editor = rig.script("editor", "sleep 1000")
    rig.git("config", "sequence.editor", editor)
    commits = "touch new; git add -A; git commit -qm Work && git commit -q --amend && git rebase -qi HEAD^"
    model.on("task", bash(f"{commits} && echo through"), bash("git stash -q; git stash pop -q"), "Done")
    row = rig.finish("task", "--worktree", env={"EDITOR": editor, "GIT_EDITOR": editor})
    assert rig.said(row["id"], "toolResult")[0] == "through\n"
    assert rig.git("ls-tree", "--name-only", row["worktree"]["branch"]).split() == [
        ".gitignore",
        "app.txt",
        "new",
        "src",
    ]
    (hook_note,) = row["notes"]
    assert "post-checkout hook exited with status 7" in hook_note
    assert "No stash entries found" in rig.said(row["id"], "toolResult")[1]
    assert rig.git("stash", "list", "--format=%H %gs") == stash


def test_work_lands_in_a_sparse_repository_with_git_crypt_lfs_and_husky(rig, repo):
    use_git_crypt(rig)
    # git-crypt's own diff shows nothing of a file that is shorter than its header.
    rig.commit({"secret/a.key": f"old\n{'=' * 30}\n"})
    use_lfs(rig)
    use_husky(rig, {"commit-msg": 'echo "By $WHO" >> "$1"\n'})
    rig.git("sparse-checkout", "set", "secret", "large", ".husky")
    rig.git(
        "config", "agent-board.check", "grep -qx new secret/a.key && grep -qx new large/a.bin && [ ! -e src ]"
    )
    edits = bash("sed -i s/old/new/ secret/a.key large/a.bin && git commit -qam Work")
    session, _ = isolated(rig, edits, env={"WHO": "Ada"})
    assert rig.show(session)["notes"] == []
    assert "-old\n+new" in rig.ask(Diff(session))
    (patch := rig.home / "patch").write_text(rig.cli("diff", session).stdout)
    rig.git("apply", "--check", patch)
    assert "It passed" in rig.cli("merge", session).stdout
    assert [(repo / name).read_text()[:3] for name in ("secret/a.key", "large/a.bin")] == ["new", "new"]
    assert stored(rig, "secret/a.key").startswith(ENCRYPTED) and stored(rig, "large/a.bin").startswith(
        POINTER
    )
    assert (rig.git("log", "-1", "--format=%B"), rig.git("status", "-s")) == ("Work\nBy Ada", "")
