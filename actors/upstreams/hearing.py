"""One round of news for a repository: it asks GitHub once, fetches once, and tells the rows."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import trio
from attrs import Factory, define, evolve

from ...domain.errors import Refusal
from ...domain.github import answers
from ...domain.github.answers import Json, Remark
from ...domain.review.comments import Comment
from ...domain.session import publishing
from ...domain.session.inputs import Event
from ...domain.session.parts.publication import HostedRepository, PullRequest, Silence
from ...domain.session.publishing import Fetched, HeardOfRequest
from ...domain.session.record import Session
from ...domain.session.shared_work import answering_for_requests, remote_branches_of
from ...domain.worktree import Target
from ...workspace.remotes.fetching import fetch_pull_request, tips_of
from ...workspace.review.remarks import as_comments
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import open_records, run_git, run_in_records
from ..remotes.fetcher import IN_PASSING, Fetcher
from ..remotes.gh import Gh, NotSetUp
from ..remotes.github import GitHub, hosted_at

# It stands among the remotes, with a name that none can have.
_GITHUB = "GitHub's API"


@define(eq=False, slots=False)
class Hearing:
    _hub: Hub
    _fetcher: Fetcher
    _gh: Gh
    _git: Git
    _sessions: Sequence[Session]
    # The session whose comments are read even if GitHub shows no change, as it need not for a resolved one.
    _in_full: str | None = None
    _tips: dict[Target, str] = Factory(dict)
    # Why each remote, or GitHub, has not answered.
    _failures: dict[str, str] = Factory(dict)
    _hosted: dict[tuple[str, bool], HostedRepository | None] = Factory(dict)

    async def run(self, patience: float) -> None:
        """GitHub is asked first, so that every commit that it names has been fetched afterwards."""
        project, github = str(self._git.folder), GitHub(self._gh, self._git.variables)
        found: dict[str, tuple[Json, PullRequest]] = {}
        try:
            found = await self._pull_requests(github)
        except Refusal as refusal:
            self._failures[_GITHUB] = str(refusal)
        branches = [each for session in self._sessions for each in remote_branches_of(session)]
        branches += [_base_of(each, found[each.id][1]) for each in self._sessions if each.id in found]
        self._failures |= await self._fetcher.fetch(project, branches, self._git.variables, patience=patience)
        with suppress(Refusal, OSError):
            self._tips = await run_git(tips_of, self._git, branches)
        for session in (each for each in self._sessions if each.id in found):
            try:
                await self._tell_of_request(github, session, *found[session.id])
            except (Refusal, OSError) as error:
                self._failures[_GITHUB] = str(error)
        if found and _GITHUB not in self._failures:
            await self._fetcher.note_heard(project, _GITHUB)
        for session in self._sessions:
            request = found[session.id][1] if session.id in found else None
            await self._tell_of_fetch(session, request)

    async def _tell_of_fetch(self, asked_about: Session, request: PullRequest | None) -> None:
        session = self._hub.directory.sessions.get(asked_about.id, asked_about)
        worktree, known = session.work.worktree, session.publication
        if worktree is None:
            return
        silence, heir = self._silence_of(asked_about), None
        tip = self._tips.get(worktree.pushes_to) if worktree.pushes_to else None
        merged = request or known.pull_request
        tip = merged.head if merged and merged.state == "merged" else tip or known.last_tip
        was_fetched = (
            worktree.target in remote_branches_of(asked_about)
            and worktree.target.remote not in self._failures
        )
        if was_fetched and worktree.target not in self._tips and worktree.status == "ready":
            heir = await self._fetcher.heir_of(session, worktree.target, self._git)
        if heir or (silence, tip) != (known.silence, known.last_tip):
            await self._tell(session, Fetched(asked_about.publication.pushed, silence, tip, heir))

    async def _pull_requests(self, github: GitHub) -> dict[str, tuple[Json, PullRequest]]:
        """Returns them by the session's id. One that the user has opened by hand is found by its branch."""
        by_repository, found = defaultdict[HostedRepository, list[Session]](list), {}
        for session in answering_for_requests(self._sessions).values():
            publication = session.publication
            if publication.pull_request and publication.pull_request.state != "merged":
                by_repository[publication.pull_request.repository].append(session)
            elif publication.pushed and publication.into and not publication.pull_request:
                repository = await self._hosted_at(publication.into.source)
                if repository:
                    by_repository[repository].append(session)
        for repository, sessions in by_repository.items():
            try:
                standings = await github.standings(
                    await github.require(repository), list(map(_subject, sessions))
                )
            except NotSetUp:
                if any(each.publication.pull_request for each in sessions):
                    raise
                continue
            for session, fitting in zip(sessions, standings, strict=True):
                for standing in (
                    fitting if session.publication.pull_request else await self._own(session, fitting)
                )[:1]:
                    found[session.id] = standing, answers.pull_request_in(standing, repository)
        return found

    async def _own(self, session: Session, standings: list[Json]) -> list[Json]:
        """Leaves out those of other branches that have, or once had, the same name."""
        pushed, worktree = session.publication.pushed, session.work.worktree
        head = (
            worktree
            and worktree.pushes_to
            and await self._hosted_at(worktree.pushes_to.source, for_push=True)
        )
        if not (pushed and head):
            return []
        own = answers.of_branch(standings, head)
        return [each for each in own if each["state"] == "OPEN" or each["headRefOid"] == pushed.commit]

    async def _hosted_at(self, remote: str, *, for_push: bool = False) -> HostedRepository | None:
        if (remote, for_push) not in self._hosted:
            self._hosted[remote, for_push] = await hosted_at(self._git, remote, for_push=for_push)
        return self._hosted[remote, for_push]

    async def _tell_of_request(
        self, github: GitHub, session: Session, standing: Json, request: PullRequest
    ) -> None:
        known, worktree = session.publication.pull_request, session.work.worktree
        is_as_known = known and known.stamp == request.stamp and session.id != self._in_full
        if not (worktree and worktree.pushes_to) or is_as_known:
            return
        upstream, remarks = _base_of(session, request), list[Remark]()
        tip = self._tips.get(worktree.pushes_to)
        if request.state == "merged" and not await run_git(Git.commit, self._git, request.head):
            # Its branch may have been deleted before what others added to it was fetched.
            with trio.move_on_after(IN_PASSING) as waiting:
                git = self._git.unleashed()
                await run_git(fetch_pull_request, git, upstream, request.number)
            if waiting.cancelled_caught:
                return
        elif request.is_open and tip and tip != request.head:
            request = publishing.as_of(request, tip)
        elif request.is_open:
            request = evolve(
                request, failures=await github.failures_of(request) if request.checks == "failed" else ()
            )
            if standing["totalCommentsCount"] or standing["reviews"]["totalCount"]:
                remarks = await github.remarks_on(request)
        comments = await self._comments(session, request, upstream, remarks)
        withdrawn = frozenset((each.key, each.text) for each in remarks if each.is_withdrawn)
        await self._tell(
            session, HeardOfRequest(session.publication.pushed, request, upstream, comments, withdrawn)
        )
        for other in self._sessions:
            if other.work.checkout == session.work.checkout and other is not session:
                plain = evolve(request, failures=())
                await self._tell(other, HeardOfRequest(other.publication.pushed, plain, upstream))

    async def _comments(
        self, session: Session, request: PullRequest, upstream: Target, remarks: list[Remark]
    ) -> tuple[Comment, ...]:
        new = [each for each in remarks if not (each.is_withdrawn or each.key in session.publication.taken)]
        if not new or session.launch.shell:
            return ()
        records = await open_records(self._git, self._hub.folders, session)
        latest = self._hub.directory.sessions.get(session.id, session)
        return await run_in_records(as_comments, records, latest, request.head, upstream, new)

    def _silence_of(self, session: Session) -> Silence | None:
        sources = [each.remote for each in remote_branches_of(session)]
        sources += [_GITHUB] if session.publication.pull_request else []
        if failed := next((each for each in sources if each in self._failures), None):
            since = self._fetcher.last_heard(str(self._git.folder)).get(failed)
            return Silence(since, self._failures[failed])
        return None

    async def _tell(self, session: Session, event: Event) -> None:
        # It may have been purged meanwhile. If the store has failed, the next round tells it again.
        with suppress(Refusal):
            await self._hub.router.ask(session.id, event)


def _subject(session: Session) -> int | str:
    request, pushed = session.publication.pull_request, session.publication.pushed
    return request.number if request else pushed.branch if pushed else ""


def _base_of(session: Session, request: PullRequest) -> Target:
    """The user can change a pull request's base, and GitHub does when the branch below it is merged."""
    assert session.publication.into
    return evolve(session.publication.into, branch=request.base)
