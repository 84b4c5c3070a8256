"""One transition in the making, and the moves that all transitions share."""

from attrs import Factory, define, evolve, frozen

from ..policy import Settings
from .effects import Effect, End
from .parts.conversation import Dialog, Reply
from .parts.run import Awake, EarlierOutcome, Outcome, Run
from .providers import Providers
from .record import Session
from .state import State


@frozen
class Context:
    """What a transition may know beyond the session: the time by both clocks, the settings and providers."""

    now: float
    awake: Awake
    settings: Settings
    # The supervisor is on its way down, so work is accepted but none is started.
    closing: bool = False
    providers: Providers = Factory(Providers)
    is_memory_short: bool = False
    # The session spends from a plan's budget, and that is used up.
    is_plan_spent: bool = False
    # For a plan that is spread, how many runs the other machines can have at once.
    slots_elsewhere: int = 0


@define
class Transition:
    """A draft of the session, which handlers change in place, and the effects asked for so far."""

    session: Session
    context: Context
    effects: list[Effect] = Factory(list)

    def touch(self) -> None:
        self.session.updated_at = self.context.now

    def begin_run(self) -> Run:
        """Returns the run under way, or else begins one, which waits for a slot."""
        session = self.session
        if session.run is None:
            session.run = self.new_run()
            session.outcome = Outcome()
            session.unread = False
            self.touch()
        return session.run

    def outcome_at_rest(self) -> EarlierOutcome:
        """Returns how the session stands, to go back to if what comes next proves to be no run."""
        outcome = self.session.outcome
        return EarlierOutcome(self.session.state, outcome.error, outcome.question, outcome.options)

    def new_run(self) -> Run:
        """Returns a run whose time, cost and repairs count from now, without giving it to the session."""
        self.session.repairs = evolve(self.session.repairs, tries={})
        now = self.context.now
        cost = self.session.conversation.usage.cost
        return Run(queued_at=now, seen_at=now, cost_before=cost, counted_to=self.context.awake)

    def settle(self, state: State) -> None:
        """Ends the run, if there is one, and leaves the session at rest in `state`."""
        session = self.session
        if session.run:
            session.family.endings += 1
        session.state = state
        session.run = None
        session.conversation.dialogs = ()
        session.family.progress = None
        session.unread = not session.terminal.attached
        if session.worker:
            session.worker.heard = self.context.awake
        self.touch()

    def fail(self, error: str) -> None:
        """Settles the session as failed. Its processes live on unless `end` is called too."""
        self.keep_answers()
        self.session.outcome.error = error
        self.settle(State.FAILED)

    def halt(self, because: str | None = None) -> None:
        """Settles the session as stopped. Its processes live on unless `end` is called too."""
        self.keep_answers()
        self.settle(State.STOPPED)
        self.session.unread = False
        outcome = self.session.outcome
        outcome.question, outcome.options = None, ()
        outcome.stopped_because = because

    def files_changed(self) -> None:
        """Marks the count of the session's changes as out of date, if it has files to count."""
        work = self.session.work
        if self.session.reviews:
            return
        if work.worktree:
            work.unmeasured = work.worktree.status == "ready"
            comparison = self.session.comparison
            self.session.comparison = evolve(comparison, edits=comparison.edits + 1)
        else:
            work.unmeasured = work.checkout is not None and self.session.writer

    def end(self, *, sweep: bool) -> None:
        """Asks for Pi to be ended, or with `sweep` every process that the session started."""
        self.session.ending = "all" if sweep else "pi"
        self.effects.append(End(sweep))

    def tell_model(self, text: str) -> None:
        """Puts a note from the board ahead of the replies, unless one is waiting already."""
        conversation = self.session.conversation
        if not any(reply.note for reply in conversation.outbox):
            note = Reply(f"note-{self.context.now}", text, note=True)
            conversation.outbox = (note, *conversation.outbox)

    def keep_answers(self) -> None:
        """Turns answers into replies, for when the Pi that asked will never take them."""
        conversation = self.session.conversation
        replies = [_as_reply(dialog) for dialog in conversation.dialogs if dialog.answer is not None]
        conversation.outbox = (*replies, *conversation.outbox)
        conversation.dialogs = tuple(dialog for dialog in conversation.dialogs if dialog.answer is None)


def _as_reply(answered: Dialog) -> Reply:
    return Reply(
        f"answer-{answered.id}",
        "[agent-board] The session was interrupted while this question was open, so the step that "
        f"asked it did not finish.\nQuestion: {answered.question}\nAnswer: {answered.answer}",
    )
