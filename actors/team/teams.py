"""The teams as the rest of the supervisor sees them.

A request is passed to its team's actor, once the names and paths in it have been looked up in the asker's
own task. The guards on writing and merging only read what is stored, so they never wait.
"""

from dataclasses import replace
from pathlib import Path

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session.news_and_mail import forebears
from ...domain.session.record import Session
from ...domain.team import cards, claims, requests, upkeep
from ...domain.team.members import Member, Members
from ...domain.team.record import MemberQuestion
from ...domain.team.vocabulary import USER, TeamRequest
from ...domain.text import one_line
from ...protocol.request import new_id
from ...protocol.teams import StartCard, StartedCardJson, TeamResult
from ...workspace.checkouts import find_checkout
from ...workspace.project.checks import usual_check
from ...workspace.project.git_config import saved_check
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..kernel.mailbox import ActorPool, Mailbox
from ..roster.participants import Participant, real_path, relative_path
from .actor import ApplyRequest, Message, StartHolder, TeamActor, Wake
from .answers import AwaitedAnswers
from .errands import ErrandRunner
from .records import TeamRecords


class Teams:
    def __init__(self, hub: Hub, records: TeamRecords, errands: ErrandRunner) -> None:
        self._hub = hub
        self._records = records
        self._errands = errands
        self._actors = ActorPool(hub.branches["teams"], self._serve)
        self._answers = AwaitedAnswers(records, hub.directory, lambda repo: self._actors.nudge(repo, Wake()))

    def resume(self) -> None:
        """Has each stored team carry on from where the last supervisor left it."""
        for repo in self._records.by_repo:
            self._actors.nudge(repo, Wake())

    async def handle(self, repo: str, actor: str, request: TeamRequest) -> TeamResult:
        """Answers a request that `actor`, who is a member or the user, has made in a repository."""
        repo, request = self._resolved(repo, actor, request)
        result: TeamResult = await self._actors.ask(repo, ApplyRequest(actor, request))
        return result

    async def ask(
        self,
        repo: str,
        actor: str,
        request: TeamRequest,
        call: str = "",
        hung_up: trio.CancelScope | None = None,
    ) -> MemberQuestion:
        """Puts a question to a member, and returns the ask once it has ended, with or without an answer.

        `call` is the id of the tool call that asks. Cancelling `hung_up` ends the wait, but not the ask.
        """
        repo, request = self._resolved(repo, actor, request)
        assert request.key
        with self._answers.awaiting(repo, request.key):
            ask: MemberQuestion = await self._actors.ask(repo, ApplyRequest(actor, request))
            asker = self._hub.participants.get(actor)
            return await self._answers.wait(repo, ask, asker, call, hung_up or trio.CancelScope())

    def _resolved(self, repo: str, actor: str, request: TeamRequest) -> tuple[str, TeamRequest]:
        """Returns the repository whose team is meant, and the request as that team's rules expect it."""
        named = requests.named_member(actor, request)
        answers_user = request.action == "answer" and request.member == USER
        request = evolve(request, member=USER if answers_user else None, key=request.key or new_id())
        if named is not None:
            member = self._hub.participants.get(named) or self._hub.participants.of(
                self._hub.directory.find(named)
            )
            repo = requests.team_meant(repo, actor, request, _as_member(member))
            paths = request.paths if request.action in ("claim_paths", "release_paths") else ()
            request = evolve(request, member=member.id, paths=tuple(_claimable(member, p) for p in paths))
        self._records.require_readable(repo)
        return repo, request

    async def start_card(
        self, repo: str, actor: str, request: StartCard, environment: Environment
    ) -> StartedCardJson:
        """Returns once a new holder is on the board with the card. A refusal leaves the card as it was."""
        checkout = await run_git(find_checkout, Git(request.cwd, environment.variables))
        if checkout is None:
            raise Refusal(
                f"{request.cwd} is in no git repository, and a card needs one. Run `git init`.", Code.INVALID
            )
        self._records.require_readable(repo)
        # The holder has the repository's check as any writer has, so the card needs none of its own.
        shared_check = await run_git(saved_check, Git(checkout.repo, environment.variables))
        check = request.check
        if not check and not shared_check:
            check = await run_git(usual_check, Git(repo, environment.variables))
        request = replace(request, cwd=checkout.root, check=check)
        result: StartedCardJson = await self._actors.ask(repo, StartHolder(actor, request, environment))
        result["check"] = result["check"] or shared_check or None
        return result

    def forbidden_write(self, writer: Participant, path: Path) -> str | None:
        """Returns why a real path may not be written: the writer's plan is not approved, or it is claimed."""
        if (team := self._records.by_repo.get(writer.project)) is None:
            return None
        if reason := cards.unapproved_write(team, writer.id, path, writer.checkout):
            return reason
        if (relative := relative_path(writer, path)) is None:
            return None
        live = evolve(team, claims=upkeep.live_claims(team, self._members()))
        return claims.trespass(live, forebears(writer.id, self._hub.directory.sessions), relative)

    def require_signed(self, session: Session) -> None:
        """Refuses to have a session merged while its work is that of a card which is not done."""
        if team := self._records.by_repo.get(session.work.project):
            # The steps of a chain share a worktree, so merging one merges them all.
            sessions = self._hub.directory.sessions.values()
            cards.require_signed(team, [s.id for s in sessions if s.work.checkout == session.work.checkout])

    async def _serve(self, repo: str, mailbox: Mailbox[Message]) -> None:
        actor = TeamActor(
            repo,
            mailbox,
            records=self._records,
            errands=self._errands,
            members=self._members,
            awaited_asks=self._answers.keys,
            standing_changed=self._hub.directory.standing_changed,
        )
        await actor.run()

    def _members(self) -> Members:
        return Members(
            self._hub.directory.sessions, [_as_member(pi) for pi in self._hub.participants.users_pis]
        )


def _as_member(who: Participant) -> Member:
    return Member(
        who.id, who.name, who.project, who.checkout, who.state, who.in_team, who.delivered_news, who.session
    )


def _claimable(member: Participant, path: str) -> str:
    """Returns a path that was given for a claim as the repository knows it, however it was spelled."""
    if "*" in path:
        raise Refusal(f"{one_line(path)} is a pattern. Name files or folders.", Code.INVALID)
    if (relative := relative_path(member, real_path(member.checkout, path))) is None:
        raise Refusal(
            f"{one_line(path)} is outside {member.project}. Give paths relative to the repository.",
            Code.INVALID,
        )
    return relative
