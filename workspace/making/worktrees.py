"""Makes a session's worktree. In each function, `git` is at the repository's main checkout."""

import os
import shutil
import time
from pathlib import Path

from attrs import evolve, frozen

from ...domain.confinement.enclosure import Enclosure
from ...domain.errors import Code, Refusal
from ...domain.text import one_line, plural
from ...domain.worktree import Target, Worktree, branch_name
from .. import furnishings
from ..durability import flush
from ..files import delete_folder, files_at
from ..hooks import has_hook, hooks_in_checkout, run_hook, without_hooks, without_monitor
from ..own_git.folder import OwnGit
from ..remotes import strangers
from ..runner import Git
from ..unseen_files import ignored_paths, is_made_by_tools
from . import filters, registering
from .inherited_config import inherit_config
from .local_files import LocalFiles, bring, included_files
from .mending import git_folder_of, is_intact, source_of
from .pi_resources import bring_pi_resources
from .seeding import apply_seed
from .submodule_cloning import fill_submodules, follow_moved_submodules

# A row remembers only so many of the files that were copied in, the shallowest first.
_COPIED_KEPT = 200
# Git and Git LFS read these from the root of a checkout, tracked or not.
_FILES_FOR_GIT = (".gitattributes", ".gitignore", ".lfsconfig")
_SETTLED = "board-index-settled"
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


def is_fit(worktree: Worktree) -> bool:
    """True if a session can work in it as it is."""
    return worktree.status == "ready" and is_intact(worktree) and not furnishings.is_cleaned(worktree.path)


def choose_beginning(git: Git, worktree: Worktree) -> Beginning:
    """Decides where a worktree starts that is new, was merged or was deleted. It changes nothing."""
    if is_users_branch(git, worktree):
        name = branch_name(worktree.branch, worktree.path.rpartition("-")[2])
        beginning = choose_beginning(git, evolve(worktree, branch=name))
        note = f"Its branch is {name}, as you have a {worktree.branch} of your own by now."
        return evolve(beginning, note=_joined([note, beginning.note]))
    if worktree.status == "planned":
        if worktree.branch.startswith("board/") and git.commit("refs/heads/board"):
            # Git can't have both a branch and a folder of branches by one name.
            worktree = evolve(worktree, branch=f"agent-{worktree.branch}")
        if worktree.seed:
            return Beginning(
                worktree,
                worktree.seed.head,
                _behind_upstream(git, worktree.target, worktree.seed.head),
            )
    elif git.commit(f"refs/heads/{worktree.branch}"):
        lost = (
            "Its folder had been deleted, and was made again from its branch. Uncommitted work went with it."
        )
        had_folder = worktree.status == "ready" and not worktree.is_branch_only
        return Beginning(evolve(worktree, is_branch_only=False), None, lost if had_folder else None)
    # Never the source's HEAD as it is now: the user may have changed branch while this was queued.
    base = git.commit(worktree.target.ref) or git("rev-parse", "--verify", worktree.base or "HEAD")
    lost = "Its folder and its branch had been deleted, so it starts afresh."
    notes = [
        lost if worktree.status == "ready" else None,
        _behind_upstream(git, worktree.target, base),
    ]
    return Beginning(evolve(worktree, base=base, seed=None), base, _joined(notes))


def is_users_branch(git: Git, worktree: Worktree) -> bool:
    """True if the user has made a branch by the name that they chose for a worktree, while that had none."""
    ref = f"refs/heads/{worktree.branch}"
    if (
        worktree.status == "ready"
        or worktree.branch.startswith(("board/", "agent-board/"))
        or not git.commit(ref)
    ):
        return False
    moves = git.look_up("log", "--walk-reflogs", "--no-show-signature", "--format=%gs", ref, "--") or ""
    return not moves.endswith(" by agent-board")


def begin_at_targets_tip(git: Git, worktree: Worktree) -> Worktree:
    """Moves a worktree that has no commits of its own to where its target now is. Edits in it stay."""
    tree, tip = git.at(worktree.path), git.commit(worktree.target.ref)
    if (
        tip is None
        or worktree.base in (None, tip)
        or worktree.seed
        or tree.commit("HEAD") not in (worktree.base, tip)
    ):
        return worktree
    filters.write_files(without_hooks(tree), "reset", "--quiet", "--keep", "--no-recurse-submodules", tip)
    follow_moved_submodules(tree, [Path(worktree.source)], worktree.base or tip)
    return evolve(worktree, base=tip)


def register(git: Git, worktree: Worktree, new_branch_at: str | None) -> None:
    """Makes the branch, git's record and an empty folder."""
    if worktree.status == "planned":
        # A spare, or an attempt that failed, may have left one.
        delete_folder(OwnGit.beside(worktree.path).home)
    if new_branch_at:
        create_branch(git, worktree, new_branch_at)
    tip = new_branch_at or git("rev-parse", "--verify", f"refs/heads/{worktree.branch}")
    registering.register(git, Path(worktree.path), tip, worktree.branch)


def create_branch(git: Git, worktree: Worktree, commit: str) -> None:
    # Unlike `worktree add -B`, this does not mind a record that an earlier attempt left.
    git(
        "update-ref",
        "--create-reflog",
        "-m",
        "branch: Created by agent-board",
        f"refs/heads/{worktree.branch}",
        commit,
    )


def check_out(git: Git, worktree: Worktree, *, is_spare: bool = False) -> None:
    """Fills a registered worktree with its commit's files, and a new one with its seed's uncommitted work.

    It runs the user's filters, but no hook, and for a spare not even their file system monitor.
    """
    tree, source = git.at(worktree.path), source_of(git, worktree)
    (strangers.disarm if worktree.is_strangers else inherit_config)(tree, source)
    furnishings.begin(tree, target=worktree.target)
    attributes = bring_untracked_attributes(tree, source)
    quick = without_hooks(without_monitor(tree) if is_spare else tree).using(*_IN_PARALLEL)
    filters.write_files(quick, "reset", "--quiet", "--hard", "--no-recurse-submodules")
    if worktree.status == "planned" and worktree.seed:
        apply_seed(quick, worktree.seed, target=worktree.target)
    furnishings.record_paths(quick, attributes)


def settle_index(git: Git, worktree: Worktree) -> None:
    """Has git look once more at the files that it checked out in the same second as it wrote the index.

    Until then it doubts them at every command, and behind a fence `git add` stores each of them anew.
    """
    folder = git_folder_of(worktree)
    if (folder / _SETTLED).exists() or time.time() < int((folder / "index").stat().st_mtime) + 1:
        return
    without_hooks(git.at(worktree.path)).attempt("update-index", "-q", "--unmerged", "--refresh")
    (folder / _SETTLED).touch()


def furnish(
    git: Git,
    worktree: Worktree,
    enclosure: Enclosure | None,
    subfolder: str | None = ".",
    copied_ahead: LocalFiles | None = None,
    *,
    runs_hook: bool = True,
) -> tuple[Worktree, str | None]:
    """Adds what git does not check out: submodules and the user's local files. Then runs `post-checkout`.

    From that hook on, git runs in the `enclosure` there. `subfolder` is where Pi will run, or None if no Pi
    will. `copied_ahead` has the local files that it got while it was a spare. Returns the worktree with what
    was copied, and a note on whatever could not be had.
    """
    tree, source = git.at(worktree.path), source_of(git, worktree)
    hooks = source.path_of("hooks")
    seed = worktree.seed if worktree.status == "planned" else None
    joined = [Path(each.taken_from) for each in worktree.carried if seed and each.taken_from]
    notes: list[str | None] = [*fill_submodules(tree, source.folder, seed, joined)]
    if worktree.is_strangers:
        OwnGit.beside(worktree.path).enclose(enclosure)
        return worktree, _joined([strangers.NOTE, *notes])
    brought, earlier = bring_local_files(tree, source, hooks, subfolder), copied_ahead or LocalFiles()
    if brought.failures:
        notes.append(f"Not copied from your checkout: {one_line(', '.join(brought.failures), 300)}.")
    notes.append(filters.filter_again(without_hooks(tree)))
    furnishings.record_paths(tree, {*earlier.paths, *brought.paths})
    OwnGit.beside(worktree.path).enclose(enclosure)
    if runs_hook and has_hook(source, "post-checkout", folder=hooks):
        head = tree("rev-parse", "HEAD")
        notes.append(run_hook(tree, "post-checkout", ["0" * len(head), head, "1"]))
        furnishings.record_changes(tree)
    origin = worktree.seed and worktree.status == "planned" and worktree.seed.taken_from
    if origin and (discarded := OwnGit.beside(origin).discarded_paths()):
        # Its commits are its origin's too.
        OwnGit.beside(worktree.path).note_discarded(discarded)
    flush(tree.folder / path for path in (*earlier.paths, *brought.paths))
    return _with_copied(worktree, [*earlier.included, *brought.included]), _joined(notes)


def with_files_copied_by_set_up(git: Git, worktree: Worktree) -> Worktree:
    """Counts as copied each ignored file of a worktree that has just been set up, if the user has one too."""
    tree, source = git.at(worktree.path), source_of(git, worktree).folder
    tops = (path for path in ignored_paths(tree) if os.path.lexists(source / path))
    files = (
        file
        for top in tops
        if not is_made_by_tools(tree.folder / top)
        for file in files_at(tree.folder / top)
    )
    paths = (file.relative_to(tree.folder) for file in files)
    return _with_copied(worktree, [str(path) for path in paths if (source / path).is_file()])


def _with_copied(worktree: Worktree, paths: list[str]) -> Worktree:
    copied = sorted({*worktree.copied, *paths}, key=lambda path: (path.count("/"), path))
    return evolve(worktree, copied=tuple(copied[:_COPIED_KEPT]))


def bring_local_files(tree: Git, source: Git, hooks: Path, subfolder: str | None) -> LocalFiles:
    """Copies those of the user's local files that the worktree lacks. `hooks` is their folder of hooks."""
    included = bring(tree, source, included_files(source), with_edits=False)
    brought = [included, bring(tree, source, files_for_git(source.folder, hooks), with_edits=False)]
    if subfolder is not None:
        brought.append(bring_pi_resources(tree, source, Path(subfolder)))
    paths = [path for each in brought for path in each.paths]
    return LocalFiles(paths, [failure for each in brought for failure in each.failures], included.paths)


def files_for_git(checkout: Path, hooks: Path) -> list[Path]:
    return [*hooks_in_checkout(checkout, hooks), *map(Path, _FILES_FOR_GIT)]


def enclose(worktree: Worktree, enclosure: Enclosure | None) -> None:
    """Has git run in an enclosure there from now on. Once it has been confined, it stays so."""
    if not was_confined(worktree) or (enclosure and not enclosure.is_fence):
        OwnGit.beside(worktree.path).enclose(enclosure)


def was_confined(worktree: Worktree) -> bool:
    own = OwnGit.beside(worktree.path)
    enclosure = own.ties().enclosure if own.exists else None
    return enclosure is not None and not enclosure.is_fence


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


def bring_untracked_attributes(tree: Git, source: Git) -> list[str]:
    """Copies a .gitattributes that the user has not committed, which decides how files are checked out."""
    name = ".gitattributes"
    if not (source.folder / name).is_file() or any(
        checkout.look_up("cat-file", "-e", f"HEAD:{name}") is not None for checkout in (source, tree)
    ):
        return []
    shutil.copy(source.folder / name, tree.folder)
    return [name]


def _behind_upstream(git: Git, target: Target, start: str) -> str | None:
    """Returns a note if work that begins at `start` lacks commits that the user has fetched for `target`."""
    upstream = f"{target}@{{upstream}}"
    count = (
        target
        and not target.remote
        and git.look_up("rev-list", "--count", "--end-of-options", upstream, f"^{start}", "--")
    )
    if not count or count == "0":
        return None
    name = git("rev-parse", "--abbrev-ref", upstream)
    return f"It started from {target}, which was {plural(int(count), 'commit')} behind {name}."


def _joined(notes: list[str | None]) -> str | None:
    return " ".join(filter(None, notes)) or None
