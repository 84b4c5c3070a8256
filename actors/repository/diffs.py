"""Reads all that a session has changed. It changes nothing, so it waits for no other operation."""

import os
import tempfile
from collections.abc import Callable
from typing import TypeVar

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.review import refusals
from ...domain.session.record import Session
from ...domain.session.run_history import files_of
from ...domain.session.why_not import NOT_RUN_YET
from ...persistence.folders import StoreFolders
from ...workspace.comparison import own_work
from ...workspace.difference import Difference
from ...workspace.making import mending, worktrees
from ...workspace.records import snapshots
from ...workspace.review.reading import unseen_work
from ...workspace.runner import Git, GitFailed
from ..kernel.git_threads import open_records, run_git, run_in_records
from .repositories import Repositories

# Keeps a response within one frame.
_LONGEST_DIFF = 5_000_000
# The most characters of a diff that go into a prompt. The model can read the files for the rest.
LONGEST_IN_PROMPT = 200_000

Result = TypeVar("Result")


async def read_diff(repositories: Repositories, session: Session, environment: Environment) -> str:
    return await read_changes(repositories, session, environment, as_text) or ""


async def read_diff_for_model(repositories: Repositories, session: Session, environment: Environment) -> str:
    return cut_for_prompt(await read_diff(repositories, session, environment))


def as_text(difference: Difference) -> str:
    """Returns a patch for a person to read, cut off if it is too long for a response."""
    with tempfile.TemporaryFile() as file:
        difference.write(file, exact=False)
        file.seek(0)
        text = os.fsdecode(file.read(_LONGEST_DIFF)).removesuffix("\n")
        return f"{text}\n… cut off here. `agent-board diff` has the rest." if file.read(1) else text


def cut_for_prompt(diff: str, longest: int = LONGEST_IN_PROMPT) -> str:
    """Returns a diff as a model can be sent it: valid text, and not too long."""
    diff = diff.encode(errors="replace").decode()
    return diff if len(diff) <= longest else f"{diff[:longest]}\n… cut off; read the files for the rest."


async def read_changes(
    repositories: Repositories,
    session: Session,
    environment: Environment,
    read: Callable[[Difference], Result],
    *,
    unseen_in: StoreFolders | None = None,
) -> Result | None:
    """Calls `read` in a thread. Returns None for a session whose worktree is yet to be made.

    With `unseen_in`, it reads only what is new since the marks among that store's records.
    """
    work, worktree = session.work, session.work.worktree
    if work.checkout is None:
        raise refusals.outside_git(work.cwd) if session.has_run else NOT_RUN_YET.refusal(session)
    if worktree and worktree.status == "merged":
        raise refusals.merged_already(session.id, worktree)
    if worktree and worktree.status == "planned":
        return None
    git = Git(work.project, environment.variables)
    worktrees.require_repository(git)
    if worktree and mending.needs_mending(worktree):
        await repositories.mend(session)

    def read_since_base(git: Git) -> Result:
        with own_work.since_base(git, session) as difference:
            return read(difference)

    try:
        if unseen_in:
            records = await open_records(git, unseen_in, session)
            return await run_in_records(lambda records: read(unseen_work(records, session)), records)
        return await run_git(read_since_base, git.at(work.checkout))
    except GitFailed as error:
        raise Refusal(
            f"Its changes can't be read: {error}. Restore {work.checkout}, or delete the row.",
            Code.GIT_FAILED,
        ) from None


async def read_run(
    folders: StoreFolders,
    session: Session,
    number: int,
    environment: Environment,
    read: Callable[[Difference], Result],
) -> Result:
    """Like `read_changes`, for what one run alone did. That needs no worktree."""
    _, before, after = files_of(session, number)
    git = Git(session.work.project, environment.variables)
    worktrees.require_repository(git)
    try:
        records = await open_records(git, folders, session)
        return await run_git(lambda git: read(snapshots.between(git, before, after)), records.git)
    except GitFailed as error:
        raise Refusal(f"The files of run {number} can't be read: {error}.", Code.GIT_FAILED) from None
