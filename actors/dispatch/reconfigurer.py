"""Checks a `set` command as a new task is checked, before its session is given it."""

from attrs import evolve

from ...domain.environment import Environment
from ...domain.scheduling import tasks
from ...domain.session import commands
from ...domain.session.reconfiguring import launch_after
from ...domain.session.record import Session
from ...pi.preferences import split_thinking
from ..environments import SessionEnvironments
from ..protector import require_fence, require_unconfined_for
from .model_names import model_named
from .preflight import Preflight


class Reconfigurer:
    def __init__(self, preflight: Preflight, environments: SessionEnvironments) -> None:
        self._preflight = preflight
        self._environments = environments

    async def vet(self, session: Session, command: commands.Set, asker: Environment) -> commands.Set:
        """Returns the command with its model's full name, or refuses."""
        tasks.check_launch(launch_after(session.launch, command))
        # It is the session's own PATH and logins that must do.
        environment = self._environments.kept(session.id) or asker
        require_unconfined_for(session, command.fence)
        if command.fence:
            await require_fence(environment)
        if command.model is None:
            return command
        name, thinking = split_thinking(command.model)
        models = await self._preflight.models(
            environment, session.work.project, confined=bool(session.sandbox)
        )
        return evolve(command, model=model_named(name, models), thinking=command.thinking or thinking)
