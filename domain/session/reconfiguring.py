"""The transition for `set`, which changes how a session runs."""

from dataclasses import replace

from attrs import evolve

from .. import limits
from ..errors import Code, Refusal
from ..task import Launch
from . import commands, model_choice, repairs
from .command_handlers import refuse_if_archived
from .inputs import Stored, handles
from .parts.plan import Plan
from .record import Session
from .transition import Transition


def launch_after(launch: Launch, command: commands.Set) -> Launch:
    return replace(
        launch,
        model=launch.model if command.model is None else command.model,
        thinking=launch.thinking if command.thinking is None else command.thinking,
        check=launch.check if command.check is None else command.check.strip() or None,
        budget=launch.budget if command.budget is None else command.budget or None,
        timeout=launch.timeout if command.timeout is None else command.timeout or None,
        fence=launch.fence if command.fence is None else command.fence,
    )


@handles(Stored.OR_REFUSED)
def reconfigure(transition: Transition, command: commands.Set) -> None:
    """Applies a command whose model is known to Pi, and whose other values are fit for a task."""
    session, run = transition.session, transition.session.run
    refuse_if_archived(session)
    if command.fence and not (session.work.is_in_worktree or session.fence.imposed):
        raise Refusal("Only a session in a git worktree can be fenced.", Code.INVALID)
    added = [limits.checked_name(tag, "tag") for tag in command.tag]
    removed = {limits.checked_name(tag, "tag") for tag in command.untag}
    session.tags = tuple(tag for tag in dict.fromkeys((*session.tags, *added)) if tag not in removed)
    before, session.launch = session.launch, launch_after(session.launch, command)
    if command.fence is not None:
        session.fence = evolve(session.fence, is_on=command.fence)
    if session.plan:
        _choose_for_tasks(session, session.plan, command)
    if command.model:
        model_choice.choose(session, command.model)
    if command.thinking:
        session.models = evolve(session.models, is_unapplied=True)
    if session.launch.check != before.check:
        # The verdict of another check says nothing of this one.
        session.work.check = None
        session.work.check_asked = False
        if run:
            run.checked = False
            repairs.passed(session, "check")
            if run.job == "check":
                transition.end(sweep=False)


def _choose_for_tasks(session: Session, plan: Plan, command: commands.Set) -> None:
    """Has a plan's tasks that are yet to begin take the model, thinking and timeout, unless they name their
    own.
    """
    options = plan.outline.options
    options = evolve(
        options, model=command.model or options.model, thinking=command.thinking or options.thinking
    )
    if command.timeout is not None:
        options = evolve(options, timeout=command.timeout or None)
    if options != plan.outline.options:
        session.plan = evolve(plan, outline=evolve(plan.outline, options=options))
