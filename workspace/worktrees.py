"""Making, mending and removing a session's worktree. `git` is at the repository's main checkout."""

import shutil
from pathlib import Path

from attrs import evolve

from ..domain.errors import Refusal
from ..domain.text import one_line, plural
from ..domain.worktree import Worktree
from .checkouts import uncommitted, work_so_far
from .runner import Git, GitFailed
from .submodules import clone_submodules, commits_only_here
from .unseen_files import unseen_files

_COPIED_KEPT = 200


def require_repository(git: Git) -> None:
    if not git.folder.is_dir():
        raise Refusal(f"The repository {git.folder} is gone. Put it back there, or delete the row.")


def is_intact(worktree: Worktree) -> bool:
    try:
        record = Path(worktree.path, ".git").read_text().removeprefix("gitdir:").strip()
    except OSError:
        return False
    return Path(worktree.path, record).is_dir()


def create(git: Git, worktree: Worktree) -> tuple[Worktree, str | None]:
    """Also makes one again that was merged or deleted. Returns it with what the user should know."""
    source = git.at(worktree.source if Path(worktree.source).is_dir() else git.folder)
    branch, note = f"refs/heads/{worktree.branch}", None
    if worktree.status == "planned" and worktree.seed_from and Path(worktree.seed_from).is_dir():
        worktree = evolve(worktree, seed=work_so_far(git.at(worktree.seed_from), worktree.copied))
    if worktree.status == "planned":
        start = [
            "-B",
            worktree.branch,
            worktree.path,
            worktree.seed.head if worktree.seed else _starting_point(git, worktree),
        ]
        worktree = worktree if worktree.seed else evolve(worktree, base=start[-1])
    elif git.commit(branch):
        start = [worktree.path, worktree.branch]
        note = (
            "Its folder had been deleted, and was made again from its branch. Uncommitted work went with it."
        )
    else:
        base = _starting_point(git, worktree)
        start = ["-b", worktree.branch, worktree.path, base]
        note = (
            None
            if worktree.status == "merged"
            else "Its folder and its branch had been deleted, so it starts afresh."
        )
        worktree = evolve(worktree, base=base, seed=None)
    Path(worktree.path).parent.mkdir(0o700, exist_ok=True)
    # Forced twice: git may still have the path on its books, even locked by an add that was cut short.
    git("-c", "checkout.workers=0", "worktree", "add", "--quiet", "--force", "--force", *start)
    tree = git.at(worktree.path)
    if worktree.status == "planned" and worktree.seed:
        tree("read-tree", "-u", "--reset", worktree.seed.tree)
        tree("reset", "--quiet")
    clone_submodules(tree, source.folder)
    copied = sorted(_copy_included(source, tree.folder), key=lambda path: path.count("/"))
    return evolve(worktree, status="ready", copied=tuple(copied[:_COPIED_KEPT])), note


def _starting_point(git: Git, worktree: Worktree) -> str:
    """Never the source's HEAD as it is now: the user may have changed branch while this was queued."""
    return git.commit(f"refs/heads/{worktree.target}") or git(
        "rev-parse", "--verify", worktree.base or "HEAD"
    )


def _copy_included(source: Git, destination: Path) -> list[str]:
    if not (source.folder / ".worktreeinclude").is_file():
        return []
    wanted = source("ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude")
    _, ignored, _ = source.attempt("check-ignore", "-z", "--stdin", stdin=wanted)
    paths = [path for path in ignored.split("\0") if path and not path.endswith("/")]
    for path in paths:
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source.folder / path, destination / path, follow_symlinks=False)
    return paths


def mend(git: Git, worktree: Worktree) -> str | None:
    """Gives a folder that git has forgotten its record back, with its files untouched."""
    if is_intact(worktree) or not Path(worktree.path).exists():
        return None
    # Without its .git file this is not the worktree, only a folder that something made in its place.
    remade = not Path(worktree.path, ".git").exists()
    stand_in = Path(f"{worktree.path}-mend")
    start = [str(stand_in), worktree.branch]
    if not git.commit(f"refs/heads/{worktree.branch}"):
        start = ["-b", worktree.branch, str(stand_in), worktree.base or "HEAD"]
    git("worktree", "add", "--quiet", "--force", "--force", "--no-checkout", *start)
    (stand_in / ".git").replace(Path(worktree.path, ".git"))
    stand_in.rmdir()
    git("worktree", "repair", worktree.path)
    tree = git.at(worktree.path)
    tree("reset", "--quiet")
    if remade:
        # Or every tracked file would count as deleted, and a merge would delete it.
        tree("checkout-index", "-z", "--stdin", stdin=tree("ls-files", "-z", "--deleted"))
        return (
            "Its folder had been deleted, and was filled again from its branch. "
            "Uncommitted work went with it."
        )
    return "Git had lost its record of this worktree. It was restored, with the files as they were."


def unmerged_work(git: Git, worktree: Worktree) -> list[str]:
    """What removing the worktree and its branch would destroy."""
    exists = Path(worktree.path).exists()
    if worktree.status == "planned" or not (exists or git.folder.exists()):
        return []
    try:
        mend(git, worktree)
        tree = git.at(worktree.path)
        files = uncommitted(tree, worktree.copied) if exists else []
        tips = list(
            filter(
                None, (git.commit(f"refs/heads/{worktree.branch}"), tree.commit("HEAD") if exists else None)
            )
        )
        # Other sessions' branches are no safe home: they can be purged too.
        elsewhere = ("--not", "--exclude=board/*", "--branches", "--remotes", "--tags")
        home = filter(None, [git.commit(f"refs/heads/{worktree.target}")])
        commits = git("log", "--format=%h %s", *tips, *elsewhere, *home, "--").splitlines() if tips else []
        commits += commits_only_here(tree, Path(worktree.source)) if exists else []
        unseen = unseen_files(tree, worktree) if exists else []
    except GitFailed as error:
        return [f"whatever is in {worktree.path}, which git can't read ({error})"]
    found = ((files, "uncommitted file"), (commits, "unmerged commit"), (unseen, "ignored file"))
    return [
        f"{plural(len(items), noun)} ({one_line(', '.join(items), 200)})" for items, noun in found if items
    ]


def remove(git: Git, worktree: Worktree, *, branch: bool) -> None:
    """Only this worktree's record goes: `git worktree prune` would take the user's too."""
    # Renamed first, so that what a kill leaves of it is never taken for the worktree.
    doomed = Path(f"{worktree.path}.removing")
    shutil.rmtree(doomed, ignore_errors=True)
    if Path(worktree.path).exists():
        Path(worktree.path).rename(doomed)
    git.attempt("worktree", "remove", "--force", "--force", worktree.path)
    if branch:
        git.attempt("branch", "--delete", "--force", worktree.branch)
    shutil.rmtree(doomed, ignore_errors=True)
