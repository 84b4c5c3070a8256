"""Which files among a worktree's packages are somebody's work, and which an installer wrote."""

import os
from types import SimpleNamespace

import pytest
from agent_board.workspace.carrying import luggage
from support.made_worktree import MadeWorktree
from support.scratch_repository import Repository

SITE = ".venv/lib/python3.11/site-packages"


@pytest.fixture
def tree(tmp_path, monkeypatch):
    made = MadeWorktree(Repository.create(tmp_path / "source", {".gitignore": "node_modules\n"}))
    lstat = os.lstat

    def with_chosen_change_time(path, **options):
        status = lstat(path, **options)
        if "/node_modules/" not in str(path):
            return status
        times = dict.fromkeys(("st_mtime_ns", "st_ctime_ns"), status.st_mtime_ns)
        return SimpleNamespace(st_size=status.st_size, st_mode=status.st_mode, **times)

    monkeypatch.setattr(os, "lstat", with_chosen_change_time)
    return made


def write_at(tree, seconds, *names, text="text\n"):
    """Writes files as if so many seconds after the set-up."""
    before = set(tree.root.rglob("*"))
    tree.write(dict.fromkeys(names, text))
    new = set(tree.root.rglob("*")) - before
    for path in (*new, *(each.parent for each in new), *(tree.root / name for name in names)):
        os.utime(path, ns=(tree.worktree.set_up.ended + seconds * 10**9,) * 2)


def install_for_python(tree, seconds, name, *files):
    write_at(tree, seconds, *(os.path.normpath(f"{SITE}/{each}") for each in files))
    record = f"{name}.dist-info/RECORD"
    write_at(tree, seconds + 9, f"{SITE}/{record}", text="".join(f"{each},,\n" for each in (*files, record)))


def test_work_in_javascript_packages_is_told_from_installs_before_and_after_it(tree):
    write_at(tree, -1, "node_modules/first/a", "node_modules/first/b")
    # One slow install.
    for seconds, name in enumerate(("@scope/big/a", "other/a", "other/b", "@scope/big/lib/b")):
        write_at(tree, 10 + 4 * seconds, f"node_modules/{name}")
    mine = ["node_modules/@scope/big/patches/new", "node_modules/first/b", "node_modules/other/lib/only"]
    write_at(tree, 40, *mine)
    write_at(tree, 60, "node_modules/@scope/last/a", "node_modules/.package-lock.json")
    write_at(tree, 61, "node_modules/.cache/a", "node_modules/mine/a")
    assert tree.at_stake() == sorted([*mine, "node_modules/mine/a"])


def test_work_in_a_virtualenv_is_what_no_record_accounts_for(tree):
    write_at(tree, 1, ".venv/pyvenv.cfg", ".venv/bin/activate")
    write_at(tree, 1, ".venv/.gitignore", text="*")
    (tree.root / ".venv/include").mkdir()
    install_for_python(tree, 10, "first", "first/a.py", "first/b.py")
    mine = [f"{SITE}/first/b.py", ".venv/scripts/mine.py"]
    write_at(tree, 30, *mine, f"{SITE}/first/__pycache__/a.pyc")
    install_for_python(tree, 50, "last", "last.py", "../../../bin/last")
    assert tree.at_stake() == mine == luggage.loose_files(tree.git, tree.worktree)
