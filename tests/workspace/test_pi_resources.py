"""Which of the user's files for Pi a new worktree gets. tests/e2e/test_faithful.py has real Pi load them."""

import json

import pytest
from support.made_worktree import MadeWorktree
from support.scratch_repository import Repository


@pytest.fixture
def source(tmp_path):
    files = {"AGENTS.md": "committed\n", ".pi/extensions/old.ts": "old\n", ".gitignore": "*.local.md\n"}
    return Repository.create(tmp_path / "source", files)


def test_uncommitted_edits_come_along_without_becoming_work(source):
    source.run("update-index", "--skip-worktree", "AGENTS.md")
    source.write(
        {"AGENTS.md": "edited\n", ".pi/extensions/old.ts": None, ".pi/gate.json": "{}", "other": "x"}
    )
    tree = MadeWorktree(source)
    assert (tree.read("AGENTS.md"), tree.read(".pi/gate.json")) == ("edited\n", "{}")
    assert not (tree.root / ".pi/extensions/old.ts").exists()
    assert not (tree.root / "other").exists()
    assert (tree.changed(), tree.at_stake(), tree.committed()) == ([], [], [])


def test_a_forks_own_versions_are_not_replaced(source):
    origin = MadeWorktree(source)
    origin.commit({".pi/extensions/old.ts": None})
    origin.write({"AGENTS.md": "work\n", "CLAUDE.md": "work\n"})
    source.write({"AGENTS.md": "edited\n", "CLAUDE.md": "mine\n"})
    fork = MadeWorktree(source, "fork", seed=origin.seed())
    assert (fork.read("AGENTS.md"), fork.read("CLAUDE.md")) == ("work\n", "work\n")
    assert fork.committed() == [".pi/extensions/old.ts", "AGENTS.md", "CLAUDE.md"]


def test_links_lead_to_what_they_do_in_the_checkout(source, tmp_path):
    source.write({"../shared/skills/a/SKILL.md": "skill\n", "mine.local.md": "mine\n"})
    source.commit({".agents": "-> ../shared", "CLAUDE.md": "-> mine.local.md"})
    tree = MadeWorktree(source)
    assert (tree.read(".agents/skills/a/SKILL.md"), tree.read("CLAUDE.md")) == ("skill\n", "mine\n")
    assert (tree.changed(), tree.committed()) == ([], [])


def test_a_linked_pi_folder_is_never_written_to(source, tmp_path):
    settings = json.dumps({"skills": ["../../skills"]})
    source.write({"../skills/a.md": "a", "../pi/settings.json": settings, "../pi/extensions/a.ts": ""})
    source.commit({".pi": None})
    source.write({".pi": "-> ../pi", "node_modules/a": "a"})
    before = Repository(tmp_path / "pi").files()
    assert MadeWorktree(source).read(".pi/settings.json") == settings
    assert Repository(tmp_path / "pi").files() == before


def test_conversations_stay_behind_and_data_that_is_too_large_is_named(source):
    source.write({".pi/sessions/a.jsonl": "{}", **{f".pi/index/{n}": "" for n in range(501)}})
    tree = MadeWorktree(source)
    assert sorted(entry.name for entry in (tree.root / ".pi").iterdir()) == ["extensions"]
    assert tree.note == "Not copied from your checkout: .pi/index (too large)."


@pytest.mark.parametrize("settings", ["{", "[]", '{"skills": 1, "packages": [null, {}, "\\u0000", "npm:a"]}'])
def test_broken_settings_are_copied_for_pi_to_report(source, settings):
    source.write({".pi/settings.json": settings})
    assert MadeWorktree(source).read(".pi/settings.json") == settings


def test_an_ignored_copy_is_at_stake_once_changed_and_lands_in_no_case_unchanged(source):
    source.write({".git/info/exclude": "CLAUDE.md\n", "CLAUDE.md": "mine\n", ".pi/a.local.md": "mine\n"})
    tree = MadeWorktree(source)
    tree.write({"CLAUDE.md": "changed\n", ".gitignore": ""})
    assert (tree.committed(), tree.at_stake()) == ([".gitignore"], ["CLAUDE.md"])
