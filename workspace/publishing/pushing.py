"""Pushes a session's branch, and nothing else, with nobody there to answer a prompt."""

import shlex
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.text import one_line, printable
from ...domain.worktree import Worktree
from ..comparison.base import base_for
from ..comparison.commits import described, listed
from ..hooks import without_hooks
from ..making.worktrees import was_confined
from ..runner import Git, reason_in

# Git has no terminal here, so it and ssh would turn to a program that asks in a window, which may be on
# nobody's screen. Credential helpers and ssh-agent still work.
_NO_PROMPTS = {
    # An empty value also overrides core.askPass and, for git itself, SSH_ASKPASS.
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    # For OpenSSH before 8.4, which lacks the variable above.
    "SSH_ASKPASS": "false",
    "GCM_INTERACTIVE": "never",
}
# How many characters of what the remote said are passed on.
_REMOTE_TEXT = 4000


def choose_remote(git: Git, branch: str, asked_for: str | None) -> str:
    """Returns the remote that was asked for, or else the one that `git push` would use on this branch."""
    remotes = git("remote").splitlines()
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


def refuse_others_commits(git: Git, worktree: Worktree, tip: str, remote: str) -> None:
    """Refuses if the remote lacks commits that the work builds on, which a push would publish unseen."""
    if not worktree.base:
        return
    tree = _where_to_push_from(git, worktree, remote)
    base = base_for(git, worktree, [tip], git.commit(worktree.target.ref))

    def unpublished(known: list[str]) -> list[str]:
        below = described(git, [base], known)
        return (
            [line for commit, line in described(git, [tip], known).items() if commit in below]
            if below
            else []
        )

    known = tree("for-each-ref", "--format=%(objectname)", f"refs/remotes/{remote}/").split()
    if not unpublished(known):
        return
    # Git's copy of the remote's branches may be out of date.
    address = tree.look_up("remote", "get-url", "--push", "--", remote) or remote
    status, listing, errors = tree.using(**_NO_PROMPTS).attempt("ls-remote", "--", address)
    if status:
        raise _failed(tree, remote, worktree, reason_in(errors[-500:]))
    if commits := unpublished([*known, *(line.split()[0] for line in listing.splitlines())]):
        raise Refusal(
            f"Not pushed: its work builds on {listed(commits)} that {remote} lacks and `diff` does not show. "
            f"Push or land those first, or publish them too with --as-is.",
            Code.WRONG_STATE,
            commits=commits[:1000],
        )


def push_branch(git: Git, worktree: Worktree, remote: str) -> tuple[bool, str]:
    """Pushes the branch under its own name. Returns whether the remote gained anything, and what it said.

    `git` is at the repository's main checkout.
    """
    tree = _where_to_push_from(git, worktree, remote)
    ref = f"refs/heads/{worktree.branch}"
    # With both its sides named, the refspec leaves nothing to push.default and remote.*.push.
    status, output, errors = tree.using(f"remote.{remote}.mirror=false", **_NO_PROMPTS).attempt(
        "push", "--porcelain", "--no-follow-tags", _submodule_option(tree), "--", remote, f"{ref}:{ref}"
    )
    # For each URL of the remote there is a line of a flag, the refspec and a summary, between tabs.
    outcomes = [line.split("\t") for line in output.splitlines() if f"\t{ref}:{ref}\t" in line]
    said = _said_by_remote(errors)
    if not status:
        if tree is not git:
            _note_in_repository(git, tree, worktree.branch)
        return any(flag != "=" for flag, *_ in outcomes), said
    rejections = [summary for flag, _, summary in outcomes if flag == "!"]
    if any(summary.startswith("[rejected]") for summary in rejections):
        pull = shlex.join(["git", "pull", "--no-rebase", remote, worktree.branch])
        raise Refusal(
            f"Not pushed: {worktree.branch} on {remote} has commits that the session's branch lacks, and "
            f"push never forces. Have the session run `{pull}`, then push again.",
            Code.GIT_FAILED,
        )
    if rejections:
        why = one_line(f"{rejections[0].removeprefix('[remote rejected] ')} {said}", 600).rstrip(".")
        raise Refusal(f"Not pushed: {remote} refused {worktree.branch} {why}.", Code.GIT_FAILED)
    # A pre-push hook may have given its reason on either stream.
    raise _failed(tree, remote, worktree, reason_in(f"{output[-250:]}\n{errors[-500:]}".strip()))


def _failed(tree: Git, remote: str, worktree: Worktree, why: str) -> Refusal:
    by_hand = shlex.join(["git", "-C", str(tree.folder), "push", remote, worktree.branch])
    return Refusal(
        f"The push to {remote} failed: {why}. If it needs a password, a passphrase or a new host key, "
        f"run `{by_hand}`.",
        Code.GIT_FAILED,
    )


def _note_in_repository(git: Git, tree: Git, branch: str) -> None:
    """Gives the user's repository the worktree's news of where the branch now is on remotes."""
    tracking = ("--points-at", f"refs/heads/{branch}", f"refs/remotes/**/{branch}")
    updates = tree("for-each-ref", "--format=update %(refname) %(objectname)", *tracking)
    if updates:
        without_hooks(git).attempt("update-ref", "-m", "update by push", "--stdin", stdin=f"{updates}\n")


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
