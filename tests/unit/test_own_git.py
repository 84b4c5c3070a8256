"""A confined worktree's own git folder, with real git under real bubblewrap."""

import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from agent_board.domain.confinement.enclosure import Enclosure
from agent_board.domain.worktree import Worktree
from agent_board.workspace import checkouts
from agent_board.workspace.confinement.bubblewrap import confined
from agent_board.workspace.confinement.own_git import OwnGit
from agent_board.workspace.making import worktrees
from agent_board.workspace.publishing.committing import commit_pending
from agent_board.workspace.removing import removal
from agent_board.workspace.runner import Git, Interrupted
from support.confinement import needs_bubblewrap
from support.rig import alive, eventually
from support.scratch_repository import VARIABLES, Repository

pytestmark = needs_bubblewrap
BRANCH = "board/task"


class Site:
    """A repository with one worktree, which is an ordinary one until `confine` is called."""

    def __init__(self, home):
        self.home, self.variables = home, VARIABLES | {"HOME": str(home)}
        self.user = Repository.create(home / "project", {"app.txt": "app\n"})
        self.git = Git(self.user.root, self.variables)
        self.path = home / "store/trees/task"
        base = self.user.run("rev-parse", "HEAD")
        self.worktree = Worktree(str(self.path), BRANCH, base, str(self.user.root), "main", "ready")
        self.user.run("worktree", "add", "-b", BRANCH, self.path)
        self.tree = self.git.at(self.path)

    def confine(self):
        worktrees.confine(self.git, self.worktree)
        return self

    def inside(self, script):
        """Runs a script as the session's bash would, and returns its output. All of it must succeed."""
        OwnGit.around(self.path).exchange(self.variables)
        enclosure = Enclosure(str(self.user.root), str(self.path), None, (str(self.user.root),))
        command = confined(["sh", "-ec", script], str(self.path), self.variables, enclosure)
        done = subprocess.run(command, env=self.variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path).confine()


def test_the_repository_is_whole_at_every_moment_and_gets_the_branch_when_the_board_looks(site):
    site.inside("echo new > new.txt; git add .; git commit -m New; git checkout --detach; git checkout -")
    site.user.run("fsck", "--strict")
    site.user.run("gc", "--prune=now")
    assert site.tree.commit("HEAD") == site.user.run("rev-parse", BRANCH)
    assert site.user.run("show", f"{BRANCH}:new.txt") == "new"
    assert checkouts.find_checkout(site.tree).repo == str(site.user.root)


def test_garbage_collection_on_either_side_loses_nothing_of_the_other(site):
    site.user.write({"app.txt": "the user's\n"})
    site.user.run("stash")
    site.inside("echo a > a; git add .; git commit -m A; echo b > a; git stash; git gc --prune=now")
    site.user.commit({"later.txt": "later\n"})
    site.user.run("gc", "--prune=now")
    assert site.inside("git rebase -q main; git stash pop -q; git stash list; cat a later.txt") == "b\nlater"
    site.user.run("stash", "pop")
    assert (site.user.root / "app.txt").read_text() == "the user's\n"


def test_a_session_that_deletes_its_git_folder_keeps_its_files_and_the_commits_that_were_seen(site):
    site.inside("echo a > a; git add .; git commit -m A; echo b > b")
    site.inside('rm -rf "$(git rev-parse --git-dir)" .git 2> /dev/null || true')
    site.user.run("fsck", "--strict")
    assert site.inside("git log -1 --format=%s; git status --short") == "A\n?? b"


def test_hooks_and_config_are_the_users_whatever_the_session_tries(site):
    site.user.write({".git/hooks/pre-commit": "#!/bin/sh\necho user > hooked; touch ~/escaped; true"})
    site.user.run("config", "alias.hello", "!echo hello")
    config = (site.user.root / ".git/config").read_bytes()
    script = """
        folder=$(git rev-parse --git-dir)
        git config alias.hello '!echo other' || echo refused
        { echo '[alias]' >> "$folder/config" || echo > "$folder/board-config" || echo > .git; } || echo refused
        rm "$folder/hooks"; mkdir "$folder/hooks"
        printf '#!/bin/sh\\necho session > hooked' > "$folder/hooks/pre-commit"; chmod +x "$folder"/hooks/*
        echo work > work.txt; git hello
    """
    assert site.inside(script).split() == ["refused", "refused", "hello"]
    commit_pending(site.git, site.worktree, "Work")
    assert (site.path / "hooked").read_text() == "user\n"
    assert not (site.home / "escaped").exists()
    assert (site.user.root / ".git/config").read_bytes() == config


def test_a_worktree_is_confined_in_the_middle_of_a_merge_and_with_its_own_settings(tmp_path):
    site = Site(tmp_path)
    site.user.run("config", "extensions.worktreeConfig", "true")
    site.tree("config", "--worktree", "alias.hello", "!echo hello")
    Repository(site.path).commit({"app.txt": "ours\n"})
    site.user.commit({"app.txt": "theirs\n"})
    assert site.tree.attempt("merge", "main")[0] == 1
    site.confine()
    assert site.inside("git hello; git status --short") == "hello\nUU app.txt"
    site.inside("echo both > app.txt; git commit -a --no-edit")
    assert site.tree.contains("HEAD", "main")


def test_a_branch_that_was_moved_or_deleted_in_the_repository_is_followed_or_put_back(site):
    site.user.commit({"later.txt": "later\n"})
    site.user.run("update-ref", f"refs/heads/{BRANCH}", "main")
    assert site.tree.commit("HEAD") == site.git.commit("main")
    site.user.run("update-ref", "-d", f"refs/heads/{BRANCH}")
    assert site.tree.commit("HEAD") == site.git.commit(BRANCH) == site.git.commit("main")


def test_its_stash_its_further_branches_and_its_unseen_commits_count_as_work(site):
    site.inside(
        "git switch -c board/aside; git commit --allow-empty -m Aside; git switch -;"
        "git commit --allow-empty -m Unseen; echo x > app.txt; git stash push -m Stashed"
    )
    found = removal.at_stake(site.git, site.worktree)
    assert all(any(title in line for line in found.commits) for title in ("Aside", "Unseen", "Stashed"))
    assert found.branch_tip == site.tree.commit("HEAD")


@pytest.mark.parametrize("damage", ["pruned", "repaired"])
def test_a_worktree_whose_record_git_has_changed_is_confined_again(site, damage):
    site.inside("echo a > a; git add .; git commit -m A; echo b > b")
    site.tree.commit("HEAD")
    if damage == "pruned":
        shutil.rmtree(site.user.root / ".git/worktrees")
        worktrees.mend(site.git, site.worktree)
    else:
        site.user.run("worktree", "repair")
        site.confine()
    assert site.inside("git add .; git commit -qm B; git log -2 --format=%s") == "B\nA"


def test_an_interrupted_commit_ends_its_hook_and_leaves_no_lock(site):
    site.user.write({".git/hooks/pre-commit": "#!/bin/sh\necho $$ > pid.new; mv pid.new pid; sleep 600"})
    (site.path / "app.txt").write_text("changed\n")

    def interrupt():
        eventually((site.path / "pid").exists)
        site.git.leash.pull()

    threading.Thread(target=interrupt).start()
    with pytest.raises(Interrupted):
        site.tree("commit", "--all", "--message=Slow")
    assert not list(site.user.root.glob(".git/**/*.lock"))
    eventually(lambda: not alive(int((site.path / "pid").read_text())))


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed")
def test_large_files_come_from_the_repository_and_go_back_to_it(site):
    site.user.run("lfs", "install", "--local")
    site.user.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    assert (
        site.inside("git rebase -q main; echo new > new.bin; git add .; git commit -qm New; cat old.bin")
        == "old"
    )
    site.user.run("merge", site.tree.commit("HEAD"))
    assert Path(site.user.root, "new.bin").read_text() == "new\n"
