"""Has a session's processes use the code of the worktree that they run in, and never the checkout's."""

import re
from dataclasses import replace
from pathlib import Path

from attrs import frozen

from ..domain.environment import Environment
from ..domain.errors import Refusal
from ..domain.session.record import Session
from ..domain.text import one_line
from ..domain.worktree import Worktree, slug
from ..workspace.redirection.variables import redirect
from ..workspace.runner import Git
from .kernel.git_threads import run_git

_PATHS_NAMED = 3


@frozen
class Redirected:
    environment: Environment
    # What the row should say, if the checkout's code can still be reached.
    note: str | None = None


async def redirected(
    session: Session, environment: Environment, worktree: Worktree | None = None
) -> Redirected:
    """Returns the environment for a process in `worktree`, or else in the one that the session runs in.

    That may be another session's, as for a reader or a shell job. Outside a worktree, nothing changes.
    """
    work = session.work
    worktree = worktree or work.worktree
    folder = Path(worktree.path if worktree else work.checkout or "/")
    if not ((worktree or work.is_in_worktree) and folder.is_dir()):
        return Redirected(environment)
    checkouts = {work.project, worktree.source if worktree else work.project} - {str(folder)}
    siblings = folder.parent / f"{slug(Path(work.project).name)}-{'?' * len(session.id)}"
    try:
        git = Git(folder, environment.variables)
        found = await run_git(redirect, git, environment.variables, checkouts, siblings)
    except (OSError, RuntimeError, Refusal) as error:
        # RuntimeError is how pathlib reports a loop of links.
        why = one_line(str(error))
        return Redirected(
            environment, f"It may test your checkout's code, as its paths stay as they were: {why}."
        )
    causes = list(found.left_behind)
    check = session.launch.check or ""
    if any(re.search(rf"{re.escape(each)}(?![\w.-])", check.replace(str(folder), "")) for each in checkouts):
        causes.append("a path in its check")
    return Redirected(replace(environment, variables=found.variables), _note(causes))


def _note(causes: list[str]) -> str | None:
    if not causes:
        return None
    named = ", ".join(one_line(cause) for cause in causes[:_PATHS_NAMED])
    more = f" and {len(causes) - _PATHS_NAMED} more" if len(causes) > _PATHS_NAMED else ""
    return (
        f"It may run your checkout's code instead of its own, through {named}{more}. "
        "A set-up that builds or installs the project in the worktree puts that right."
    )
