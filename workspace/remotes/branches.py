"""Works out which remote, and which branch there, is meant. `git` is at one of the user's checkouts."""

import hashlib
import os
from contextlib import suppress

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ...domain.worktree import Target, Worktree
from ..runner import Git
from .fetching import ask_default_branch


def choose_remote(git: Git, branch: str, asked_for: str | None) -> str:
    """Returns the remote that was asked for, or else the one that `git push` would use on this branch."""
    remotes = remotes_of(git)
    if asked_for is None:
        for key in (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"):
            # A dot is the repository itself, which has the branch already.
            if (configured := git.look_up("config", "--get", key)) not in (None, "", "."):
                return str(configured)
    if not remotes:
        raise Refusal(
            f"{git.folder} has no remote to push to. Add one with `git remote add origin URL`.",
            Code.NOT_FOUND,
        )
    if asked_for is None and len(remotes) == 1:
        return remotes[0]
    name = "origin" if asked_for is None else asked_for
    if name not in remotes:
        raise Refusal(
            f"There is no remote “{one_line(name, 60)}”. Give --remote one of these: {', '.join(remotes)}.",
            Code.NOT_FOUND,
        )
    return name


def remotes_of(git: Git) -> list[str]:
    return git("remote").splitlines()


def on_remote(git: Git, remote: str, branch: str) -> Target:
    """Git's settings may give an address in place of a remote's name, and no ref can have that in it."""
    if remote in remotes_of(git):
        return Target(branch, remote)
    return Target(branch, f"remote-{hashlib.sha256(os.fsencode(remote)).hexdigest()[:8]}", remote)


def upstream_of(git: Git, branch: str) -> Target | None:
    """Returns the remote branch that a local one pulls from, or else its namesake on a remote."""
    layout = "--format=%(refname) %(upstream:remoteref) %(upstream:remotename)"
    for line in git("for-each-ref", layout, f"refs/heads/{branch}").splitlines():
        ref, theirs, remote = line.split(" ", 2)
        if ref == f"refs/heads/{branch}" and theirs.startswith("refs/heads/") and remote not in ("", "."):
            return on_remote(git, remote, theirs.removeprefix("refs/heads/"))
    return namesake_of(git, branch)


def namesake_of(git: Git, branch: str) -> Target | None:
    """Returns where a branch would be pushed, whether or not it is there. None if there is no telling."""
    with suppress(Refusal):
        return on_remote(git, choose_remote(git, branch, None), branch)
    return None


def known_default_branch(git: Git, remote: str) -> Target | None:
    ref = git.look_up("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD")
    return Target(ref.removeprefix(f"refs/remotes/{remote}/"), remote) if ref else None


def default_branch(git: Git, remote: str) -> Target | None:
    """It may ask the remote."""
    return known_default_branch(git, remote) or ask_default_branch(git, remote)


def main_remote(git: Git) -> str | None:
    """Returns the remote that the checked-out branch follows."""
    branch = git.look_up("symbolic-ref", "--quiet", "--short", "HEAD") or "HEAD"
    upstream = upstream_of(git, branch)
    return upstream.source if upstream else None


def spelled_with_remote(git: Git, name: str) -> Target | None:
    """Reads a name such as origin/main."""
    remote = max((each for each in remotes_of(git) if name.startswith(f"{each}/")), key=len, default=None)
    return Target(name.removeprefix(f"{remote}/"), remote) if remote else None


def is_branch_name(git: Git, name: str) -> bool:
    is_plain = name.isprintable() and not name.startswith(("-", "refs/")) and name not in ("HEAD", "@")
    return is_plain and git.look_up("check-ref-format", f"refs/heads/{name}") is not None


def branch_in_the_way(git: Git, name: str) -> str | None:
    """Git can't have both a branch and a folder of branches by one name."""
    branches = git("for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{name.partition('/')[0]}")
    clashing = (
        each for each in branches.split() if f"{name}/".startswith(f"{each}/") or each.startswith(f"{name}/")
    )
    return next(clashing, None)


def addresses_of(git: Git, source: str, *, for_push: bool = False) -> list[str]:
    """Returns a remote's address as it is written in the config, and as git rewrites that."""
    keys = [f"remote.{source}.pushurl"] * for_push + [f"remote.{source}.url"]
    written = next(filter(None, (git.look_up("config", "--get", key) for key in keys)), source)
    return [written, git.look_up("ls-remote", "--get-url", "--", written) or written]


def destination_of(git: Git, worktree: Worktree, asked_for: str | None, arrivals: int) -> Target:
    """Returns the remote branch that a push goes to.

    `arrivals` is how often earlier work has landed there.
    """
    known = worktree.pushes_to
    if known and known.remote and worktree.is_for_existing_branch and asked_for is None:
        return known
    name = known.branch if known else worktree.branch + (f"-{arrivals + 1}" if arrivals else "")
    return on_remote(git, choose_remote(git, name, asked_for), name)


def upstream_for(git: Git, worktree: Worktree) -> Target | None:
    """Returns the branch that a pull request for a worktree's work would go into. It may ask the remote."""
    if not worktree.is_for_existing_branch:
        return worktree.target if worktree.target.remote else upstream_of(git, worktree.target.branch)
    remote = main_remote(git)
    return default_branch(git, remote) if remote else None
