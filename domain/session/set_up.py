"""Transitions for the set-up of a session's worktree: the question about its script, and its output."""

from . import events
from .parts.dialog import SETUP_DIALOG, Dialog
from .record import Session
from .step import Step


def ask_about_script(session: Session, event: events.ApprovalNeeded) -> None:
    assert session.run
    session.run.script_in_question = event.digest
    question = (
        f"Run {event.script} in the new worktree? Pi has no saved trust decision for this repository. "
        "A yes holds until the script changes."
    )
    session.conversation.dialogs += (Dialog(SETUP_DIALOG, "confirm", question, ("Yes", "No")),)
    session.unread = True


def take_answer(session: Session, *, yes: bool) -> None:
    """Records the answer. A yes is for the script as it was when asked about, a no for this session."""
    session.conversation.dialogs = ()
    if not yes:
        session.work.approved = False
    elif session.run:
        session.work.approved_script = session.run.script_in_question


def script_approved(step: Step, event: events.ScriptApproved) -> None:
    session, dialog = step.session, step.session.open_dialog
    is_asking = dialog and dialog.id == SETUP_DIALOG
    if is_asking and session.run and session.run.script_in_question == event.digest:
        take_answer(session, yes=True)
        session.unread = False


def printed(step: Step, event: events.SetUpPrinted) -> None:
    run = step.session.run
    if run and run.job == "prepare":
        run.set_up_line = event.line
        step.touch()
