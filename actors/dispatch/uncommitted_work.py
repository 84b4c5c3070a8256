"""Words the note that tells a new row what became of the uncommitted changes in the user's checkout."""

from contextlib import suppress
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.text import plural
from ...domain.worktree import Worktree
from ...workspace import checkouts
from ...workspace.making import pi_resources
from ...workspace.runner import Git
from ..git_threads import run_git

# Seconds for which a client waits to be told how many uncommitted files its task leaves behind.
_PATIENCE_WITH_STATUS = 2.0


def brought_along(checkout: str) -> str:
    """Returns the note for a worktree that starts with the checkout's uncommitted changes."""
    return f"Its work includes what was uncommitted in {checkout} at its start."


async def left_behind(worktree: Worktree, cwd: str, environment: Environment) -> str | None:
    """Returns a note about the uncommitted changes that a new worktree will not have."""
    source, tree = Git(worktree.source, environment.variables), Path(worktree.path)

    def find_files(git: Git) -> list[str]:
        files = checkouts.uncommitted(git)
        return files and pi_resources.left_behind(files, git.folder, tree, Path(cwd).relative_to(tree))

    with trio.move_on_after(_PATIENCE_WITH_STATUS), suppress(Refusal, OSError):
        if files := await run_git(find_files, source):
            changes = f"the uncommitted changes to {plural(len(files), 'file')}"
            return f"It starts from HEAD, without {changes} in {source.folder}."
        return None
    return f"It starts from HEAD, without any uncommitted changes that {source.folder} may have."
