"""Makes and mends a session's worktree. In each function, `git` is at the repository's main checkout."""

import os
import shutil
import time
from pathlib import Path

from attrs import evolve, frozen

from ...domain.errors import Code, Refusal
from ...domain.text import one_line, plural
from ...domain.worktree import Worktree
from .. import furnishings
from ..checkouts import work_so_far
from ..confinement.own_git import OwnGit, give_own_git, was_confined
from ..git_folders import git_folder
from ..hooks import hooks_in_checkout, run_hook, without_hooks, without_monitor
from ..runner import Git
from . import filters
from .inherited_config import inherit_config
from .local_files import LocalFiles, bring, included_files
from .pi_resources import bring_pi_resources
from .seeding import apply_seed
from .submodule_cloning import fill_submodules

# A row remembers only so many of the files that were copied in, the shallowest first.
_COPIED_KEPT = 200
# Git and Git LFS read these from the root of a checkout, tracked or not.
_FILES_FOR_GIT = (".gitattributes", ".gitignore", ".lfsconfig")
# Files are written on every core, unless they are so few that starting the workers would cost more.
_IN_PARALLEL = ("checkout.workers=0", "checkout.thresholdForParallelism=500")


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
        return Path(worktree.path, ".git").is_file() and git_folder_of(worktree).is_dir()
    # RuntimeError is how pathlib reports a loop of links.
    except (OSError, RuntimeError):
        return False


def git_folder_of(worktree: Worktree) -> Path:
    """Returns the folder in which git keeps an intact worktree's HEAD and index."""
    return git_folder(Path(worktree.path))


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
        if worktree.branch.startswith("board/") and git.commit("refs/heads/board"):
            # Git can't have both a branch and a folder of branches by one name.
            worktree = evolve(worktree, branch=f"agent-{worktree.branch}")
        if worktree.seed_from and Path(worktree.seed_from).is_dir():
            worktree = evolve(worktree, seed=work_so_far(git.at(worktree.seed_from), worktree.copied))
        if worktree.seed:
            return Beginning(
                worktree, worktree.seed.head, _behind_upstream(git, worktree.target, worktree.seed.head)
            )
    elif git.commit(f"refs/heads/{worktree.branch}"):
        lost = (
            "Its folder had been deleted, and was made again from its branch. Uncommitted work went with it."
        )
        had_folder = worktree.status == "ready" and not worktree.is_branch_only
        return Beginning(evolve(worktree, is_branch_only=False), None, lost if had_folder else None)
    # Never the source's HEAD as it is now: the user may have changed branch while this was queued.
    base = git.commit(f"refs/heads/{worktree.target}") or git(
        "rev-parse", "--verify", worktree.base or "HEAD"
    )
    lost = "Its folder and its branch had been deleted, so it starts afresh."
    notes = [lost if worktree.status == "ready" else None, _behind_upstream(git, worktree.target, base)]
    return Beginning(evolve(worktree, base=base, seed=None), base, _joined(notes))


def register(git: Git, worktree: Worktree, new_branch_at: str | None) -> None:
    """Makes the branch, git's record and an empty folder."""
    Path(worktree.path).parent.mkdir(0o700, exist_ok=True)
    if new_branch_at:
        create_branch(git, worktree, new_branch_at)
    add_without_files(source_of(git, worktree), Path(worktree.path), worktree.branch)


def create_branch(git: Git, worktree: Worktree, commit: str) -> None:
    # Unlike `worktree add -B`, this does not mind a record that an earlier attempt left.
    git("update-ref", "-m", "branch: Created by agent-board", f"refs/heads/{worktree.branch}", commit)


def source_of(git: Git, worktree: Worktree) -> Git:
    """Returns git in the checkout that a worktree came from, or in the main one if that has gone.

    `git worktree add` must run there, as it copies that checkout's own settings and sparse patterns. A
    confined worktree is no source, as to git it is another repository.
    """
    source = Path(worktree.source)
    return git.at(source) if (source / ".git").exists() and not was_confined(source) else git


def check_out(git: Git, worktree: Worktree, *, is_spare: bool = False) -> None:
    """Fills a registered worktree with its commit's files, and a new one with its seed's uncommitted work.

    It runs the user's filters, but no hook, and for a spare not even their file system monitor.
    """
    tree, source = git.at(worktree.path), source_of(git, worktree)
    inherit_config(tree, source)
    furnishings.begin(tree, target=worktree.target)
    attributes = bring_untracked_attributes(tree, source)
    quick = without_hooks(without_monitor(tree) if is_spare else tree).using(*_IN_PARALLEL)
    filters.write_files(quick, "reset", "--quiet", "--hard", "--no-recurse-submodules")
    if worktree.status == "planned" and worktree.seed:
        apply_seed(quick, worktree.seed, target=worktree.target)
    furnishings.record_paths(quick, attributes)


def furnish(
    git: Git, worktree: Worktree, subfolder: str | None = ".", copied_ahead: LocalFiles | None = None
) -> tuple[Worktree, str | None]:
    """Adds what git does not check out: submodules and the user's local files. Then runs `post-checkout`.

    `subfolder` is where Pi will run, or None if no Pi will. `copied_ahead` has the local files that it got
    while it was a spare. Returns the worktree with what was copied, and a note on whatever could not be had.
    """
    tree, source = git.at(worktree.path), source_of(git, worktree)
    hooks = source.path_of("hooks")
    notes: list[str | None] = [
        *fill_submodules(tree, source.folder, worktree.seed if worktree.status == "planned" else None)
    ]
    brought, earlier = bring_local_files(tree, source, hooks, subfolder), copied_ahead or LocalFiles()
    if brought.failures:
        notes.append(f"Not copied from your checkout: {one_line(', '.join(brought.failures), 300)}.")
    notes.append(filters.filter_again(without_hooks(tree)))
    furnishings.record_paths(tree, {*earlier.paths, *brought.paths})
    if os.access(hooks / "post-checkout", os.X_OK):
        head = tree("rev-parse", "HEAD")
        notes.append(run_hook(source, "post-checkout", lambda: ["0" * len(head), head, "1"], inside=tree))
        furnishings.record_changes(tree)
    copied = sorted(
        {*worktree.copied, *earlier.included, *brought.included}, key=lambda path: (path.count("/"), path)
    )
    return evolve(worktree, copied=tuple(copied[:_COPIED_KEPT])), _joined(notes)


def bring_local_files(tree: Git, source: Git, hooks: Path, subfolder: str | None) -> LocalFiles:
    """Copies those of the user's local files that the worktree lacks. `hooks` is their folder of hooks."""
    for_git = [*hooks_in_checkout(source.folder, hooks), *map(Path, _FILES_FOR_GIT)]
    included = bring(tree, source, included_files(source), with_edits=False)
    brought = [included, bring(tree, source, for_git, with_edits=False)]
    if subfolder is not None:
        brought.append(bring_pi_resources(tree, source, Path(subfolder)))
    paths = [path for each in brought for path in each.paths]
    return LocalFiles(paths, [failure for each in brought for failure in each.failures], included.paths)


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
    add_without_files(source_of(git, worktree), stand_in, worktree.branch)
    tree = git.at(folder).using(GIT_DIR=str(stand_in / ".git"), GIT_WORK_TREE=str(folder))
    inherit_config(git.at(stand_in), source_of(git, worktree))
    tree("reset", "--quiet", "--no-recurse-submodules")
    if is_replacement:
        restore_missing_files(tree)
    # Last, so that after a kill the folder does not pass for a worktree whose files were all deleted.
    (stand_in / ".git").replace(folder / ".git")
    stand_in.rmdir()
    git("worktree", "repair", worktree.path)
    # The list of furnishings went with the record. A seed's files are as old as they are.
    if worktree.set_up and not (worktree.seed or is_replacement):
        furnishings.begin(git.at(folder), target=worktree.target)
        furnishings.record_changes(git.at(folder), made_before_ns=worktree.set_up.ended)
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


def add_without_files(git: Git, folder: Path, start: str) -> None:
    """Adds an empty worktree at `start`, which is a branch, or a commit at which to detach HEAD."""
    if own := OwnGit.around(git.folder):
        # A confined worktree's git folder is not the repository.
        git = git.at(own.repository).using(GIT_DIR=str(own.repository))
    # Forced twice: git may still have the path on its books, even locked by an add that was cut short.
    git("worktree", "add", "--quiet", "--force", "--force", "--no-checkout", str(folder), start)


def bring_untracked_attributes(tree: Git, source: Git) -> list[str]:
    """Copies a .gitattributes that the user has not committed, which decides how files are checked out."""
    name = ".gitattributes"
    if not (source.folder / name).is_file() or any(
        checkout.look_up("cat-file", "-e", f"HEAD:{name}") is not None for checkout in (source, tree)
    ):
        return []
    shutil.copy(source.folder / name, tree.folder)
    return [name]


def _behind_upstream(git: Git, target: str | None, start: str) -> str | None:
    """Returns a note if work that begins at `start` lacks commits that the user has fetched for `target`."""
    upstream = f"{target}@{{upstream}}"
    count = target and git.look_up("rev-list", "--count", "--end-of-options", upstream, f"^{start}", "--")
    if not count or count == "0":
        return None
    name = git("rev-parse", "--abbrev-ref", upstream)
    return f"It started from {target}, which was {plural(int(count), 'commit')} behind {name}."


def _joined(notes: list[str | None]) -> str | None:
    return " ".join(filter(None, notes)) or None
