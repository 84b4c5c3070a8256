"""Transitions for a person's commands. A refusal leaves the session as it was."""

from attrs import evolve, frozen

from .. import images, limits
from ..errors import Code, Refusal
from . import commands, pi_commands, why_not, work
from .answers import checked_answer, picked
from .inputs import Event, Stored, handles
from .landing import forget_failed_landing
from .parts.conversation import SETUP_DIALOG, Dialog, Reply
from .parts.notes import Topic
from .record import Session
from .state import State
from .transition import Transition

# This is well over the outbox's limit, so that no waiting reply's key is forgotten.
_KEYS_KEPT = 2 * limits.UNDELIVERED
_CARRY_ON = (
    "[agent-board] The user has resumed this session. If a tool call above has no result, it may or may "
    "not have run: check before repeating it. Then carry on with the task."
)


@handles(Stored.OR_REFUSED)
def send(transition: Transition, command: commands.Send) -> None:
    """Puts a reply in the outbox, and begins a run if none is under way."""
    session = transition.session
    if not accept_once(session, command.key):
        return
    refuse_if_archived(session)
    why_not.require(why_not.reply, session)
    text = limits.checked_text(command.text, "reply")
    images.check_all(command.images)
    if command.images and session.is_started_plan:
        raise Refusal(
            "A reply to a plan becomes a task, which has only text. Reply to that task with the image.",
            Code.INVALID,
        )
    if len(session.undelivered) >= limits.UNDELIVERED:
        raise Refusal(
            f"{session.id} already has {limits.UNDELIVERED} undelivered replies. "
            "Let it take them first: answer it, resume it or wait.",
            Code.WRONG_STATE,
        )
    if typed := pi_commands.built_in(text):
        pi_commands.check_reply(typed, session)
        # Compacting changes neither how its last run ended, nor the question that it asks.
        before = transition.outcome_at_rest()
        session.conversation.outbox += (Reply(command.key, text, follow_up=False),)
        transition.begin_run().before = before
        return
    session.membership.mail_taken = session.membership.mail_wakes = 0
    forget_failed_landing(transition)
    session.notes.pop(Topic.PUBLISHING, None)
    session.conversation.outbox += (Reply(command.key, text, command.follow_up, images=command.images),)
    transition.begin_run()


@handles(Stored.OR_REFUSED)
def answer(transition: Transition, command: commands.Answer) -> None:
    """Answers the open dialog. A question that the model ended its run with is answered by a reply."""
    session, conversation = transition.session, transition.session.conversation
    is_for_dialog = session.open_dialog or command.dialog is not None
    if session.is_started_plan and not is_for_dialog:
        remedy = session.outcome.question or "A reply adds a task."
        raise Refusal(
            f"{session.id} is a plan, and takes no answer. {remedy}",
            Code.WRONG_STATE,
        )
    if (session.outcome.question or session.ci_failure) and not is_for_dialog:
        text = picked(command.value, session.outcome.options) or command.value
        send(transition, commands.Send(command.key, text))
        return
    if not accept_once(session, command.key):
        return
    dialog = _dialog_to_answer(session, command)
    answered = evolve(dialog, answer=checked_answer(dialog, command.value))
    conversation.dialogs = tuple(answered if each is dialog else each for each in conversation.dialogs)
    session.unread = False
    if dialog.id == SETUP_DIALOG:
        work.take_answer(session, yes=answered.answer == "Yes")
    elif dialog.orphaned:
        transition.keep_answers()
    transition.touch()


def _dialog_to_answer(session: Session, command: commands.Answer) -> Dialog:
    """Returns the open dialog, or refuses if there is none that this command can answer."""
    dialog = session.open_dialog
    if dialog is None and session.membership.awaited_signature:
        raise Refusal(f"An answer signs nothing. {session.membership.awaited_signature}.", Code.WRONG_STATE)
    if dialog is None:
        raise Refusal(f"{session.id} has no open question. Send a reply instead.", Code.WRONG_STATE)
    if dialog.kind == "attach":
        raise Refusal(
            f"That dialog is on Pi's own screen. Answer it there: `agent-board attach {session.id}`.",
            Code.WRONG_STATE,
        )
    if command.dialog not in (None, dialog.id):
        raise Refusal(
            "That question has closed and another is open. Read it before you answer.", Code.WRONG_STATE
        )
    return dialog


# Stopping may be the very way to free the disk.
@handles(Stored.UNTIL_IT_WORKS)
def stop(transition: Transition, _: commands.Stop) -> None:
    # A failure or a done mark says more than "stopped" would.
    if transition.session.state not in (State.FAILED, State.COMPLETED, State.STOPPED):
        transition.halt()
    transition.end(sweep=True)


@handles(Stored.OR_REFUSED)
def resume(transition: Transition, _: commands.Resume) -> None:
    """Begins a run without a new reply. The model is told to carry on, unless a reply waits to steer it."""
    session, outbox = transition.session, transition.session.conversation.outbox
    refuse_if_archived(session)
    if session.run and session.run.provider.is_held:
        session.run.provider = evolve(session.run.provider, is_due_now=True)
    if session.mid_run or session.launch.shell:
        transition.begin_run()
        return
    why_not.require(why_not.resume, session)
    if not outbox or outbox[0].follow_up:
        transition.tell_model(_CARRY_ON)
    transition.begin_run()


@handles(Stored.OR_REFUSED)
def mark_done(transition: Transition, _: commands.MarkDone) -> None:
    session, outcome = transition.session, transition.session.outcome
    why_not.require(why_not.done, session)
    if session.state is not State.COMPLETED or (session.launch.shell and not outcome.before_done):
        outcome.before_done = transition.outcome_at_rest()
    session.state = State.COMPLETED
    session.unread = False
    outcome.forget_error_and_question()
    if session.worker:
        transition.end(sweep=False)


@handles(Stored.OR_REFUSED)
def reopen(transition: Transition, _: commands.Reopen) -> None:
    """Gives a session back the state, and any question or error, that it had when it was marked done."""
    session, outcome = transition.session, transition.session.outcome
    before, worktree = outcome.before_done, session.work.worktree
    is_merged = worktree is not None and worktree.status == "merged"
    if before is None or session.state is not State.COMPLETED or is_merged:
        raise Refusal(
            f"{session.id} has no done mark to take back. A reply or a merge replaces the mark.",
            Code.WRONG_STATE,
        )
    session.state, outcome.before_done = before.state, None
    outcome.go_back_to(before)


@handles(Stored.OR_REFUSED)
def mark_read(transition: Transition, _: commands.MarkRead) -> None:
    transition.session.unread = False


@handles(Stored.OR_REFUSED)
def rename(transition: Transition, command: commands.Rename) -> None:
    transition.session.name = limits.checked_name(command.name)
    transition.session.summary.named = True


@handles(Stored.OR_REFUSED)
def pin(transition: Transition, command: commands.Pin) -> None:
    transition.session.pinned = command.pinned


@handles(Stored.OR_REFUSED)
def archive(transition: Transition, _: commands.Archive) -> None:
    if transition.session.mid_run:
        transition.halt()
    transition.session.archived = True
    transition.end(sweep=True)


@handles(Stored.OR_REFUSED)
def restore(transition: Transition, _: commands.Restore) -> None:
    transition.session.archived = False
    transition.session.notes.pop(Topic.PURGE, None)


@frozen
class StartWithoutPrompt(Event):
    """The session is to start with nothing for a model to do: it makes its worktree or runs its job."""


@handles(Stored.OR_REFUSED)
def start_without_prompt(transition: Transition, _: StartWithoutPrompt) -> None:
    transition.begin_run()


@frozen
class Adopted(Event):
    """A session that began in the user's own Pi has been put on the board."""


@handles(Stored.OR_REFUSED)
def adopted(transition: Transition, _: Adopted) -> None:
    """Has the changes counted that a session brings along in its worktree."""
    if transition.session.work.worktree:
        transition.files_changed()


def accept_once(session: Session, key: str) -> bool:
    """Remembers a request's key. Returns False if it was known already, so that a repeat is ignored."""
    conversation = session.conversation
    if key in conversation.accepted:
        return False
    conversation.accepted = (*conversation.accepted, key)[-_KEYS_KEPT:]
    return True


def refuse_if_archived(session: Session) -> None:
    if session.archived:
        raise Refusal(
            f"{session.id} is deleted. Run `agent-board restore {session.id}` first.", Code.WRONG_STATE
        )
