"""A worktree's submodules, which are clones of their own and so go when the worktree does."""

from pathlib import Path

from ..domain.errors import Code, Refusal
from ..domain.worktree import Worktree
from .checkouts import uncommitted
from .git_folders import git_folder
from .own_git.folder import OwnGit
from .own_git.object_sharing import LARGE_FILES, share_objects
from .runner import Git


def submodules(git: Git) -> dict[str, str]:
    """Returns the name of each submodule that has a folder, by that folder's path."""
    if not (git.folder / ".gitmodules").exists():
        return {}
    listing = git.look_up("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    entries = (entry.split("\n", 1) for entry in (listing or "").split("\0") if entry)
    return {
        path: key.removeprefix("submodule.").removesuffix(".path")
        for key, path in entries
        if (git.folder / path).is_dir()
    }


def checked_out_submodules(git: Git) -> list[tuple[str, Git]]:
    """Returns the path of each submodule that has been cloned, with a git that runs in it."""
    cloned = (path for path in submodules(git) if (git.folder / path / ".git").exists())
    return [(path, git.at(git.folder / path)) for path in cloned]


def update_hint(checkout: Git, before: str, after: str) -> str | None:
    """Returns what the user must do if a merge into their checkout moved a submodule, as git leaves it."""
    within = [f":(literal){path}" for path in submodules(checkout)]
    options = ("-r", "-z", "--name-only", "--ignore-submodules=none")
    if not within or not (moved := checkout.names("diff-tree", *options, before, after, "--", *within)):
        return None
    return (
        f"It moved the submodule {', '.join(moved)}: "
        f"run `git submodule update --init --recursive` in {checkout.folder}."
    )


def copy_commits_home(tree: Git, source: Path, branch: str) -> None:
    """Fetches each submodule's new commits into the user's clone of it, onto `branch`, or refuses."""
    for path, inner in checked_out_submodules(tree):
        users_clone = tree.at(source / path)
        _require_committed(path, inner)
        copy_commits_home(inner, users_clone.folder, branch)
        if (users_clone.folder / ".git").exists():
            share_objects(git_folder(inner.folder), git_folder(users_clone.folder), (LARGE_FILES,))
            if not users_clone.commit(inner("rev-parse", "HEAD")):
                users_clone("fetch", "--quiet", str(inner.folder), f"+HEAD:refs/heads/{branch}")
        elif inner("log", "--format=%h", "HEAD", "--not", "--remotes"):
            raise Refusal(
                f"The submodule {path} has commits that exist only in the worktree. Push them first.",
                Code.WRONG_STATE,
            )


def has_commits_to_copy_home(tree: Git, source: Path) -> bool:
    """Changes nothing, and refuses uncommitted changes as `copy_commits_home` does."""
    for path, inner in checked_out_submodules(tree):
        _require_committed(path, inner)
        if has_commits_to_copy_home(inner, source / path):
            return True
    return bool(commits_only_here(tree, source))


def _require_committed(path: str, submodule: Git) -> None:
    if uncommitted(submodule):
        raise Refusal(
            f"The submodule {path} has uncommitted changes. Have the session commit them there.",
            Code.WRONG_STATE,
        )


def rescue_dormant_clones(git: Git, worktree: Worktree) -> None:
    """Like `copy_commits_home`, for the clones that are left of submodules whose folders have gone."""
    for clone, users_clone in _dormant_clones(git, worktree):
        if not _unsaved_commits(clone, users_clone, "HEAD"):
            continue
        if not users_clone.folder.is_dir():
            raise Refusal(
                f"A submodule has commits that exist only in {clone.folder}. Push them from there first.",
                Code.WRONG_STATE,
            )
        share_objects(clone.folder, users_clone.folder, (LARGE_FILES,))
        # A fetch would start another git in the clone, which fails for want of its work tree.
        clone(
            "push", "--quiet", "--no-verify", str(users_clone.folder), f"+HEAD:refs/heads/{worktree.branch}"
        )


def commits_only_in_dormant_clones(git: Git, worktree: Worktree) -> list[str]:
    return [
        f"{line} in the submodule {clone.folder.name}"
        for clone, users_clone in _dormant_clones(git, worktree)
        for line in _unsaved_commits(clone, users_clone, "HEAD", "--all")
    ]


def _dormant_clones(git: Git, worktree: Worktree) -> list[tuple[Git, Git]]:
    """Returns each clone that git keeps for a worktree but no folder uses, with the user's clone of the same.

    They are in the worktree's git folder, where they outlast `submodule deinit` or a deleted folder.
    """
    found, own = [], OwnGit.beside(worktree.path).folder
    source = git.at(worktree.source if Path(worktree.source).is_dir() else git.folder)
    for head in (own / "modules").rglob("HEAD"):
        clone = _in_git_folder(git, head.parent)
        if (head.parent / "objects").is_dir() and not _has_folder(clone):
            users = source.path_of(str(head.parent.relative_to(own)))
            found.append((clone, _in_git_folder(git, users)))
    return found


def _in_git_folder(git: Git, folder: Path) -> Git:
    # Git would refuse to run if the work tree that the clone names is gone.
    return git.at(folder).using(GIT_DIR=str(folder), GIT_WORK_TREE=str(folder))


def _has_folder(clone: Git) -> bool:
    folder = clone.look_up("config", "core.worktree")
    return folder is not None and (clone.folder / folder / ".git").exists()


def _unsaved_commits(clone: Git, users_clone: Git, *tips: str) -> list[str]:
    """Returns a line for each commit that neither the clone's remote nor the user's clone has."""
    # A clone that was cut short has no HEAD yet.
    unpushed = clone(
        "log", "--ignore-missing", "--no-show-signature", "--format=%h %s", *tips, "--not", "--remotes"
    )
    return [line for line in unpushed.splitlines() if not users_clone.commit(line.split()[0])]


def commits_only_here(tree: Git, source: Path) -> list[str]:
    """Returns a line for each commit of a submodule that neither its remote nor the user's clone has."""
    found = []
    for path, inner in checked_out_submodules(tree):
        found += [
            f"{line} in {path}" for line in _unsaved_commits(inner, tree.at(source / path), "HEAD", "--all")
        ]
        found += [f"{line} in {path}" for line in commits_only_here(inner, source / path)]
    return found
