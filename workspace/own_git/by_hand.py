"""The hook that takes a commit which a person makes in a worktree straight to their repository.

Without it they would commit there, merge the session's branch in their checkout, and miss that commit, as
the board has not looked in between. A session's own commands need no hook, and skip it.
"""

import os
import shlex

from ...domain.environment import GIT_LOCATION, MARK
from .folder import OwnGit, Ties
from .plain_git import DURABLY, WITHOUT_HOOKS
from .users_side import CopiedFile

EVENT = "reference-transaction"
HOOK = f"hooks/{EVENT}"


def command(own: OwnGit, ties: Ties) -> str:
    """Returns shell code that does it, if its first argument says that a ref has just moved."""
    git = shlex.join(["git", f"--git-dir={ties.repository}", *WITHOUT_HOOKS, *DURABLY])
    options = "--quiet --update-head-ok --no-tags --no-write-fetch-head --no-auto-gc --no-recurse-submodules"
    folder = shlex.quote(str(own.folder))
    steps = "; ".join((
        f"unset {' '.join(GIT_LOCATION)} force",
        f"read -r branch < {shlex.quote(str(own.branch_file))} || exit",
        # Only a commit that the branch has been at in the worktree may be dropped, as by an amend.
        f'grep -q "$({git} rev-parse "$branch")" {folder}/logs/"$branch" && force=+',
        f'{git} fetch {options} {folder} "$force$branch:$branch"',
    ))  # fmt: skip
    return f'if [ "$1" = committed ] && [ -z "${MARK}" ]; then ({steps}) </dev/null 2>/dev/null; fi; true'


def hook(own: OwnGit, ties: Ties, users: CopiedFile | None) -> CopiedFile:
    """Returns the hook's file, which goes on to run the user's hook of the same name."""
    lines = ["#!/bin/sh", command(own, ties)]
    if users and users.is_program:
        lines.append(f'exec {shlex.quote(f"{ties.repository}/{HOOK}")} "$@"')
    return CopiedFile(os.fsencode("\n".join([*lines, ""])), is_program=True)


def settings(own: OwnGit, ties: Ties) -> list[tuple[str, str]]:
    """Returns the same as a hook in git's config, which from git 2.54 on runs under any core.hooksPath."""
    script = shlex.join(["sh", "-c", command(own, ties), "agent-board"])
    return [("hook.agent-board.event", EVENT), ("hook.agent-board.command", script)]
