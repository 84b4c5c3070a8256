"""A worktree's submodules, which are clones of their own and so go when the worktree does."""

from pathlib import Path

from ..domain.errors import Code, Refusal
from .checkouts import uncommitted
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


def clone_submodules(tree: Git, source: Path) -> None:
    """Fills a new worktree's submodules, from the clones in the checkout `source` where it has them."""
    for path, name in submodules(tree).items():
        update = ("submodule", "update", "--init", "--", path)
        if (source / path / ".git").exists():
            # The user's own clone is at hand, needs no login and has the commits that were never pushed.
            tree("-c", "protocol.file.allow=always", "-c", f"submodule.{name}.url={source / path}", *update)
            if origin := tree.at(source / path).look_up("remote", "get-url", "origin"):
                tree.at(tree.folder / path).attempt("remote", "set-url", "--", "origin", origin)
        else:
            tree(*update)
        if (tree.folder / path / ".git").exists():
            clone_submodules(tree.at(tree.folder / path), source / path)


def copy_commits_home(tree: Git, source: Path, branch: str) -> None:
    """Fetches each submodule's new commits into the user's clone of it, onto `branch`, or refuses."""
    for path, inner in checked_out_submodules(tree):
        users_clone = tree.at(source / path)
        if uncommitted(inner):
            raise Refusal(
                f"The submodule {path} has uncommitted changes. Have the session commit them there.",
                Code.WRONG_STATE,
            )
        copy_commits_home(inner, users_clone.folder, branch)
        if (users_clone.folder / ".git").exists():
            if not users_clone.commit(inner("rev-parse", "HEAD")):
                users_clone("fetch", "--quiet", str(inner.folder), f"+HEAD:refs/heads/{branch}")
        elif inner("log", "--format=%h", "HEAD", "--not", "--remotes"):
            raise Refusal(
                f"The submodule {path} has commits that exist only in the worktree. Push them first.",
                Code.WRONG_STATE,
            )


def commits_only_here(tree: Git, source: Path) -> list[str]:
    """Returns a line for each commit of a submodule that neither its remote nor the user's clone has."""
    found = []
    for path, inner in checked_out_submodules(tree):
        users_clone = tree.at(source / path)
        unpushed = inner("log", "--format=%h %s", "HEAD", "--all", "--not", "--remotes").splitlines()
        found += [f"{line} in {path}" for line in unpushed if not users_clone.commit(line.split()[0])]
        found += [f"{line} in {path}" for line in commits_only_here(inner, source / path)]
    return found
