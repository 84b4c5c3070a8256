"""Words what a step of a chain is told beside its prompt, once its files are ready.

A reader can't run git, so it is given the diff of the work that it follows. A step in whose worktree that
work conflicts is told where.
"""

from collections.abc import Mapping

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.preambles import with_instructions
from ...domain.repository.occupancy import sharers
from ...domain.scheduling.chains import sources_among
from ...domain.session.record import Session
from ...domain.worktree import Worktree
from ...workspace.difference import Difference
from ...workspace.runner import Git
from ..kernel.git_threads import run_git
from ..repository.diffs import LONGEST_IN_PROMPT, as_text, cut_for_prompt, read_diff
from ..repository.repositories import Repositories

_FILES_NAMED = 300


async def briefing_for(
    step: Session,
    worktree: Worktree | None,
    sessions: Mapping[str, Session],
    repositories: Repositories,
    environment: Environment,
) -> str:
    """Returns what to add to the step's prompt, which is empty if there is nothing to tell."""
    sections = []
    if worktree and worktree.began_in_conflict and not any(each.writer for each in sharers(step, sessions)):
        sections.append(_on_conflict(step, worktree.began_in_conflict))
    sources = sources_among(filter(None, map(sessions.get, step.family.after))) if step.only_reads else []
    for source in sources:
        try:
            diff = await _diff_of(source, repositories, environment)
        except (Refusal, OSError) as error:
            sections.append(f"You follow {source.id}, whose diff could not be read: {error}")
            continue
        if diff:
            diff = cut_for_prompt(diff, LONGEST_IN_PROMPT // len(sources))
            sections.append(f"You follow {source.id}, and this is its work:\n<diff>\n{diff}\n</diff>")
    return with_instructions("", "\n\n".join(sections)) if sections else ""


def _on_conflict(step: Session, files: tuple[str, ...]) -> str:
    listed = "".join(f"\n- {path}" for path in files[:_FILES_NAMED])
    more = "\n- … and more" if len(files) > _FILES_NAMED else ""
    facts = f"Your worktree has the work of the sessions before you, which conflicts in:{listed}{more}"
    if step.only_reads:
        return facts
    return (
        f"{facts}\nBefore anything else, resolve each conflict so that both sides' intent is kept, remove "
        "the markers, and stage the file with git add. A binary or deleted file has no markers. You need "
        "not commit."
    )


async def _diff_of(source: Session, repositories: Repositories, environment: Environment) -> str:
    work = source.work
    if not (work.worktree and work.worktree.status == "merged"):
        return await read_diff(repositories, source, environment)
    if not (landed := source.comparison.tidied_up or work.merge.landed):
        return ""
    git = Git(work.project, environment.variables)
    return await run_git(lambda git: as_text(Difference(git, (landed.before, landed.after))), git)
