"""Makes and mends a session's worktree. In each function, `git` is at the repository's main checkout."""

import os
import shutil
import time
from pathlib import Path

from attrs import evolve, frozen

from ..domain.errors import Code, Refusal
from ..domain.worktree import Worktree
from .checkouts import work_so_far
from .confinement.own_git import OwnGit, give_own_git, was_confined
from .hooks import run_hook
from .runner import Git
from .submodules import clone_submodules

# A row remembers only so many of the files that were copied in, the shallowest first.
_COPIED_KEPT = 200


@frozen
class Beginning:
    """How a worktree that has no folder is to begin."""

    worktree: Worktree
    # None if it goes on from its own branch.
    new_branch_at: str | None
    note: str | None = None


def require_repository(git: Git) -> None:
    if not git.folder.is_dir():
        raise Refusal(
            f"The repository {git.folder} is gone. Put it back there, or delete the row.", Code.WRONG_STATE
        )


def is_intact(worktree: Worktree) -> bool:
    """True if the folder is there and git still has its record of it."""
    try:
        return git_folder_of(worktree).is_dir()
    except OSError:
        return False


def git_folder_of(worktree: Worktree) -> Path:
    """Returns the folder in which git keeps an intact worktree's HEAD and index."""
    record = os.fsdecode(Path(worktree.path, ".git").read_bytes()).removeprefix("gitdir:").strip()
    return Path(worktree.path, record)


def is_fit(worktree: Worktree) -> bool:
    """True if a session can work in it as it is."""
    return worktree.status == "ready" and is_intact(worktree) and not legacy_marker(worktree).exists()


def needs_mending(worktree: Worktree) -> bool:
    return worktree.status == "ready" and Path(worktree.path).exists() and not is_intact(worktree)


def legacy_marker(worktree: Worktree) -> Path:
    """Returns the file that version 0.1.0 kept beside a worktree for as long as that was half made."""
    return Path(f"{worktree.path}.unfinished")


def choose_beginning(git: Git, worktree: Worktree) -> Beginning:
    """Decides where a worktree starts that is new, was merged or was deleted. It changes nothing."""
    if worktree.status == "planned":
        if worktree.seed_from and Path(worktree.seed_from).is_dir():
            worktree = evolve(worktree, seed=work_so_far(git.at(worktree.seed_from), worktree.copied))
        if worktree.seed:
            return Beginning(worktree, worktree.seed.head)
    elif git.commit(f"refs/heads/{worktree.branch}"):
        lost = (
            "Its folder had been deleted, and was made again from its branch. Uncommitted work went with it."
        )
        return Beginning(worktree, None, lost if worktree.status == "ready" else None)
    # Never the source's HEAD as it is now: the user may have changed branch while this was queued.
    base = git.commit(f"refs/heads/{worktree.target}") or git(
        "rev-parse", "--verify", worktree.base or "HEAD"
    )
    lost = "Its folder and its branch had been deleted, so it starts afresh."
    return Beginning(
        evolve(worktree, base=base, seed=None), base, lost if worktree.status == "ready" else None
    )


def register(git: Git, worktree: Worktree, new_branch_at: str | None) -> None:
    """Makes the branch, git's record and an empty folder."""
    Path(worktree.path).parent.mkdir(0o700, exist_ok=True)
    if new_branch_at:
        # Unlike `worktree add -B`, this does not mind a record that an earlier attempt left.
        git(
            "update-ref",
            "-m",
            "branch: Created by agent-board",
            f"refs/heads/{worktree.branch}",
            new_branch_at,
        )
    _add_without_files(git, Path(worktree.path), worktree.branch)


def check_out(git: Git, worktree: Worktree) -> None:
    """Fills a registered worktree with its branch's files, and a new one with its seed's uncommitted work."""
    tree = git.at(worktree.path).using("checkout.workers=0")
    tree("reset", "--quiet", "--hard", "--no-recurse-submodules")
    if worktree.status == "planned" and worktree.seed:
        tree("read-tree", "-u", "--reset", "--no-recurse-submodules", worktree.seed.tree)
        tree("reset", "--quiet", "--no-recurse-submodules")


def furnish(git: Git, worktree: Worktree) -> tuple[Worktree, str | None]:
    """Runs the post-checkout hook, clones submodules and copies included files.

    Returns the worktree with what was copied, and a note if the hook failed.
    """
    tree = git.at(worktree.path)
    source = git.at(worktree.source if Path(worktree.source).is_dir() else git.folder)

    def hook_arguments() -> list[str]:
        head = tree("rev-parse", "HEAD")
        return ["0" * len(head), head, "1"]

    complaint = run_hook(git, "post-checkout", hook_arguments, inside=tree)
    clone_submodules(tree, source.folder)
    copied = sorted(_copy_included(source, tree.folder), key=lambda path: path.count("/"))
    return evolve(worktree, copied=tuple(copied[:_COPIED_KEPT])), complaint


def confine(git: Git, worktree: Worktree) -> bool:
    """Gives a confined session's intact worktree a git folder of its own. False if it has one already."""
    if was_confined(Path(worktree.path)):
        return False
    give_own_git(Path(worktree.path), worktree.branch, git.variables)
    return True


def next_clock_tick(worktree: Worktree) -> int:
    """Returns the file system's time, once that has passed the time of every change so far."""
    probe = Path(worktree.path, ".git")

    def now() -> int:
        probe.touch()
        return probe.stat().st_ctime_ns

    began, patience = now(), time.monotonic() + 2
    while (tick := now()) == began and time.monotonic() < patience:
        time.sleep(0.001)
    return tick


def mend(git: Git, worktree: Worktree) -> str | None:
    """Gives a folder that git has forgotten its record back, with its files untouched. Returns a note."""
    folder, stand_in = Path(worktree.path), Path(f"{worktree.path}-mend")
    if is_intact(worktree) or not folder.exists():
        return None
    # Without its .git file this is not the worktree, only a folder that something made in its place.
    is_replacement = not (folder / ".git").exists()
    is_confined = was_confined(folder)
    if not git.commit(f"refs/heads/{worktree.branch}"):
        git("branch", "--no-track", worktree.branch, worktree.base or "HEAD")
    shutil.rmtree(stand_in, ignore_errors=True)
    _add_without_files(git, stand_in, worktree.branch)
    tree = git.at(folder).using(GIT_DIR=str(stand_in / ".git"), GIT_WORK_TREE=str(folder))
    tree("reset", "--quiet", "--no-recurse-submodules")
    if is_replacement:
        restore_missing_files(tree)
    # Last, so that after a kill the folder does not pass for a worktree whose files were all deleted.
    (stand_in / ".git").replace(folder / ".git")
    stand_in.rmdir()
    git("worktree", "repair", worktree.path)
    if is_confined:
        confine(git, worktree)
    if is_replacement:
        return (
            "Its folder had been deleted, and was filled again from its branch. "
            "Uncommitted work went with it."
        )
    return "Git had lost its record of this worktree. It was restored, with the files as they were."


def restore_missing_files(tree: Git) -> None:
    """Puts back the tracked files that are gone, which a merge would otherwise delete from the target."""
    tree("checkout-index", "-z", "--stdin", stdin=tree("ls-files", "-z", "--deleted"))


def _add_without_files(git: Git, folder: Path, branch: str) -> None:
    if own := OwnGit.around(git.folder):
        # A confined worktree's git folder is not the repository.
        git = git.at(own.repository).using(GIT_DIR=str(own.repository))
    # Forced twice: git may still have the path on its books, even locked by an add that was cut short.
    git("worktree", "add", "--quiet", "--force", "--force", "--no-checkout", str(folder), branch)


def _copy_included(source: Git, destination: Path) -> list[str]:
    """Copies the ignored files that .worktreeinclude names, and returns their paths."""
    if not (source.folder / ".worktreeinclude").is_file():
        return []
    wanted = source("ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude")
    _, ignored, _ = source.attempt("check-ignore", "-z", "--stdin", stdin=wanted)
    paths = [path for path in ignored.split("\0") if path and not path.endswith("/")]
    for path in paths:
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source.folder / path, destination / path, follow_symlinks=False)
    return paths
