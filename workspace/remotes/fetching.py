"""Fetches single branches from a remote, with nobody there to answer a prompt."""

import re
from collections.abc import Iterable, Sequence

from attrs import evolve

from ...domain.worktree import Target
from ..hooks import without_hooks
from ..runner import Git

# Git has no terminal here, so it and ssh would turn to a program that asks in a window, which may be on
# nobody's screen. Credential helpers and ssh-agent still work.
NO_PROMPTS = {
    # An empty value also overrides core.askPass and, for git itself, SSH_ASKPASS.
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    # For OpenSSH before 8.4, which lacks the variable above.
    "SSH_ASKPASS": "false",
    "GCM_INTERACTIVE": "never",
}

# It changes the refs that it is asked for, and nothing else, whatever the user's settings say.
_ONLY_REFS = (
    "--quiet",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--refmap=",
)


def fetch(git: Git, branches: Sequence[Target]) -> None:
    """Brings the refs of some of one remote's branches up to date. Those that it no longer has go."""
    # A pattern, unlike a name, may match nothing. One with a star before its last letter matches little else.
    patterns = (evolve(each, branch=f"{each.branch[:-1]}*{each.branch[-1]}") for each in branches)
    _fetch(git, branches[0], [f"+refs/heads/{each.branch}:{each.ref}" for each in patterns])


def fetch_pull_request(git: Git, upstream: Target, number: int) -> None:
    """Fetches the commits of a pull request, which GitHub keeps when its branch is deleted."""
    _fetch(git, upstream, [f"refs/pull/{number}/head"])


def _fetch(git: Git, remote: Target, refspecs: list[str]) -> None:
    keeps_tags = ("fetch.pruneTags=false", f"remote.{remote.remote}.pruneTags=false")
    quiet = without_hooks(git).using(*keeps_tags, **NO_PROMPTS)
    quiet("fetch", *_ONLY_REFS, "--prune", "--stdin", "--", remote.source, stdin="\n".join(refspecs))


def tips_of(git: Git, branches: Iterable[Target]) -> dict[Target, str]:
    """Returns where each branch was last seen. Those that are gone are left out."""
    by_ref = {each.ref: each for each in branches}
    listing = git("for-each-ref", "--format=%(refname) %(objectname)", *by_ref) if by_ref else ""
    tips = (line.split(" ") for line in listing.splitlines())
    return {by_ref[ref]: commit for ref, commit in tips if ref in by_ref}


def ask_default_branch(git: Git, remote: str) -> Target | None:
    listing = git.using(**NO_PROMPTS)("ls-remote", "--symref", "--", remote, "HEAD")
    found = re.search(r"(?m)^ref: refs/heads/(\S+)\tHEAD$", listing)
    return Target(found[1], remote) if found else None
