"""Carries cards through their phases, and hands over letters and mail.

It looks only at teams and rows as they stand, so after a restart it goes on from wherever they are.
"""

import logging
from contextlib import suppress
from typing import Any

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.scheduling.chains import awaits_children
from ...domain.scheduling.delegation import News
from ...domain.scheduling.tasks import Task
from ...domain.session import events
from ...domain.session.parts.launch import Launch
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.team import cards
from ...domain.team.record import USER, Card, Team, card_json
from ...domain.text import one_line
from ...pi.skills import skill_text
from ...protocol.messages import StartCard
from ...workspace.checkouts import find_checkout
from ...workspace.checks import usual_check
from ...workspace.runner import Git
from ..dispatch.dispatcher import Dispatcher
from ..git_threads import run_git
from ..repository.repositories import Repositories
from ..roster.directory import Directory
from ..roster.participants import Participants
from ..roster.router import Router
from .card_review import CardReviews
from .teams import Teams

log = logging.getLogger(__name__)


class Conductor:
    def __init__(
        self,
        directory: Directory,
        router: Router,
        participants: Participants,
        dispatcher: Dispatcher,
        repositories: Repositories,
        teams: Teams,
    ) -> None:
        self._directory = directory
        self._participants = participants
        self._router = router
        self._dispatcher = dispatcher
        self._reviews = CardReviews(directory, router, participants, dispatcher, repositories)
        self._teams = teams
        # The rows whose question is a card's signature.
        self._flagged = {
            session.id for session in directory.sessions.values() if session.membership.awaited_signature
        }

    async def start(self, repo: str, actor: str, request: StartCard, environment: Environment) -> Any:
        checkout = await run_git(find_checkout, Git(request.cwd, environment.variables))
        if checkout is None:
            raise Refusal(f"{request.cwd} is in no git repository, and a card needs one. Run `git init`.")
        async with self._teams.changing(repo) as team:
            card = team.card(request.card)
            if card.holder != request.id:
                if actor not in (USER, team.lead):
                    raise Refusal(f"Only the lead ({team.lead}) can start a card. Ask them.")
                card.offered_to = None
                cards.claim(team, card, request.id)
                card.guided, card.check = True, request.check or usual_check(repo)
                launch = Launch(request.model, request.thinking, delegate=True, team=True)
                name = one_line(f"#{card.number} {card.title}")
                task = Task(
                    request.id,
                    _opening(card),
                    checkout.root,
                    name,
                    launch=launch,
                    worktree=True,
                    trust=request.trust,
                )
                await self._dispatcher.dispatch(task, environment)
        return card_json(team, card) | {"check": card.check}

    async def run(self) -> None:
        while True:
            next_change = self._directory.standing_changed.next
            for repo in list(self._teams.by_repo):
                try:
                    await self._conduct(repo)
                except Refusal as refusal:
                    log.warning("The team of %s is held up: %s", repo, refusal)
            await next_change.wait()

    async def _conduct(self, repo: str) -> None:
        async with self._teams.changing(repo) as team:
            for card in team.cards:
                holder = self._directory.sessions.get(card.holder or "")
                if card.guided and holder and not any(letter.to == holder.id for letter in team.letters):
                    await self._guide(team, card, holder)
        # Only what is on disk is acted on.
        await self._brief_holders(self._teams.by_repo[repo])
        async with self._teams.changing(repo) as team:
            await self._hand_over(team)

    async def _guide(self, team: Team, card: Card, holder: Session) -> None:
        busy = holder.run or awaits_children(holder, self._directory.sessions)
        if card.lane == "review" and busy:
            # Until it is known whether the work is still the same.
            card.verdict = card.judged_after = None
        elif card.lane == "review":
            await self._reviews.verify(team, card, holder)
        elif busy or holder.conversation.outbox:
            return
        # A run that ends by asking for approval has still written its plan.
        elif card.lane == "plan" and holder.state in (State.IDLE, State.NEEDS_INPUT):
            cards.reread_plan(team, card, self._teams.plan_on_disk(card))
        elif card.lane == "execute" and holder.state is State.IDLE:
            # If the review lane is full, it is tried again when a card moves.
            with suppress(Refusal):
                cards.submit(team, card, holder.id)

    async def _brief_holders(self, team: Team) -> None:
        sessions = self._directory.sessions
        involved = {
            team.lead,
            *(each for card in team.cards if card.lane != "done" for each in (card.holder, card.offered_to)),
        }
        for session in [sessions[each] for each in involved | self._flagged if each in sessions]:
            if session.work.project != team.repo:
                continue
            held = [card for card in team.cards if card.holder == session.id]
            awaiting = next(
                (_signature(card) for card in held if card.awaits and team.signer(card) == USER), None
            )
            check = next((card.check for card in held if card.lane == "execute"), None)
            member = session.id in involved
            if (
                awaiting != session.membership.awaited_signature
                or check not in (None, session.launch.check)
                or member > session.launch.team
            ):
                await self._router.ask(session.id, events.Briefed(member, awaiting, check))
            (self._flagged.add if awaiting else self._flagged.discard)(session.id)

    async def _hand_over(self, team: Team) -> None:
        """A member ignores a key that it has had, so a crash between the two records repeats nothing."""
        for letter in list(team.letters):
            member = self._participants.get(letter.to)
            # A move since the briefing may have changed what its next run must do.
            held = [
                card
                for card in team.cards
                if card.holder == letter.to and card.lane == "execute" and card.check
            ]
            if member and not (member.session and held and member.session.launch.check is None):
                with suppress(Refusal):
                    await member.deliver(News(letter.text, (letter.key,)), urgent=True)
                    team.letters.remove(letter)
        for mail in list(team.mail):
            if member := self._participants.get(mail.to):
                sender = self._participants.get(mail.sender)
                text = f"Mail from {f'{sender.id} ({sender.name})' if sender else mail.sender}:\n{mail.text}"
                with suppress(Refusal):
                    await member.deliver_mail(mail, text, listening=mail.to in team.listeners)
                    team.mail.remove(mail)


def _signature(card: Card) -> str:
    what = (
        "plan" if card.awaits == "approve" else f"work (verdict: {card.verdict})" if card.verdict else "work"
    )
    return (
        f"Card {card.number}'s {what} awaits your signature: `card {card.awaits} {card.number}`, "
        "or c in the board"
    )


def _opening(card: Card) -> str:
    return (
        f"You hold card {card.number}: {card.title}\n\n"
        f"First, clarify.\n{skill_text('grill-me')}\n\n"
        f"Then plan.\n{skill_text('plan').replace('.pi/plans/<slug>.md', card.plan_file)}\n\n"
        "Record the plan with board_team (plan) and end your turn. "
        "A message will tell you when it is approved."
    )
