"""Tells whose the commits in a worktree are, and lists them for a person."""

import re

from ...domain.text import one_line, plural
from ..runner import Git

_FAST_FORWARD = re.compile(r": fast-forward( \(no commit created.*)?$", re.IGNORECASE)


def upstreams_of(git: Git, branch: str | None) -> dict[str, str]:
    """Returns the commit of a branch's upstream and of its namesake on each remote, by ref."""
    layout = "--format=%(refname) %(objectname) %(upstream)"
    listing = (
        git("for-each-ref", layout, f"refs/heads/{branch}", f"refs/remotes/*/{branch}") if branch else ""
    )
    entries = [line.split(" ") for line in listing.splitlines()]
    found = {ref: commit for ref, commit, _ in entries if ref.startswith("refs/remotes/")}
    for upstream in {each for _, _, each in entries if each.startswith("refs/remotes/")} - found.keys():
        if commit := git.commit(upstream):
            found[upstream] = commit
    return found


def commits_made_in(tree: Git) -> set[str]:
    """Returns the commits that the worktree's own reflog shows being made, not merely arrived at."""
    entries = tree.look_up("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
    made = set()
    for entry in (entries or "").splitlines():
        commit, _, action = entry.partition(" ")
        verb = action.partition(":")[0]
        is_arrival = verb in ("", "checkout", "reset") or verb.endswith(("(start)", "(finish)", "(abort)"))
        if not (is_arrival or _FAST_FORWARD.search(action)):
            made.add(commit)
    return made


def described(git: Git, tips: list[str], without: list[str]) -> dict[str, str]:
    """Returns the short id and subject of each commit that `tips` have and `without` lack, by its id."""
    revisions = "\n".join([*tips, *(f"^{each}" for each in without)])
    log = ("log", "--ignore-missing", "--no-show-signature", "--format=%H %h %s", "--stdin", "--")
    return dict(line.split(" ", 1) for line in git(*log, stdin=revisions).split("\n") if line)


def listed(commits: list[str]) -> str:
    return f"{plural(len(commits), 'commit')} ({one_line(', '.join(commits), 300)})"
