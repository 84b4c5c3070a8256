"""Transitions for a person's commands. A refusal leaves the session as it was."""

from attrs import evolve

from .. import limits
from ..errors import Code, Refusal
from . import commands, events
from .landing import forget_failed_landing
from .parts.conversation import SETUP_DIALOG, Reply
from .questions import checked_answer, picked
from .state import State
from .step import Step

# Well over the outbox's limit, so that no waiting reply's key is forgotten.
_KEYS_KEPT = 2 * limits.UNDELIVERED
_CARRY_ON = (
    "[agent-board] The user has resumed this session. If a tool call above has no result, it may or may "
    "not have run: check before repeating it. Then carry on with the task."
)


def send(step: Step, command: commands.Send) -> None:
    session = step.session
    if _is_repeat(step, command.key):
        return
    _refuse_if_archived(step)
    if session.launch.shell:
        raise Refusal(
            f"{session.id} is a shell job, and takes no replies. `resume` runs it again.", Code.WRONG_STATE
        )
    text = limits.checked_text(command.text, "reply")
    session.membership.mail_taken = session.membership.mail_wakes = 0
    if len(session.undelivered) >= limits.UNDELIVERED:
        raise Refusal(
            f"{session.id} already has {limits.UNDELIVERED} undelivered replies. "
            "Let it take them first: answer it, resume it or wait.",
            Code.WRONG_STATE,
        )
    forget_failed_landing(step)
    session.conversation.outbox += (Reply(command.key, text, command.follow_up),)
    step.begin_run()


def answer(step: Step, command: commands.Answer) -> None:
    session, dialog = step.session, step.session.open_dialog
    if dialog is None and session.outcome.question and command.dialog is None:
        send(
            step, commands.Send(command.key, picked(command.value, session.outcome.options) or command.value)
        )
        return
    if _is_repeat(step, command.key):
        return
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
    answered = evolve(dialog, answer=checked_answer(dialog, command.value))
    session.conversation.dialogs = tuple(
        answered if each is dialog else each for each in session.conversation.dialogs
    )
    session.unread = False
    if dialog.id == SETUP_DIALOG:
        session.work.approved, session.conversation.dialogs = answered.answer == "Yes", ()
    elif dialog.orphaned:
        step.keep_answers()
    step.touch()


def stop(step: Step, _: commands.Stop) -> None:
    # A failure or a done mark says more than "stopped" would.
    if step.session.state not in (State.FAILED, State.COMPLETED, State.STOPPED):
        step.halt()
    step.end(sweep=True)


def resume(step: Step, _: commands.Resume) -> None:
    session = step.session
    _refuse_if_archived(step)
    if session.run or session.launch.shell:
        step.begin_run()
        return
    if session.state not in (State.STOPPED, State.FAILED) and not session.conversation.outbox:
        raise Refusal(
            f"{session.id} finished its run, so there is nothing to resume. Send a reply instead.",
            Code.WRONG_STATE,
        )
    if not session.conversation.outbox or session.conversation.outbox[0].follow_up:
        step.tell_model(_CARRY_ON)
    step.begin_run()


def mark_done(step: Step, _: commands.MarkDone) -> None:
    session = step.session
    if session.run:
        raise Refusal(
            f"{session.id} is in the middle of a run. Wait for it or stop it, then mark it done.",
            Code.WRONG_STATE,
        )
    session.state, session.unread = State.COMPLETED, False
    session.outcome.error, session.outcome.question, session.outcome.options = None, None, ()
    if session.worker:
        step.end(sweep=False)


def mark_read(step: Step, _: commands.MarkRead) -> None:
    step.session.unread = False


def rename(step: Step, command: commands.Rename) -> None:
    step.session.name, step.session.summary.named = limits.checked_name(command.name), True


def pin(step: Step, command: commands.Pin) -> None:
    step.session.pinned = command.pinned


def archive(step: Step, _: commands.Archive) -> None:
    if step.session.run:
        step.halt()
    step.session.archived = True
    step.end(sweep=True)


def start_without_prompt(step: Step, _: events.StartWithoutPrompt) -> None:
    step.begin_run()


def adopted(step: Step, _: events.Adopted) -> None:
    if step.session.work.worktree:
        step.files_changed()


def restore(step: Step, _: commands.Restore) -> None:
    step.session.archived = False
    step.session.notes.pop("purge", None)


def _is_repeat(step: Step, key: str) -> bool:
    if key in step.session.conversation.accepted:
        return True
    step.session.conversation.accepted = (*step.session.conversation.accepted, key)[-_KEYS_KEPT:]
    return False


def _refuse_if_archived(step: Step) -> None:
    if step.session.archived:
        raise Refusal(
            f"{step.session.id} is deleted. Run `agent-board restore {step.session.id}` first.",
            Code.WRONG_STATE,
        )
