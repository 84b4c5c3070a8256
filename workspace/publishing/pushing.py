"""Pushes a session's branch, and nothing else, with nobody there to answer a prompt."""

import shlex
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.text import one_line, printable
from ...domain.worktree import Target, Worktree
from ..comparison.base import base_for
from ..comparison.commits import described, listed
from ..hooks import without_hooks
from ..making.worktrees import was_confined
from ..own_git.exchange import exchange_around
from ..remotes.fetching import NO_PROMPTS
from ..runner import Git, reason_in
from .dropped_commits import dropped_in

# How many characters of what the remote said are passed on.
_REMOTE_TEXT = 4000


def refuse_others_commits(git: Git, worktree: Worktree, tip: str, destination: Target) -> None:
    """Refuses if the remote lacks commits that the work builds on, which a push would publish unseen."""
    if not worktree.base:
        return
    if dropped := dropped_in(git, worktree, tip):
        commits = list(dropped.commits.values())
        raise Refusal(
            f"Not pushed: its work builds on {listed(commits)} that the remote does not have, or no longer. "
            "`agent-board sync` moves its own work off that, and `push --as-is` publishes that too.",
            Code.WRONG_STATE,
            commits=commits[:1000],
        )
    remote = destination.source
    tree = _where_to_push_from(git, worktree, remote)
    base = base_for(git, worktree, [tip], git.commit(worktree.target.ref))

    def unpublished(known: list[str]) -> list[str]:
        below = described(git, [base], known)
        return (
            [line for commit, line in described(git, [tip], known).items() if commit in below]
            if below
            else []
        )

    # What the upstream has is no secret from a fork of it.
    public = [f"refs/remotes/{destination.remote}/", *(each.ref for each in worktree.remote_branches)]
    known = tree("for-each-ref", "--format=%(objectname)", *public).split()
    if not unpublished(known):
        return
    # Git's copy of the remote's branches may be out of date.
    address = tree.look_up("remote", "get-url", "--push", "--", remote) or remote
    status, listing, errors = tree.using(**NO_PROMPTS).attempt("ls-remote", "--", address)
    if status:
        raise _failed(tree, destination, worktree, reason_in(errors[-500:]))
    if commits := unpublished([*known, *(line.split()[0] for line in listing.splitlines())]):
        raise Refusal(
            f"Not pushed: its work builds on {listed(commits)} that {remote} lacks and `diff` does not show. "
            f"Push or land those first, or publish them too with `push --as-is`.",
            Code.WRONG_STATE,
            commits=commits[:1000],
        )


def push_branch(git: Git, worktree: Worktree, tip: str, destination: Target) -> tuple[bool, str]:
    """Pushes the commit that has the work. Returns whether the remote gained anything, and what it said.

    `git` is at the repository's main checkout.
    """
    remote, own = destination.source, f"refs/heads/{worktree.branch}"
    tree = _where_to_push_from(git, worktree, remote)
    refspec = f"{own if git.commit(own) == tip else tip}:refs/heads/{destination.branch}"
    # With both its sides named, the refspec leaves nothing to push.default and remote.*.push.
    status, output, errors = tree.using(f"remote.{destination.remote}.mirror=false", **NO_PROMPTS).attempt(
        "push", "--porcelain", "--no-follow-tags", _submodule_option(tree), "--", remote, refspec
    )
    # For each URL of the remote there is a line of a flag, the refspec and a summary, between tabs.
    outcomes = [line.split("\t") for line in output.splitlines() if f"\t{refspec}\t" in line]
    said = _said_by_remote(errors)
    if not status:
        without_hooks(git).attempt("update-ref", "-m", "update by push", destination.ref, tip)
        # So that the worktree's copy of that ref follows the user's from now on, and goes when that does.
        exchange_around(tree.folder, git.variables)
        return any(flag != "=" for flag, *_ in outcomes), said
    rejections = [summary for flag, _, summary in outcomes if flag == "!"]
    if any(summary.startswith("[rejected]") for summary in rejections):
        raise OthersHavePushed(destination)
    if rejections:
        why = one_line(f"{rejections[0].removeprefix('[remote rejected] ')} {said}", 600).rstrip(".")
        raise Refusal(f"Not pushed: {remote} refused {destination.branch} {why}.", Code.GIT_FAILED)
    # A pre-push hook may have given its reason on either stream.
    raise _failed(tree, destination, worktree, reason_in(f"{output[-250:]}\n{errors[-500:]}".strip()))


class OthersHavePushed(Refusal):
    def __init__(self, destination: Target) -> None:
        super().__init__(
            f"Not pushed: {destination.branch} on {destination.source} has commits that the session's branch "
            "lacks, and push never forces. `agent-board sync` brings them in.",
            Code.GIT_FAILED,
        )


def _failed(tree: Git, destination: Target, worktree: Worktree, why: str) -> Refusal:
    remote, refspec = destination.source, ":".join(dict.fromkeys((worktree.branch, destination.branch)))
    by_hand = shlex.join(["git", "-C", str(tree.folder), "push", remote, refspec])
    return Refusal(
        f"The push to {remote} failed: {why}. If it needs a password, a passphrase or a new host key, "
        f"run `{by_hand}`.",
        Code.GIT_FAILED,
    )


def _where_to_push_from(git: Git, worktree: Worktree, remote: str) -> Git:
    """Returns git in the worktree where that can be, as a pre-push hook looks at the files around it.

    Git in a confined worktree could not renew a stored password.
    """
    folder = Path(worktree.path)
    if not folder.exists() or was_confined(worktree) or _is_at_relative_path(git, remote):
        return git
    return git.at(folder)


def _is_at_relative_path(git: Git, remote: str) -> bool:
    """True for a remote such as ../shared.git, which git would not find from another folder."""
    # Git's settings may give an address in place of a remote's name.
    addresses = git.look_up("remote", "get-url", "--push", "--all", "--", remote) or remote
    # To git, an address is a path unless it has a colon before its first slash.
    return any(
        not address.startswith(("/", "~")) and ":" not in address.partition("/")[0]
        for address in addresses.splitlines()
    )


def _submodule_option(tree: Git) -> str:
    """Returns the option that pushes no submodule. Where git would have pushed one, it refuses instead."""
    wanted = tree.look_up("config", "--get", "push.recurseSubmodules")
    return "--recurse-submodules=check" if wanted in ("check", "on-demand") else "--recurse-submodules=no"


def _said_by_remote(errors: str) -> str:
    """Returns the remote's own messages, among which a forge puts the link that opens a pull request."""
    lines = (line.removeprefix("remote:") for line in errors.splitlines() if line.startswith("remote:"))
    return "\n".join(filter(None, (printable(line).strip() for line in lines)))[-_REMOTE_TEXT:]
