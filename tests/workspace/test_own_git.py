"""A worktree's own git folder, with real git. Nothing here is fenced, so only that folder keeps the user's safe."""

import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from agent_board.domain.confinement.enclosure import Enclosure
from agent_board.domain.errors import Refusal
from agent_board.workspace import checkouts
from agent_board.workspace.making import mending, worktrees
from agent_board.workspace.own_git import users_side
from agent_board.workspace.own_git.exchange import exchange_around
from agent_board.workspace.own_git.folder import OwnGit
from agent_board.workspace.own_git.private_work import keep_objects
from agent_board.workspace.removing import removal
from agent_board.workspace.runner import Interrupted
from support.confinement import needs_bubblewrap
from support.made_worktree import MadeWorktree
from support.rig import alive, eventually
from support.scratch_repository import VARIABLES, Repository

BRANCH = "board/tree"


class Site:
    """The user's repository, and one session's worktree."""

    def __init__(self, home):
        self.home = home
        self.user = Repository.create(home / "project", {"app.txt": "app\n"})
        self.tree = MadeWorktree(self.user)

    def inside(self, script, mark="session"):
        """Runs a script as the session's bash would, and returns its output. All of it must succeed."""
        exchange_around(self.tree.root, VARIABLES)
        options = {"cwd": self.tree.root, "env": VARIABLES | {"AGENT_BOARD_MARK": mark}}
        done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def users_git(self):
        """Returns all in the user's git folder but its objects, and the session's branch."""
        files = (path for path in self.user.root.glob(".git/**/*") if path.is_file())
        return {path: path.read_bytes() for path in files if not {"objects", "board"} & set(path.parts)}

    def commits_at_stake(self):
        return {line.split(" ", 1)[1] for line in removal.at_stake(self.user.git, self.tree.worktree).commits}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_the_repository_is_whole_at_every_moment_and_gets_the_branch_when_the_board_looks(site):
    site.inside("echo new > new.txt; git add .; git commit -m New; git checkout --detach; git checkout -")
    site.user.run("fsck", "--strict")
    site.user.run("gc", "--prune=now")
    assert site.tree.git.commit("HEAD") == site.user.run("rev-parse", BRANCH)
    assert site.user.run("show", f"{BRANCH}:new.txt") == "new"
    assert checkouts.find_checkout(site.tree.git).repo == str(site.user.root)


def test_a_commit_by_hand_is_in_the_repository_at_once_and_the_users_own_hook_runs_too(site):
    site.user.write({".git/hooks/reference-transaction": f"#!/bin/sh\ncat >> {site.home}/moves"})
    site.inside("git commit --allow-empty -m Mine", mark="")
    assert site.user.run("log", "-1", "--format=%s", BRANCH) == "Mine"
    assert BRANCH in (site.home / "moves").read_text()


def test_nothing_that_git_does_in_the_worktree_changes_the_users(site):
    site.user.write(
        {"app.txt": "mine\n", ".git/info/exclude": "*.log\n", ".git/hooks/pre-push": "#!/bin/sh\n"}
    )
    for command in ("stash", "branch keep", "tag v1"):
        site.user.run(*command.split())
    before = site.users_git()
    site.inside("""
        git config user.email other@example.invalid; git remote add fork ../fork; git stash clear
        git branch -D keep; git tag -d v1; git switch main; git commit --allow-empty -m Mine; git switch -
        echo other > "$(git rev-parse --git-path hooks)/pre-push"
        echo other >> "$(git rev-parse --git-path info/exclude)"; git gc --prune=now
    """)
    assert site.tree.changed() == []
    assert site.users_git() == before
    assert site.inside("git config user.email; git branch --list keep") == "other@example.invalid"


def test_a_hook_that_runs_git_init_with_git_dir_set_leaves_no_repository_bare(site):
    scratch = f"mkdir -p {site.home}/scratch; cd {site.home}/scratch"
    site.user.write({".git/hooks/pre-commit": f"#!/bin/sh\n{scratch}; git init --quiet"})
    site.inside("echo a > a; git add .; git commit -m A; echo b > b")
    assert site.user.run("config", "core.bare") == "false"
    assert site.tree.committed() == ["a", "b"]


def test_each_copy_follows_the_users_unless_the_session_has_changed_it(site):
    def write_hooks(text):
        site.user.write(
            {f".git/hooks/{name}": f"#!/bin/sh\necho {text}" for name in ("pre-push", "pre-rebase")}
        )

    write_hooks("old")
    for name in ("followed", "moved", "deleted"):
        site.user.run("branch", name)
    site.inside("""
        git switch moved; git commit --allow-empty -m Mine; git switch -; git gc
        printf '#!/bin/sh\\necho mine' > "$(git rev-parse --git-path hooks)/pre-rebase"
    """)
    site.user.commit({"later": ""})
    write_hooks("new")
    for command in ("branch -f followed", "branch -f moved", "branch -D deleted", "config alias.hi !echo"):
        site.user.run(*command.split())
    tips = site.inside("git branch --list followed moved deleted --format='%(refname:short) %(subject)'")
    assert tips.splitlines() == ["followed Change", "moved Mine"]
    assert site.inside("git rev-parse followed") == site.user.run("rev-parse", "main")
    assert site.inside("git hook run pre-push 2>&1; git hook run pre-rebase 2>&1; git hi hi").split() == [
        "new",
        "mine",
        "hi",
    ]


def test_a_copy_of_a_branch_does_not_move_while_it_is_checked_out(site):
    site.inside("git switch main")
    site.user.commit({"later": ""})
    assert site.inside("git status --short") == ""
    assert site.tree.changed() == []
    site.inside(f"git switch {BRANCH}")
    assert site.inside("git rev-parse main") == site.user.run("rev-parse", "main")


def test_work_that_the_session_has_put_on_its_copy_of_main_is_still_its_work(site):
    site.inside("git switch main; echo a > a; git add .; git commit -m A")
    assert site.tree.changed() == ["a"]
    assert site.tree.committed() == ["a"]


def test_a_remotes_branch_is_as_the_latest_fetch_on_either_side_left_it(site):
    origin = site.user.copy(site.home / "origin")
    site.user.run("remote", "add", "origin", origin.root)
    origin.commit({"one": ""})
    site.inside("git fetch")
    origin.commit({"two": ""})
    site.user.run("fetch")
    site.user.run("remote", "set-head", "origin", "main")
    assert site.inside("git rev-parse origin/main") == origin.run("rev-parse", "main")
    assert site.inside("git symbolic-ref refs/remotes/origin/HEAD") == "refs/remotes/origin/main"


@pytest.mark.parametrize(
    "hook", ["-> ../../tools/check", '#!/bin/sh\nexec "$(dirname "$0")/../../tools/check"']
)
def test_a_hook_that_finds_files_from_where_it_lies_still_finds_them(site, hook):
    site.user.write({"tools/check": "#!/bin/sh\necho checked > result", ".git/hooks/pre-commit": hook})
    assert site.inside("git commit -q --allow-empty -m A; cat result") == "checked"


def test_no_git_is_started_for_a_command_while_no_ref_has_moved(site, monkeypatch):
    monkeypatch.setattr(users_side, "_TICK_NS", -1)
    exchange_around(site.tree.root, VARIABLES)
    monkeypatch.delattr(subprocess, "run")
    exchange_around(site.tree.root, VARIABLES)
    assert (site.tree.root / "app.txt").exists()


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
    site.inside('rm -rf "$(git rev-parse --git-dir)"')
    site.user.run("fsck", "--strict")
    assert "restored" in mending.mend(site.user.git, site.tree.worktree)
    assert (
        site.inside("git log -1 --format=%s; git status --short; git branch --list main") == "A\n?? b\n  main"
    )


def test_an_ordinary_worktree_is_converted_in_the_middle_of_a_merge_and_with_its_own_settings(site):
    site.tree.remove()
    site.user.run("worktree", "add", "-b", BRANCH, site.tree.root)
    site.user.run("config", "extensions.worktreeConfig", "true")
    site.tree.run("config", "--worktree", "alias.hello", "!echo hello")
    site.tree.commit({"app.txt": "ours\n"})
    site.user.commit({"app.txt": "theirs\n"})
    assert site.tree.git.attempt("merge", "main")[0] == 1
    assert mending.mend(site.user.git, site.tree.worktree) is None
    assert site.inside("git hello; git status --short") == "hello\nUU app.txt"
    site.inside("echo both > app.txt; git commit -a --no-edit; git branch private")
    assert site.tree.git.contains("HEAD", "main")
    assert site.user.run("branch", "--list", "private") == ""


def test_a_branch_that_was_moved_or_deleted_in_the_repository_is_followed_or_put_back(site):
    site.user.commit({"later.txt": "later\n"})
    site.user.run("update-ref", f"refs/heads/{BRANCH}", "main")
    assert site.tree.git.commit("HEAD") == site.user.git.commit("main")
    site.user.run("update-ref", "-d", f"refs/heads/{BRANCH}")
    assert site.tree.git.commit("HEAD") == site.user.git.commit(BRANCH) == site.user.git.commit("main")


@pytest.mark.parametrize("event", ["none", "session's gc", "user's gc", "repair", "prune", "folder deleted"])
def test_its_stash_its_further_branches_and_its_tags_count_as_work(site, event):
    site.inside("""
        git switch -c aside; git commit --allow-empty -m Aside; git switch --detach main
        git commit --allow-empty -m Tagged; git tag -m Tag v1; git switch board/tree
        git commit --allow-empty -m Unseen; echo x > app.txt; git stash push -m Stashed
    """)
    site.user.commit({"later": ""})
    match event:
        case "session's gc":
            site.inside("git gc --prune=now")
        case "user's gc":
            site.user.run("gc", "--prune=now")
        case "repair":
            site.user.run("worktree", "repair")
        case "prune":
            shutil.rmtree(site.user.root / ".git/worktrees")
        case "folder deleted":
            shutil.rmtree(site.tree.root)
            site.user.run("worktree", "prune")
    assert site.commits_at_stake() >= {"Aside", "Tagged", "Unseen", "On board/tree: Stashed"}


def test_what_the_session_has_only_fetched_or_has_pushed_is_no_work(site):
    origin = site.user.copy(site.home / "origin")
    origin.commit({"theirs": ""})
    origin.run("tag", "v2")
    site.user.run("remote", "add", "origin", origin.root)
    site.inside("git fetch --tags; git switch -c fix; git commit --allow-empty -m Fix; git push origin fix")
    assert site.commits_at_stake() == set()


@needs_bubblewrap
@pytest.mark.parametrize("is_fence", [True, False], ids=["fenced", "confined"])
def test_an_interrupted_commit_ends_its_hook_and_leaves_no_lock(site, is_fence):
    project, badge = str(site.user.root), str(site.home / "badge") if is_fence else None
    worktrees.enclose(site.tree.worktree, Enclosure(project, str(site.tree.root), (project,), None, badge))
    hook = f"#!/bin/sh\ntouch {project}/escaped; echo $$ > pid.new; mv pid.new pid; sleep 600"
    site.user.write({".git/hooks/pre-commit": hook})
    site.tree.write({"app.txt": "changed\n"})
    git = site.tree.git.using(HOME=str(site.home))

    def interrupt():
        eventually((site.tree.root / "pid").exists)
        git.leash.pull()

    threading.Thread(target=interrupt).start()
    with pytest.raises(Interrupted):
        git("commit", "--all", "--message=Slow")
    assert not list(mending.git_folder_of(site.tree.worktree).glob("**/*.lock"))
    assert not (site.user.root / "escaped").exists()
    eventually(lambda: not alive(int((site.tree.root / "pid").read_text())))


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed")
def test_large_files_come_from_the_repository_and_go_back_to_it(site):
    site.user.run("lfs", "install", "--local")
    site.user.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    script = (
        "git lfs install --local >&2; git rebase -q main; echo new > new.bin; git add .; git commit -qm New"
    )
    assert site.inside(f"{script}; cat old.bin") == "old"
    site.user.run("merge", site.tree.git.commit("HEAD"))
    assert Path(site.user.root, "new.bin").read_text() == "new\n"


def add_origin(site):
    origin = site.user.copy(site.home / "origin")
    site.user.run("remote", "add", "origin", f"file://{origin.root}")
    return origin


def test_a_branch_on_a_shallow_fetch_is_held_back_until_its_history_is_whole(site):
    origin = add_origin(site)
    for name in "abc":
        origin.commit({name: name})
    site.inside("git fetch --depth=1 origin main; git reset --hard origin/main; echo work > work")
    with pytest.raises(Refusal, match="git fetch --unshallow"):
        site.tree.committed()
    for command in ("fsck --strict", "gc", "pull --ff-only origin main"):
        site.user.run(*command.split())
    assert "work" in site.tree.committed()


@pytest.mark.parametrize("mark", ["", "session"])
def test_a_commit_that_the_user_adds_to_the_branch_is_never_dropped(site, mark):
    site.user.run("checkout", "--ignore-other-worktrees", BRANCH)
    site.user.commit({"users": "mine\n"})
    site.user.run("checkout", "main")
    users = site.user.run("rev-parse", BRANCH)
    commit = "git tag t; git commit --allow-empty -m Its"
    subprocess.run(
        ["sh", "-ec", commit], cwd=site.tree.root, env=VARIABLES | {"AGENT_BOARD_MARK": mark}, check=True
    )
    with pytest.raises(Refusal, match=f"git merge {users[:12]}"):
        site.tree.committed()
    assert site.user.run("rev-parse", BRANCH) == users
    site.inside(f"git merge --no-edit {users}")
    assert site.tree.committed() == ["users"]


def test_an_amend_by_hand_reaches_the_repository(site):
    site.inside("git commit --allow-empty -m One; git commit --allow-empty --amend -m Two", mark="")
    assert site.user.run("log", "--format=%s", f"main..{BRANCH}") == "Two"


def test_a_stash_a_side_branch_and_the_index_outlast_garbage_collection_on_both_sides(site):
    site.user.run("switch", "-c", "feature")
    site.user.commit({"feature": "feature\n"})
    site.user.run("switch", "main")
    site.inside("""
        git switch -c side feature; git commit --allow-empty -m Side; git switch -
        echo s > s; git add s; git stash; git gc; git commit --allow-empty -m A
    """)
    site.inside("git gc; git checkout feature -- feature")
    keep_objects(OwnGit.beside(site.tree.root), VARIABLES)
    for command in ("branch -D feature", "reflog expire --expire=now --all", "gc --prune=now"):
        site.user.run(*command.split())
    site.inside("git gc --prune=now; git log -p side; git commit -m B; git stash pop")
    assert site.inside("git show HEAD:feature; cat s") == "feature\ns"


def test_a_setting_of_the_users_can_be_replaced_or_removed_and_the_rest_still_follow(site):
    add_origin(site)
    site.user.run("remote", "add", "old", "../old")
    site.user.write({".more": "[alias]\nmore = !echo more\n"})
    site.user.run("config", "include.path", "../.more")
    site.inside("git remote set-url origin ../fork; git remote remove old")
    site.user.run("config", "alias.hi", '!echo "hi"')
    found = site.inside("git remote; git remote get-url --push --all origin; git hi; git more")
    assert found.split() == ["origin", "../fork", "hi", "more"]


def test_a_hook_finds_its_helper_in_the_git_folder(site):
    hook = '#!/bin/sh\n. "$(git rev-parse --git-common-dir)/helper.sh"'
    site.user.write({".git/helper.sh": "echo helped > result", ".git/hooks/pre-commit": hook})
    assert site.inside("git commit -q --allow-empty -m A; cat result") == "helped"


def test_after_a_repair_no_commit_is_made_from_the_wrong_index(site):
    site.user.run("worktree", "repair")
    commit = ["git", "commit", "--allow-empty", "-m", "Deletes all"]
    assert subprocess.run(commit, cwd=site.tree.root, env=VARIABLES, capture_output=True).returncode
    assert site.inside("git status --short") == ""


def test_any_ref_and_any_further_worktree_counts_as_work(site):
    site.inside(f"""
        git worktree add --detach {site.home}/extra; git -C {site.home}/extra commit --allow-empty -m Further
        git update-ref refs/backup/one $(git commit-tree -m Backup HEAD^{{tree}})
        git clone . ../scratch; git -C ../scratch commit --allow-empty -m Scratch
        git remote add scratch ../scratch; git fetch scratch; git branch keep scratch/{BRANCH}
        echo x > app.txt; git stash push -m Stashed
    """)
    assert site.commits_at_stake() == {"Further", "Backup", "Scratch", "On board/tree: Stashed"}
