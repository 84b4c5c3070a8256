"""Words the note that tells a user what of their checkout a new worktree will have, and what not."""

from contextlib import suppress
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session.record import Session
from ...domain.set_up import SETUP_KEY
from ...domain.text import plural
from ...domain.worktree import Target
from ...workspace import checkouts
from ...workspace.making import pi_resources
from ...workspace.project.check_programs import missing_program
from ...workspace.runner import Git
from ..kernel.git_threads import run_git

# Seconds for which a client waits to be told how many uncommitted files its task leaves behind.
_PATIENCE_WITH_STATUS = 2.0


def brought_along(checkout: str) -> str:
    """Returns the note for a worktree that starts with the checkout's uncommitted changes."""
    return f"Its work includes what was uncommitted in {checkout} at its start."


async def left_behind(session: Session, environment: Environment) -> str | None:
    """Returns the note for a session whose worktree is planned to start from HEAD, if it needs one."""
    worktree = session.work.worktree
    assert worktree
    source, tree = Git(worktree.source, environment.variables), Path(worktree.path)
    subfolder = Path(session.work.cwd).relative_to(tree)

    def look(git: Git) -> list[str]:
        sentences = []
        uncommitted, start = checkouts.uncommitted(git), "HEAD"
        if worktree.target.remote or worktree.base != git.commit("HEAD"):
            start = str(worktree.target)
            if session.publication.pull_request is None and (
                ahead := _unpushed_commits(git, worktree.target)
            ):
                sentences.append(f"It starts from {start}, without your {plural(ahead, 'unpushed commit')}.")
        if files := uncommitted and pi_resources.left_behind(uncommitted, git.folder, tree, subfolder):
            changes = f"the uncommitted changes to {plural(len(files), 'file')}"
            sentences.append(f"It starts from {start}, without {changes} in {git.folder}.")
        if program := missing_program(git, session.launch.check, str(subfolder)):
            sentences.append(
                f"Its check names {program}, which git does not track, so a new worktree lacks it. "
                f"Have a set-up make it (`git config {SETUP_KEY} COMMAND`), or name a program on your PATH."
            )
        return sentences

    with trio.move_on_after(_PATIENCE_WITH_STATUS), suppress(Refusal, OSError):
        return " ".join(await run_git(look, source)) or None
    return f"It starts from HEAD, without any uncommitted changes that {source.folder} may have."


def _unpushed_commits(git: Git, target: Target) -> int:
    """Counts those on the user's own copy of a remote's branch."""
    own = Target(target.branch).ref
    return int(git.look_up("rev-list", "--count", own, f"^{target.ref}", "--") or 0) if target.remote else 0
