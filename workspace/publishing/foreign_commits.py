"""Keeps other people's commits from landing as a session's work."""

from ...domain.errors import Code, Refusal
from ...domain.text import one_line, plural
from ...domain.worktree import Worktree
from ..runner import Git


def return_to_own_branch(tree: Git, worktree: Worktree) -> None:
    """Moves a worktree that a session has left on another branch, or on none, back to its own.

    Its files and index stay as they are. If it stands on commits that were not made in it, this refuses.
    """
    own, head = f"refs/heads/{worktree.branch}", tree("rev-parse", "HEAD")
    target, *upstreams = _target_and_its_upstreams(tree, worktree)
    known = [own, *filter(None, [worktree.base, tree.users_commit(target)]), *upstreams]
    made_here = _commits_made_in(tree)
    commits = _log(tree, head, "--not", *known)
    if foreign := [line for commit, line in commits.items() if commit not in made_here]:
        branch = tree.look_up("symbolic-ref", "--short", "HEAD") or "a detached HEAD"
        raise Refusal(
            f"Its worktree is on {branch}, with {_listed(foreign)} that the session did not make. "
            f"Have it put its own work on {worktree.branch}.",
            Code.WRONG_STATE,
            commits=foreign[:1000],
        )
    # Otherwise its own branch has commits that would be left without one.
    if tree.commit(own) is None or tree.contains(head, own):
        tree("update-ref", "-m", "branch: Caught up by agent-board", own, head)
        tree("symbolic-ref", "HEAD", own)


def refuse_to_squash_upstream(git: Git, worktree: Worktree, work_tip: str, landed: list[str]) -> None:
    """Refuses if the work has commits of the target's upstream that the commits `landed` don't have."""
    upstreams = _target_and_its_upstreams(git, worktree)[1:]
    if not upstreams:
        return
    all_commits = _log(git, work_tip, "--not", *landed)
    own = _log(git, work_tip, "--not", *landed, *upstreams)
    if theirs := [line for commit, line in all_commits.items() if commit not in own]:
        raise Refusal(
            f"Nothing was merged: it has {_listed(theirs)} from the upstream of {worktree.target}, which "
            f"would be folded into one with its own. Bring {worktree.target} up to date, then merge again.",
            Code.WRONG_STATE,
            commits=theirs[:1000],
        )


def upstream_brought(git: Git, worktree: Worktree, before: str, after: str) -> str | None:
    """Returns the newest commit of the target's upstream that a landing has brought along with its own work.

    Ask before the target is pushed, as the upstream then has the session's commits too.
    """
    upstreams = list(filter(None, map(git.commit, _target_and_its_upstreams(git, worktree)[1:])))
    shared = git.look_up("merge-base", after, *upstreams) if upstreams else None
    return shared if shared and shared != after and not git.contains(before, shared) else None


def _target_and_its_upstreams(git: Git, worktree: Worktree) -> list[str]:
    """Returns the target's ref, and then those of its upstream and its namesakes on any remote."""
    target = f"refs/heads/{worktree.target}"
    listing = git(
        "for-each-ref", "--format=%(refname) %(upstream)", target, f"refs/remotes/*/{worktree.target}"
    )
    return list(dict.fromkeys([target, *listing.split()]))


def _commits_made_in(tree: Git) -> set[str]:
    """Returns the commits that the worktree's own reflog shows being made, not merely arrived at."""
    entries = tree.look_up("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
    made = set()
    for entry in (entries or "").splitlines():
        commit, _, action = entry.partition(" ")
        verb = action.partition(":")[0]
        is_arrival = verb in ("", "checkout", "reset") or verb.endswith(("(start)", "(finish)", "(abort)"))
        if not (is_arrival or action.lower().endswith(": fast-forward")):
            made.add(commit)
    return made


def _log(git: Git, *revisions: str) -> dict[str, str]:
    """Returns the short id and subject of each commit, by its id."""
    lines = git("log", "--ignore-missing", "--no-show-signature", "--format=%H %h %s", *revisions, "--")
    return dict(line.split(" ", 1) for line in lines.split("\n") if line)


def _listed(commits: list[str]) -> str:
    return f"{plural(len(commits), 'commit')} ({one_line(', '.join(commits), 300)})"
