"""A card's last phase: having its work reviewed, and keeping the verdict true to the work."""

from ...domain.errors import Refusal
from ...domain.scheduling.delegation import derived_id
from ...domain.scheduling.tasks import Task
from ...domain.session import commands
from ...domain.session.parts.family import Lineage
from ...domain.session.parts.launch import Launch
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.team import cards
from ...domain.team.record import Card, Team
from ...pi.skills import skill_text
from ..dispatch.dispatcher import Dispatcher
from ..repository.diffs import read_diff
from ..repository.repositories import Repositories
from ..roster.directory import Directory
from ..roster.participants import Participants
from ..roster.router import Router

# Of a diff in a reviewer's prompt. It can read the files for the rest.
_LONGEST_DIFF = 200_000


class CardReviews:
    def __init__(
        self,
        directory: Directory,
        router: Router,
        participants: Participants,
        dispatcher: Dispatcher,
        repositories: Repositories,
    ) -> None:
        self._directory = directory
        self._router = router
        self._participants = participants
        self._dispatcher = dispatcher
        self._repositories = repositories

    async def verify(self, team: Team, card: Card, holder: Session) -> None:
        """For a card in review whose holder is at rest."""
        if card.reviewed_after != holder.family.endings and holder.state is not State.NEEDS_INPUT:
            card.reviewed_after = holder.family.endings
            try:
                await self._start_review(card, holder)
            except Refusal as refusal:
                card.reviewer = None
                cards.judge(team, card, f"No review could be started: {refusal}")
        if card.reviewer and card.reviewed_after == holder.family.endings:
            await self._hear_reviewer(team, card, self._directory.sessions.get(card.reviewer))

    async def _start_review(self, card: Card, holder: Session) -> None:
        """Unless the work is what the last one was given."""
        environment = self._participants.of(holder).environment
        diff = await read_diff(self._repositories, holder, environment)
        if card.reviewer and card.reviewed == derived_id(diff):
            return
        if card.reviewer in self._directory.active and self._directory.active[card.reviewer].run:
            await self._router.tell(card.reviewer, commands.Stop())
        if holder.state is not State.IDLE:
            raise Refusal(f"its holder {holder.id} is {holder.state}. Have it finish a run cleanly.")
        task = Task(
            derived_id(holder.id, card.number, card.moves, holder.family.endings),
            _prompt(card, holder, diff),
            holder.work.cwd,
            f"Review of #{card.number}",
            launch=Launch(holder.conversation.model, agent="review", read_only=True),
        )
        await self._dispatcher.dispatch(task, environment, Lineage(holder.id))
        card.reviewer, card.reviewed, card.verdict, card.judged_after = task.id, derived_id(diff), None, None

    async def _hear_reviewer(self, team: Team, card: Card, reviewer: Session | None) -> None:
        if reviewer is None:
            if card.verdict is None:
                cards.judge(team, card, "Its review was purged.")
        elif reviewer.run:
            card.verdict = None
        elif card.judged_after != reviewer.family.endings:
            card.judged_after = reviewer.family.endings
            if reviewer.state in (State.FAILED, State.STOPPED):
                cards.judge(
                    team,
                    card,
                    f"Its review {reviewer.id} is {reviewer.state}, and can be resumed. "
                    f"{reviewer.outcome.error or ''}",
                )
            else:
                cards.judge(team, card, reviewer.conversation.last_text or "")
                await self._router.tell(reviewer.id, commands.MarkDone())


def _prompt(card: Card, holder: Session, diff: str) -> str:
    if len(diff) > _LONGEST_DIFF:
        diff = f"{diff[:_LONGEST_DIFF]}\n… cut off; read the files for the rest."
    checks = (
        f"The checks (`{holder.launch.check}`) passed."
        if holder.work.check and holder.work.check.status == "passed"
        else "No checks ran."
    )
    return (
        f"Review the work on card {card.number}: {card.title}\n{checks}\n\n"
        f"<plan>\n{card.plan}\n</plan>\n\n<diff>\n{diff}\n</diff>\n\n{skill_text('verify')}"
    )
