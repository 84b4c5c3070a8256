"""Starts a reviewer for a run's work, waits for its verdict, and clears up after it.

A review runs as a job of the author's actor. The reviewer's id follows from the author's record and the diff,
so the job of a later supervisor finds the same reviewer, and waits on.
"""

import logging
from contextlib import suppress

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.ids import derived_id
from ...domain.pi_tools import READ_ONLY_TOOLS
from ...domain.repository.throwing_away import ThrowingAway
from ...domain.scheduling.chains import awaits_children
from ...domain.scheduling.new_session import first_message
from ...domain.session.inputs import Event, Input
from ...domain.session.model_choice import chosen_model
from ...domain.session.parts.family import Lineage
from ...domain.session.parts.review import Assignment, Review, ReviewStatus, Verdict
from ...domain.session.record import Session
from ...domain.session.review_gate import (
    ChangedByHand,
    Dismissed,
    NoReview,
    Reassigned,
    ReviewAsked,
    ReviewBegan,
    Reviewed,
    owes_verdict,
)
from ...domain.session.state import State
from ...domain.task import Launch, Task
from ...domain.text import one_line
from ...domain.worktree import Target
from ...protocol.request import new_id
from ...workspace.records.repository import Records
from ...workspace.review import gate
from ...workspace.runner import Git
from ..dispatch.starter import Start, Starter
from ..hub import Hub
from ..kernel.git_threads import open_records, run_git, run_in_records
from ..repository.diffs import read_diff_for_model
from ..repository.repositories import Repositories
from ..session.git_driver import Report
from .prompt import prompt_for

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5.0


class Reviewers:
    def __init__(self, hub: Hub, starter: Starter, repositories: Repositories) -> None:
        self._hub = hub
        self._starter = starter
        self._repositories = repositories
        # The reviewers whose assignments are not over, and those of them that are being dismissed.
        self._assigned = {each.id for each in hub.directory.sessions.values() if _is_assigned(each)}
        self._leaving: set[str] = set()
        hub.directory.observers.append(self._on_change)

    async def review(self, author: Session, environment: Environment, report: Report) -> Event:
        """Returns how the review of a run's work has ended, if it needed one."""
        git = Git(author.work.project, self._hub.environments.variables(author, environment))
        try:
            if (agent := await run_git(gate.reviewer_of, git, author)) is None:
                return NoReview()
            records = await open_records(git, self._hub.folders, author)
            diff, earlier = await run_in_records(gate.diff_of, records, author), author.review.verdict
            is_asked_for = bool(author.run and author.run.is_for_review and not author.run.begun)
            # A child's result will start another run, and the work is not whole before that.
            is_unfinished = not is_asked_for and awaits_children(author, self._hub.directory.sessions)
            if is_unfinished or (diff.digest is None and not author.membership.is_reviewed):
                return NoReview()
            if (
                earlier
                and (earlier.status, earlier.diff) == ("passed", diff.digest or "")
                and not is_asked_for
            ):
                return NoReview(has_passed=True)
            reviewer_id = derived_id(author.id, author.review.ended, diff.digest)
            await report(ReviewBegan(reviewer_id, diff.digest or ""))
            # Or the reviewer would be taken for one that is no longer needed.
            await self._hub.directory.changed.until(lambda: self._verdict_by(author.id, reviewer_id))
            await self._set_going(author, reviewer_id, agent, environment)
            return await self._verdict_of(reviewer_id, author, records, diff)
        except (Refusal, OSError) as error:
            return Reviewed("failed", f"It could not be carried out: {error}")

    async def verify_verdict(self, author: Session) -> Session:
        """Returns a session, having taken off it a verdict on files that have been edited since."""
        verdict, work = author.review.current, author.work
        if (
            not (verdict and verdict.diff)
            or author.mid_run
            or (work.worktree and not work.has_ready_worktree)
        ):
            return author
        environments = self._hub.environments
        git = Git(work.project, environments.variables(author, environments.of(author.id)))
        with suppress(Refusal, OSError):
            records = await open_records(git, self._hub.folders, author)
            if (await run_in_records(gate.diff_of, records, author)).digest != verdict.diff:
                await self._hub.router.ask(author.id, ChangedByHand(verdict.diff))
        return self._hub.directory.find(author.id)

    async def resume(self, reviewer: Session, asker: Environment | None) -> bool:
        """Has a reviewer that gave no verdict go on, as part of a run of its author's.

        False for any other.
        """
        directory = self._hub.directory
        author = directory.sessions.get(reviewer.reviews or "")
        if not (author and owes_verdict(reviewer, author)) or reviewer.archived:
            return False
        await directory.changed.until(lambda: reviewer.id not in self._leaving)
        await self._hub.router.ask(author.id, ReviewAsked(new_id(), resumes=True), asker)
        await directory.changed.until(
            lambda: reviewer.id in self._assigned or not directory.latest(author.id).run
        )
        return True

    async def _set_going(
        self, author: Session, reviewer_id: str, agent: str, environment: Environment
    ) -> None:
        while True:
            reviewer = self._hub.directory.sessions.get(reviewer_id)
            try:
                if reviewer is None:
                    await self._start(author, reviewer_id, agent, environment)
                elif not _is_assigned(reviewer):
                    await self._hub.router.ask(reviewer_id, Reassigned())
                return
            except Refusal as refusal:
                if refusal.code is not Code.STORE_FAILED:
                    raise
            await trio.sleep(_RETRY_SECONDS)

    async def _start(
        self, author: Session, reviewer_id: str, agent_name: str, environment: Environment
    ) -> None:
        cwd, trust = author.work.cwd, bool(author.work.approved)
        agent = (await self._starter.agents.catalogue(cwd, environment, approved=trust)).find(agent_name)
        diff = await read_diff_for_model(self._repositories, author, environment)
        launch = Launch(
            model=None if agent.model else chosen_model(author),
            # Elsewhere the bundled one only reads, as it has no worktree of its own there.
            tools=(*READ_ONLY_TOOLS, "bash") if agent.source == "bundled" else None,
            timeout=author.launch.timeout,
            fence=author.is_behind_fence or author.launch.fence,
            agent=agent.name,
            assume=True,
        )
        prompt = await trio.to_thread.run_sync(prompt_for, author, diff)
        name = f"Review of {one_line(author.name, 150)}"
        task = Task(
            reviewer_id, prompt, cwd, name, launch=launch, worktree=True, sandbox=bool(author.sandbox)
        )

        async def fill(reviewer: Session) -> Input:
            assert reviewer.work.worktree
            reviewer.work.worktree = evolve(reviewer.work.worktree, target=Target(""), pushes_to=None)
            reviewer.review = Review(assignment=Assignment(is_for_card=author.membership.is_reviewed))
            return first_message(task)

        await self._starter.start([Start(task, Lineage(author.id), author, fill=fill)], environment)

    async def _verdict_of(
        self, reviewer_id: str, author: Session, records: Records, diff: gate.Diff
    ) -> Event:
        sessions = self._hub.directory.sessions
        await self._hub.directory.standing_changed.until(
            lambda: reviewer_id not in sessions or sessions[reviewer_id].run is None
        )
        reviewer = sessions.get(reviewer_id)
        assignment = reviewer.review.assignment if reviewer else None
        if not (reviewer and assignment):
            return Reviewed("failed", "Its reviewer was purged.")
        if assignment.verdict is None:
            why = {State.FAILED: f"failed: {reviewer.outcome.error}", State.STOPPED: "was stopped."}
            return Reviewed("failed", f"{reviewer_id} {why.get(reviewer.state, 'ended without giving one.')}")
        findings = await run_in_records(
            gate.as_comments, records, author, diff.trees, assignment.findings, reviewer_id
        )
        status: ReviewStatus = "passed" if assignment.verdict == "pass" else "needs_fix"
        return Reviewed(status, reviewer.conversation.last_text or "", findings)

    def _verdict_by(self, author_id: str | None, reviewer_id: str) -> Verdict | None:
        author = self._hub.directory.sessions.get(author_id or "")
        verdict = author.review.verdict if author else None
        return verdict if verdict and verdict.reviewer == reviewer_id else None

    def _is_needed(self, reviewer: Session) -> bool:
        verdict = self._verdict_by(reviewer.reviews, reviewer.id)
        return reviewer.terminal.attached or bool(verdict and verdict.status == "running")

    def _on_change(self, session_id: str, session: Session | None) -> None:
        if session and _is_assigned(session):
            self._assigned.add(session_id)
        else:
            self._assigned.discard(session_id)

    async def dismiss_unneeded(self) -> None:
        """Runs for ever. A reviewer that somebody is attached to is left until they go."""
        sessions = self._hub.directory.sessions

        def unneeded() -> list[Session]:
            return [
                sessions[each]
                for each in self._assigned - self._leaving
                if not self._is_needed(sessions[each])
            ]

        async with trio.open_nursery() as nursery:
            self._leaving.clear()
            while True:
                await self._hub.directory.changed.until(unneeded)
                for reviewer in unneeded():
                    self._leaving.add(reviewer.id)
                    nursery.start_soon(self._dismiss, reviewer)

    async def _dismiss(self, reviewer: Session) -> None:
        directory = self._hub.directory
        try:
            await self._hub.router.ask(reviewer.id, Dismissed())
            await self._repositories.stop(reviewer)
            await directory.changed.until(lambda: reviewer.id not in directory.active)
            operation = ThrowingAway(id=new_id(), session=reviewer.id, worktree=reviewer.work.worktree)
            await self._repositories.carry_out(reviewer, operation, self._hub.environments.of(reviewer.id))
        except Refusal as refusal:
            log.warning("%s: the reviewer's worktree was not removed: %s", reviewer.id, refusal)
            await trio.sleep(_RETRY_SECONDS)
        self._leaving.discard(reviewer.id)
        directory.changed.announce()


def _is_assigned(session: Session) -> bool:
    return session.review.assignment is not None and not session.review.assignment.is_over
