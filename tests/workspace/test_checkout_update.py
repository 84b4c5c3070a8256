"""Updating the user's checkout gives what git would, spares their work, and survives a kill anywhere."""

import errno
import itertools
import os
from contextlib import contextmanager, suppress

import pytest
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.worktree import Seed
from agent_board.workspace import runner
from agent_board.workspace.landing import target_branch
from agent_board.workspace.landing.checkout_update import swapping
from agent_board.workspace.landing.checkout_update.plan import InTheWay, TargetMoved, Update
from agent_board.workspace.landing.checkout_update.staging import stage
from agent_board.workspace.runner import Git, Interrupted
from support.scratch_repository import Repository

ODD = ['a b\n\t"c', "-dash", ":(top)*", "日本", os.fsdecode(b"\xff\xfe")]
OLD = {
    ".gitattributes": "*.crlf text eol=crlf\n*.id ident\n*.up filter=up\n",
    ".gitignore": "*.log\n",
    **dict.fromkeys(
        ["same", "other", "edited", "gone/deep/file", "to-folder", "to-link", "renamed"], "old\n"
    ),
    **dict.fromkeys(["to-file/x", "folder-to-link/x", "in/a", "out/a", "out/b", ODD[0]], "old\n"),
    "link": "-> same",
    "link-to-folder": "-> in",
    "program": "#!old\n",
}
CHANGES = {
    **dict.fromkeys(["gone", "to-folder", "link-to-folder", "renamed", "out/b"]),
    **dict.fromkeys(["edited", "new/deep/file", "to-folder/x", "to-file", "link-to-folder/a", *ODD], "new\n"),
    **dict.fromkeys(["in/a", "out/a", "out/c", "a.crlf", "a.up"], "new\n"),
    "new-name": "old\n",
    "to-link": "-> nowhere",
    "folder-to-link": "-> in",
    "link": "-> other",
    "program": "plain\n",
    "new-program": "#!new\n",
    "a.id": "$Id$\n",
}


def prepared(root, old, changes, gitlink=False):
    """Returns a repository on `main`, with the changes on the branch `next`."""
    repository = Repository.create(root, old)
    repository.run("config", "filter.up.smudge", "tr a-z A-Z")
    repository.run("config", "filter.up.clean", "tr A-Z a-z")
    repository.run("switch", "-c", "next")
    repository.commit(changes)
    if gitlink:
        repository.run("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
        repository.run("commit", "-m", "Add a submodule")
    repository.run("switch", "main")
    return repository


def update_of(repository):
    return Update("id", "main", *repository.run("rev-parse", "main", "next").split(), "merge")


def advance(repository, update):
    target_branch.advance(repository.git, None, str(repository.root), update)


def merge(repository, *seeds):
    update = update_of(repository)
    stage(repository.git, update, seeds)
    advance(repository, update)


def litter(repository):
    return [*repository.root.rglob("*agent-board*"), *repository.root.rglob("*.lock")]


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(runner, "_SETTINGS", ("-c", "core.quotePath=false"))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("all") / "repo", OLD, CHANGES, gitlink=True)


@pytest.fixture
def repository(original, tmp_path):
    return original.copy(tmp_path / "repo")


def assert_merges_like_git(repository, twin):
    twin.run("update-index", "-q", "--refresh")
    twin.run("merge", "--ff-only", "next")
    merge(repository)
    assert repository.state() == twin.state()
    assert not litter(repository)


@pytest.mark.parametrize(
    "command",
    [
        "status",
        "sparse-checkout set --cone in",
        "sparse-checkout set --cone --sparse-index in",
        "sparse-checkout set --no-cone /* !/out/a",
        "update-index --split-index",
        "update-index --index-version 4",
        "update-index --skip-worktree edited same",
        "update-index --assume-unchanged edited same",
        "config core.autocrlf input",
    ],
)
def test_every_kind_of_change_lands_as_git_would_land_it(repository, tmp_path, command):
    twin = repository.copy(tmp_path / "twin")
    for each in (repository, twin):
        each.run("update-index", "-q", "--refresh")
    repository.run(*command.split())
    # With a sparse index, git itself leaves out a file that takes the place of a folder outside the cone.
    twin.run(*command.replace("--sparse-index", "").split())
    assert_merges_like_git(repository, twin)


def test_new_attributes_apply_to_the_files_that_come_with_them(tmp_path):
    changes = {".gitattributes": "*.txt text eol=crlf\n", "a.txt": "new\n", "sub/b.up": "new\n"}
    repository = prepared(
        tmp_path / "repo", {"a.txt": "old\n", "sub/.gitattributes": "*.up filter=up\n"}, changes
    )
    assert_merges_like_git(repository, repository.copy(tmp_path / "twin"))


def test_a_linked_worktree_can_be_the_checkout(repository, tmp_path):
    twin = repository.copy(tmp_path / "twin")
    repository.run("switch", "--detach")
    repository.run("worktree", "add", tmp_path / "linked", "main")
    assert_merges_like_git(Repository(tmp_path / "linked"), twin)
    assert not litter(repository)


def test_unrelated_edits_survive(repository, tmp_path):
    repository.write({"same": "staged\n", "added": "staged\n", "intended": "mine\n"})
    repository.run("add", "same", "added")
    repository.run("add", "-N", "intended")
    repository.write({"same": "unstaged\n", "other": None, "gone/untracked": "mine\n", "new/a.log": "mine\n"})
    assert_merges_like_git(repository, repository.copy(tmp_path / "twin"))


@pytest.mark.parametrize(
    ("path", "text", "command", "afterwards"),
    [
        ("edited", "mine\n", "status", {}),
        ("edited", "mine\n", "add edited", {"edited": "old\n"}),
        ("edited", "old\n", "update-index --assume-unchanged edited", {"edited": "mine\n"}),
        ("edited", "old\n", "update-index --skip-worktree edited", {"edited": "mine\n"}),
        ("renamed", "mine\n", "status", {}),
        ("new-name", "mine\n", "status", {}),
        ("new-name", "mine\n", "add -N new-name", {}),
        ("to-file/a.log", "ignored\n", "status", {}),
        ("new", "-> in", "status", {}),
        ("new", "only in the index\n", "add new", {"new": None}),
        ("to-file/mine", "only in the index\n", "add to-file", {"to-file/mine": None}),
        ("module/mine", "only in the index\n", "add module", {"module": None}),
    ],
)
def test_work_in_the_way_is_refused_and_untouched(repository, path, text, command, afterwards):
    repository.write({path: text})
    repository.run(*command.split())
    repository.write(afterwards)
    before = repository.state()
    with pytest.raises(InTheWay) as refused:
        merge(repository)
    assert (refused.value.code, refused.value.details["files"]) == (Code.IN_THE_WAY, [path])
    assert repository.state() == before
    assert not litter(repository)


def test_what_is_staged_in_the_way_at_the_last_moment_is_refused_too(repository):
    update = update_of(repository)
    stage(repository.git, update, ())
    repository.write({"new": "only in the index\n"})
    repository.run("add", "new")
    repository.write({"new": None})
    with pytest.raises(InTheWay):
        advance(repository, update)
    assert repository.run("status", "--porcelain") == "AD new"


def test_a_seeds_files_give_way_only_while_unchanged(repository):
    repository.write({"edited": "seed\n", "new-name": "seed\n"})
    repository.run("add", "-A")
    seed = Seed(repository.run("rev-parse", "HEAD"), repository.run("write-tree"))
    repository.run("reset")
    repository.write({"edited": "later\n"})
    with pytest.raises(InTheWay, match="uncommitted edited in"):
        merge(repository, seed)
    repository.write({"edited": "seed\n"})
    merge(repository, seed)
    assert repository.run("status", "--porcelain") == ""


@contextmanager
def before_each_effect(action):
    """Calls `action` before each git command and each change to the file system, except its own."""
    is_acting = False

    def watched(function):
        def call(*arguments, **options):
            nonlocal is_acting
            # What is relative to a descriptor is the deleting of the staging folder, file by file.
            if not is_acting and options.get("dir_fd") is None:
                is_acting = True
                try:
                    action()
                finally:
                    is_acting = False
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace", "mkdir", "rmdir", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        patch.setattr(Git, "attempt", watched(Git.attempt))
        yield


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """A small update that is staged, with the checkout's files before and after it."""
    home = tmp_path_factory.mktemp("staged")
    old = {"edited": "old\n", "turns": "old\n", "same": "old\n"}
    repository = prepared(home / "repo", old, {"edited": "new\n", "turns": None, "turns/x": "new\n"})
    update, twin = update_of(repository), repository.copy(home / "twin")
    twin.run("reset", "--hard", "next")
    stage(repository.git, update, ())
    return repository, update, repository.files(), twin.files()


@pytest.fixture(scope="module")
def killed(staged, tmp_path_factory):
    """Copies of the repository in each state that a kill can leave, during a swap or a roll-back."""
    repository, update, _, _ = staged
    home, copies = tmp_path_factory.mktemp("killed"), {}

    def keep_copy(checkout):
        names = frozenset(path.relative_to(checkout.root) for path in checkout.root.rglob("*"))
        state = names, (checkout.root / ".git/refs/heads/main").read_text()
        if state not in copies:
            copies[state] = checkout.copy(home / str(len(copies)))

    swapped, undone = repository.copy(home / "swapped"), repository.copy(home / "undone")
    with before_each_effect(lambda: keep_copy(swapped)):
        advance(swapped, update)
    hook = {".git/hooks/reference-transaction": '#!/bin/sh\nrm "$0"; exit 1\n'}
    undone.write(hook)
    with before_each_effect(lambda: keep_copy(undone)), pytest.raises(Refusal):
        advance(undone, update)
    assert len(copies) > 15
    return list(copies.values())


@pytest.mark.parametrize("meanwhile", ["nothing", "edit", "commit"])
def test_a_kill_at_any_point_leaves_a_whole_checkout_with_the_users_work(staged, killed, tmp_path, meanwhile):
    _, update, old, new = staged
    for number, each in enumerate(killed):
        repository = each.copy(tmp_path / str(number))
        mine = {"nothing": {}, "edit": {"edited": "mine\n"}, "commit": {"same": "mine\n"}}[meanwhile]
        repository.write(mine)
        if meanwhile == "commit":
            repository.write({".git/index.lock": None, ".git/hooks": None})
            repository.run("commit", "-m", "Mine", "same")
        with suppress(Refusal, TargetMoved):
            advance(repository, update)
        whole = new if swapping.has_happened(repository.git, update) else old
        assert repository.files() == whole | dict.fromkeys(mine, (33188, b"mine\n")), number
        assert repository.run("status", "--porcelain") == (" M edited" if meanwhile == "edit" else ""), number
        assert not litter(repository), number


def test_a_full_disk_at_any_point_leaves_a_whole_checkout(staged, tmp_path):
    original, update, old, new = staged
    for failing in itertools.count():
        repository, calls = original.copy(tmp_path / str(failing)), itertools.count()

        def fail_once(calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with before_each_effect(fail_once):
                advance(repository, update)
        except OSError:
            assert repository.files() == old, failing
        else:
            assert repository.files() == new, failing
        assert (repository.run("status", "--porcelain"), litter(repository)) == ("", []), failing
        if next(calls) <= failing:
            break
    assert failing > 15


def test_a_swap_that_is_interrupted_rolls_back_before_it_gives_up(staged, tmp_path, monkeypatch):
    repository, update, old = staged[0].copy(tmp_path / "copy"), staged[1], staged[2]
    move_branch = swapping.move_branch
    monkeypatch.setattr(
        swapping, "move_branch", lambda git, update: (git.leash.pull(), move_branch(git, update))
    )
    with pytest.raises(Interrupted):
        advance(repository, update)
    assert (repository.files(), litter(repository)) == (old, [])


@pytest.mark.parametrize("undo", [("reset", "--hard"), ("clean", "-fd")])
def test_what_the_user_takes_back_after_a_kill_never_passes_for_merged(staged, killed, tmp_path, undo):
    _, update, old, new = staged
    for number, each in enumerate(killed):
        repository = each.copy(tmp_path / str(number))
        if swapping.has_happened(repository.git, update):
            continue
        if undo[0] == "reset":
            repository.write({".git/index.lock": None, ".git/hooks": None})
        repository.run(*undo)
        with suppress(Refusal, TargetMoved):
            advance(repository, update)
        assert repository.files() == (new if swapping.has_happened(repository.git, update) else old), number
        assert (repository.run("status", "--porcelain"), litter(repository)) == ("", []), number
