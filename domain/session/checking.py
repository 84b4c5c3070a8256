"""Transitions for a session's check, which runs at the end of a run or when a person asks for it.

The check is the session's own, or else its repository's. That one is in git's config, so it is only known
once the job that runs it has looked there.
"""

from attrs import frozen

from ..errors import Code, Refusal
from ..text import last_lines
from ..worktree import CheckResult
from . import repairs
from .command_handlers import refuse_if_archived
from .effects import RunCheck
from .inputs import Event, Stored, handles
from .parts.run import Run
from .record import Session
from .transition import Transition

# How many characters at the end of a check's output the row keeps, and how many the model is given.
_ON_ROW = 2000
_FOR_MODEL = 8000
# How many of them the error of a run that has used up its tries quotes.
_IN_ERROR = 160
INTERRUPTED = CheckResult("failed", "It was interrupted.")


@frozen
class Checked(Event):
    """The session's check has finished with this exit status."""

    status: int
    output: str


@frozen
class CheckAsked(Event):
    """A person wants this check run now, outside any run. The session may refuse."""

    command: str
    of_repository: bool


def verdict(result: Checked) -> CheckResult:
    """Returns a finished check as its row shows it."""
    return CheckResult("failed" if result.status else "passed", result.output[-_ON_ROW:])


def is_checked(transition: Transition, run: Run) -> bool:
    """Starts the session's check if the run's work may need one. Returns False while a job is under way."""
    session = transition.session
    # Until its plan is approved, a card's holder could not fix what the repository's check finds.
    may_have_repositorys = session.writer and session.work.worktree and not session.membership.planning
    # A reviewer's files are thrown away, and a plan's check is of all its tasks together.
    may_have_one = (session.launch.check or may_have_repositorys) and not (session.reviews or session.plan)
    if may_have_one and (run.begun or run.is_for_review) and not run.checked:
        run.job = "check"
        session.work.check_asked = False
        transition.effects.append(RunCheck())
    return not run.job


@frozen
class CheckBegan(Event):
    """The check at the end of a run has begun. It is the repository's, or else the session's own."""

    command: str
    of_repository: bool


@handles(Stored.SOON)
def began(transition: Transition, event: CheckBegan) -> None:
    _begin(transition, event)


def _begin(transition: Transition, event: CheckBegan | CheckAsked) -> None:
    work = transition.session.work
    work.check = CheckResult("running")
    work.repository_check = event.command if event.of_repository else None


@frozen
class NoCheck(Event):
    """Neither the session nor its repository has a check."""


@handles(Stored.SOON)
def none_to_run(transition: Transition, _: NoCheck) -> None:
    work = transition.session.work
    work.check = work.repository_check = None
    if run := transition.session.run:
        run.job, run.checked = None, True


@handles(Stored.SOON)
def checked(transition: Transition, event: Checked) -> None:
    run = transition.session.run
    if run is None:
        return
    run.job = None
    run.checked = True
    # Only to settle, it needs no slot.
    if run.gave_up_slot and (event.status or transition.session.conversation.outbox):
        run.admitted = False
    run.gave_up_slot = False
    _record(transition, event)
    if event.status:
        _failed(transition, event)
    else:
        repairs.passed(transition.session, "check")


def _record(transition: Transition, result: Checked) -> None:
    transition.session.work.check = verdict(result)
    transition.files_changed()
    transition.touch()


def _failed(transition: Transition, event: Checked) -> None:
    """Gives the failure to the model to fix, or fails the run if it has used up its tries."""
    session = transition.session
    command, work = session.check_command, session.work
    cause = last_lines(event.output, _IN_ERROR) or command
    if not repairs.has_try_left(session, "check"):
        transition.fail(f"The check failed {repairs.tries(session, 'check') + 1} times: {cause}")
        return
    where = f", run in {work.checkout}," if work.repository_check and work.checkout != work.cwd else ""
    text = (
        f"[agent-board] The check `{command}`{where} failed with exit status {event.status}. Fix the cause; "
        f"it runs again when you finish. The end of its output:\n\n{event.output[-_FOR_MODEL:]}"
    )
    repairs.send_back(transition, "check", f"The check failed: {cause}", text)


def require_checkable(session: Session) -> None:
    """Refuses a person's request to check a session whose files are changing, or are not there."""
    refuse_if_archived(session)
    worktree = session.work.worktree
    if session.mid_run or session.ending == "all":
        raise Refusal(f"{session.id} is still running. Wait for it or stop it, then check.", Code.WRONG_STATE)
    if worktree and worktree.status != "ready":
        why = "is already merged" if worktree.status == "merged" else "has no worktree yet"
        raise Refusal(f"{session.id} {why}, so there is nothing to check.", Code.WRONG_STATE)


def no_check(session: Session) -> Refusal:
    """Returns the refusal for a request to check a session that has no check."""
    remedy = (
        "Give its repository one with `git config agent-board.check COMMAND`."
        if session.work.worktree
        else "It was started without --check, and agent-board.check applies only in a worktree."
    )
    return Refusal(f"{session.id} has no check. {remedy}", Code.WRONG_STATE)


@handles(Stored.OR_REFUSED)
def asked(transition: Transition, event: CheckAsked) -> None:
    require_checkable(transition.session)
    transition.session.work.check_asked = True
    _begin(transition, event)


def wants_asked_check(session: Session) -> bool:
    """True until the check that was asked for is stopped, or overtaken by someone at Pi's own interface."""
    return session.work.check_asked and not (session.run and session.run.admitted)


@frozen
class AskedCheckEnded(Event):
    """The check that a person asked for is over."""

    # None if it was interrupted.
    result: Checked | None


@handles(Stored.UNTIL_IT_WORKS)
def asked_check_ended(transition: Transition, event: AskedCheckEnded) -> None:
    session = transition.session
    if event.result and wants_asked_check(session):
        _record(transition, event.result)
    elif session.work.check_asked:
        session.work.check = INTERRUPTED
    session.work.check_asked = False


def processes_ended(transition: Transition) -> None:
    """Fails a check that was cut off. One that a person asked for is not ended with Pi alone."""
    session, work = transition.session, transition.session.work
    if work.check_asked and session.ending != "all":
        return
    work.check_asked = False
    if work.check and work.check.status == "running":
        work.check = INTERRUPTED
