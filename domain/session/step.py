"""One transition in the making, and the moves that all transitions share."""

from attrs import Factory, define, frozen

from ..policy import Settings
from .effects import Effect, End
from .parts.conversation import Reply
from .parts.run import Awake, Run
from .record import Session
from .state import State


@frozen
class Context:
    now: float
    awake: Awake
    settings: Settings
    # The supervisor is on its way down: accept work, start none.
    closing: bool = False


@define
class Step:
    session: Session
    context: Context
    effects: list[Effect] = Factory(list)

    def touch(self) -> None:
        self.session.updated_at = self.context.now

    def begin_run(self) -> Run:
        """The run under way, or a new one that waits for a slot."""
        session = self.session
        if session.run is None:
            session.run = self.new_run()
            session.outcome.error = session.outcome.question = session.outcome.stopped_because = None
            session.outcome.options = ()
            session.unread = False
            self.touch()
        return session.run

    def new_run(self) -> Run:
        now = self.context.now
        return Run(now, now, cost_before=self.session.conversation.usage.cost, counted_to=self.context.awake)

    def settle(self, state: State) -> None:
        session = self.session
        session.family.endings += session.run is not None
        session.state, session.run, session.conversation.dialogs, session.family.progress = (
            state,
            None,
            (),
            None,
        )
        session.unread = not session.terminal.attached
        if session.worker:
            session.worker.heard = self.context.awake
        self.touch()

    def fail(self, error: str) -> None:
        self.keep_answers()
        self.session.outcome.error = error
        self.settle(State.FAILED)

    def halt(self, because: str | None = None) -> None:
        self.keep_answers()
        self.settle(State.STOPPED)
        session = self.session
        session.outcome.question, session.outcome.options, session.unread, session.outcome.stopped_because = (
            None,
            (),
            False,
            because,
        )

    def files_changed(self) -> None:
        session = self.session
        exists = (
            session.work.worktree.status == "ready"
            if session.work.worktree
            else session.work.checkout is not None
        )
        session.work.unmeasured = exists and (session.writer or session.work.worktree is not None)

    def end(self, *, sweep: bool) -> None:
        self.session.ending = "all" if sweep else "pi"
        self.effects.append(End(sweep))

    def tell_model(self, text: str) -> None:
        """Put a note ahead of the replies, unless one is waiting already."""
        session = self.session
        if not any(reply.note for reply in session.conversation.outbox):
            session.conversation.outbox = (
                Reply(f"note-{self.context.now}", text, note=True),
                *session.conversation.outbox,
            )

    def keep_answers(self) -> None:
        """Turn answers that their Pi will never take into replies."""
        session = self.session
        replies = [
            Reply(
                f"answer-{dialog.id}",
                "[agent-board] The session was interrupted while this question was open, so the step that "
                f"asked it did not finish.\nQuestion: {dialog.question}\nAnswer: {dialog.answer}",
            )
            for dialog in session.conversation.dialogs
            if dialog.answer is not None
        ]
        session.conversation.outbox = (*replies, *session.conversation.outbox)
        session.conversation.dialogs = tuple(
            dialog for dialog in session.conversation.dialogs if dialog.answer is None
        )
