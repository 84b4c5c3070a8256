"""Decides how a session's Pi is to be started, and makes the worker of that kind."""

from collections.abc import Callable
from pathlib import Path

from attrs import Factory, define

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session.record import Session
from ...domain.unattended import with_users_editors
from ...pi import session_file
from ...pi.agents import load_agents
from ...pi.folders import agent_folder
from ...pi.launch import bridge_features, stands_in, worker_command
from ..environments import SessionEnvironments
from ..live_settings import LiveSettings
from .attached_terminal import AttachedTerminal
from .hosted import HostedWorker
from .in_client_terminal import ClientTerminalWorker
from .worker import Plan, Worker, WorkerRegistry

# A class of worker. The tests put a scripted one in the place of the headless one.
WorkerKind = Callable[[Plan, WorkerRegistry], Worker]


@define(eq=False, slots=False)
class Launcher:
    _registry: WorkerRegistry
    _settings: LiveSettings
    _environments: SessionEnvironments
    _headless: WorkerKind
    # The terminal that is attached to each session, by its id. The gateway keeps this up.
    terminals: dict[str, AttachedTerminal] = Factory(dict)

    def new_worker(self, session: Session, environment: Environment) -> Worker:
        """Returns a worker that has not started yet, or refuses if Pi could not run."""
        terminal = self.terminals.get(session.id) if session.terminal.attached else None
        hosted = session.terminal.attached or self._prefers_hosted(session, environment)
        plan = self._plan(session, terminal.adapt(environment) if terminal else environment, hosted=hosted)
        if terminal and terminal.direct:
            return ClientTerminalWorker(plan, self._registry, terminal)
        return (HostedWorker if hosted else self._headless)(plan, self._registry)

    def _prefers_hosted(self, session: Session, environment: Environment) -> bool:
        forced = self._settings.current.worker == "hosted" or environment.option("FORCE_PTY") == "1"
        return (session.terminal.start_hosted or forced) and environment.option("DISABLE_PTY") != "1"

    def _plan(self, session: Session, environment: Environment, *, hosted: bool) -> Plan:
        cwd, file = session.work.cwd, session.conversation.file
        if not Path(cwd).is_dir():
            raise Refusal(f"The directory {cwd} is gone. Restore it, then resume.", Code.WRONG_STATE)
        if session.conversation.audited_to and not session_file.size(file):
            # Pi would start an empty conversation without a word.
            raise Refusal(
                f"The session file {file} is gone. Restore it, or start a new session.", Code.WRONG_STATE
            )
        command = tuple(worker_command(session, environment, hosted=hosted))
        variables = self._environments.variables(session, environment) | {
            "AGENT_BOARD_FEATURES": bridge_features(session, environment, hosted=hosted),
            "AGENT_BOARD_INSTRUCTIONS": _instructions(session, environment),
            "AGENT_BOARD_STANDS_IN": stands_in(session),
        }
        if hosted:
            variables = with_users_editors(variables, environment.variables)
        return Plan(command, cwd, variables, environment.umask, file, session.id)


def _instructions(session: Session, environment: Environment) -> str:
    """Returns what is added to Pi's system prompt: its agent's text, and the agents it may delegate to."""
    parts = [session.launch.instructions]
    if session.launch.delegate:
        work = session.work
        agents = load_agents(
            agent_folder(environment), work.trust_as or work.cwd, approved=bool(work.approved)
        )
        parts.append(agents.listing())
    return "\n\n".join(filter(None, parts))
