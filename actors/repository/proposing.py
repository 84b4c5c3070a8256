"""The steps that `pr` takes beside those of a push. Their order is in domain/repository/publishing.py."""

import trio
from attrs import define, evolve

from ...domain.errors import Code, Refusal
from ...domain.failure import Failure
from ...domain.github import addresses, answers
from ...domain.github.answers import Json
from ...domain.repository.offers import CheckCommand, has_confined_work, has_fenced_work, own_checks
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...domain.repository.publishing import Proposing, by_hand
from ...domain.rows.commit_message import account_of
from ...domain.session.parts.fence import Sandbox
from ...domain.session.parts.publication import HostedRepository
from ...domain.session.publishing import Busy
from ...domain.session.record import Session
from ...domain.text import last_line, one_line
from ...workspace.project.git_config import saved_check
from ...workspace.publishing.proposals import combined_with_upstream
from ...workspace.publishing.secrets import without_secrets
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..remotes.fetcher import Fetcher
from ..remotes.gh import Gh, Unavailable
from ..remotes.github import GitHub, hosted_at
from .landing.checking import CheckJob, LandingChecker
from .landing.passes import Passed, PassedChecks
from .plan_gates import require_fit_for_plan
from .publishing import PublishingSteps, with_destination

_OUTPUT_KEPT = 2000
# GitHub's limits, in characters.
_LONGEST_TITLE = 256


@define(eq=False, slots=False)
class ProposingSteps:
    _hub: Hub
    _publishing: PublishingSteps
    _fetcher: Fetcher
    _gh: Gh
    _checker: LandingChecker
    _passes: PassedChecks

    async def take(self, proposing: Proposing, git: Git) -> StepEnded:
        match proposing.step:
            case OperationStep.FETCH:
                return StepEnded(await self._fetch(proposing, git))
            case OperationStep.SELECT:
                return StepEnded(await self._check(proposing, git))
            case OperationStep.REGISTER:
                await self._checker.make_worktree(
                    proposing, git, is_confined=bool(self._enclosed(proposing).sandbox)
                )
                return StepEnded(proposing)
            case OperationStep.PUSH:
                await self._show(proposing, f"Pushing to {proposing.destination}")
            case OperationStep.PROPOSE:
                return await self._propose(proposing, git)
        return await self._publishing.take(proposing, git)

    async def _fetch(self, proposing: Proposing, git: Git) -> Proposing:
        session = self._hub.directory.find(proposing.session)
        proposing = await run_git(with_destination, git, proposing, session.publication)
        upstream, destination = proposing.upstream, proposing.destination
        assert destination
        if upstream in (None, destination):
            raise Refusal(
                f"There is no other branch on the remote for {destination.branch} to go into. "
                f"`agent-board push {session.id}` pushes it.",
                Code.WRONG_STATE,
            )
        await self._show(proposing, f"Fetching {upstream}")
        branches = [*filter(None, [upstream]), destination, *proposing.worktree.remote_branches]
        await self._fetcher.require(str(git.folder), branches, git.variables)
        return proposing

    async def _check(self, proposing: Proposing, git: Git) -> Proposing:
        session, sessions = self._enclosed(proposing), self._hub.directory.sessions
        commit, tree, conflicts = await run_git(combined_with_upstream, git, proposing)
        proposing = evolve(proposing, conflicts=tuple(conflicts[:300]))
        if proposing.force or session.work.is_strangers:
            return proposing
        await require_fit_for_plan(self._hub, session, git)
        command = await run_git(saved_check, git)
        checks = list(
            dict.fromkeys([*([CheckCommand(command)] if command else []), *own_checks(session, sessions)])
        )
        for check in checks:
            job = CheckJob(proposing, commit, check, session)
            passed = Passed(tree, await self._checker.set_up_of(job, git), check)
            if not self._passes.has(session.work.project, passed):
                await self._run(job, proposing, git)
                await self._passes.add(session.work.project, passed)
        return evolve(proposing, passed=tuple(each.command for each in checks))

    async def _run(self, job: CheckJob, proposing: Proposing, git: Git) -> None:
        async def show_wait(_: object) -> None:
            await self._show(proposing, "Waiting to be checked: memory is short")

        command = one_line(job.check.command)
        async with self._checker.slots.taken_by_landing(show_wait):
            await self._show(proposing, f"Checking on {proposing.upstream}: {command}")
            result = await self._checker.run(job, git, lambda _tail: None)
        if not result.passed:
            how = "" if proposing.conflicts else f"together with {proposing.upstream} "
            remedy = f"`agent-board sync {proposing.session}` lets the session see that"
            if proposing.worktree.is_for_existing_branch:
                remedy = f"Reply to have the session merge {proposing.upstream} and fix that"
            raise Refusal(
                f"Nothing was pushed: {how}it fails the check (`{command}`): "
                f"{one_line(last_line(result.output), 200).rstrip('.')}. "
                f"{remedy}. --force skips the check.",
                Code.CHECK_NOT_PASSED,
                command=job.check.command,
                output=result.output[-_OUTPUT_KEPT:].strip(),
            )

    def _enclosed(self, proposing: Proposing) -> Session:
        """Returns the session, as restricted as any that has had a hand in the work."""
        session, sessions = self._hub.directory.find(proposing.session), self._hub.directory.sessions
        if session.sandbox is None and has_confined_work(session, sessions):
            session = evolve(session, sandbox=Sandbox())
        is_fenced = has_fenced_work(session, sessions)
        return evolve(session, fence=evolve(session.fence, is_on=True)) if is_fenced else session

    async def _propose(self, proposing: Proposing, git: Git) -> StepEnded:
        upstream, destination = proposing.upstream, proposing.destination
        assert upstream and destination
        await self._show(proposing, "Asking GitHub")
        base = await hosted_at(git, upstream.source)
        head = await hosted_at(git, destination.source, for_push=True) or base
        branch = f"{head.owner}:{destination.branch}" if head and head != base else destination.branch
        try:
            github = GitHub(self._gh, git.variables)
            base = await github.require(base)
            return StepEnded(await self._open_or_update(github, proposing, base, head or base, branch))
        except Refusal as refusal:
            known = self._hub.directory.find(proposing.session).publication.pull_request
            if known and known.is_open:
                text = f"It is pushed, but #{known.number} is otherwise as it was, as {refusal}."
                is_complete = (proposing.title, proposing.body, proposing.draft) == (None, None, None)
                proposing = evolve(proposing, pull_request=known)
                return StepEnded(proposing) if is_complete else _failed(proposing, text, refusal)
            link = addresses.link_to_open(proposing.remote_said, base, upstream.branch, branch)
            proposing = evolve(proposing, by_hand_because=str(refusal), link=link)
            if isinstance(refusal, Unavailable):
                return StepEnded(proposing)
            return _failed(
                evolve(proposing, by_hand_because=None), f"It is pushed. {by_hand(proposing)}", refusal
            )

    async def _open_or_update(
        self,
        github: GitHub,
        proposing: Proposing,
        base: HostedRepository,
        head: HostedRepository,
        branch: str,
    ) -> Proposing:
        assert proposing.upstream and proposing.destination
        row, standing = (
            self._hub.feed.rows[proposing.session],
            await self._existing(github, proposing, base, head),
        )
        title = proposing.title and one_line(proposing.title, _LONGEST_TITLE)
        texts = {
            name: text for name, text in (("title", title), ("body", proposing.body)) if text is not None
        }
        if standing is None:
            subject, _, body = (proposing.message or "").partition("\n")
            if row.published:
                # The message is then about the latest part of the work alone.
                subject, body = row.name, account_of(row)
            body = await trio.to_thread.run_sync(without_secrets, proposing.worktree, body.strip())
            fields = {"title": one_line(subject, _LONGEST_TITLE), "body": body, **texts}
            where = {"head": branch, "base": proposing.upstream.branch, "draft": bool(proposing.draft)}
            number = await github.open(base, fields | where)
        else:
            request = answers.pull_request_in(standing, base)
            number, reopening = request.number, {} if request.is_open else {"state": "open"}
            if texts or reopening:
                await github.change(request, texts | reopening)
            if proposing.draft not in (None, standing["isDraft"]):
                await github.set_draft(base.host, standing, is_draft=bool(proposing.draft))
        request = answers.pull_request_in((await github.in_full(base, number))[0], base)
        return evolve(proposing, pull_request=evolve(request, stamp=""), is_new=standing is None)

    async def _existing(
        self, github: GitHub, proposing: Proposing, base: HostedRepository, head: HostedRepository
    ) -> Json | None:
        """Returns the open pull request of the branch, or else the session's own if that has been closed."""
        assert proposing.destination
        known = self._hub.directory.find(proposing.session).publication.pull_request
        subjects: list[int | str] = [proposing.destination.branch, *([known.number] if known else [])]
        by_branch, *by_number = await github.standings(base, subjects)
        own = [
            each
            for found in by_number
            for each in found
            if each["headRefName"] == proposing.destination.branch
        ]
        is_open = [each for each in (*own, *answers.of_branch(by_branch, head)) if each["state"] == "OPEN"]
        return next(iter(is_open or [each for each in own if each["state"] == "CLOSED"]), None)

    async def _show(self, proposing: Proposing, activity: str) -> None:
        await self._hub.router.tell(proposing.session, Busy(activity))


def _failed(proposing: Proposing, text: str, refusal: Refusal) -> StepEnded:
    return StepEnded(proposing, StepOutcome.FAILED, Failure(text, refusal.code))
