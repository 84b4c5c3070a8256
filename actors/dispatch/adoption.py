"""Gives rows to sessions that exist already: Pi's own, and those of the Node board (pi-agent-board)."""

import hashlib
import time
from pathlib import Path

import trio
from attrs import define

from ...domain import spending
from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling import tasks
from ...domain.scheduling.new_session import new_session
from ...domain.session import commands
from ...domain.session.command_handlers import Adopted
from ...domain.session.parts.conversation import Response
from ...domain.session.parts.notes import Topic
from ...domain.session.parts.run import Outcome
from ...domain.session.questions import closing_question
from ...domain.session.record import Session
from ...domain.session.recovery import HandedOver
from ...domain.session.state import State
from ...domain.task import Launch, Task
from ...domain.text import one_line
from ...domain.worktree import Checkout, Target, Worktree
from ...persistence import node_board
from ...pi import adoptable, session_file
from ...protocol.adopting import Adopt, ImportJson
from ...workspace import checkouts
from ...workspace.runner import Git
from ..hub import Hub
from .placer import Placer


@define(eq=False, slots=False)
class Adopter:
    _hub: Hub
    _placer: Placer

    async def adopt(self, request: Adopt, environment: Environment) -> str:
        """Puts a Pi session file on the board and returns its row's id. A file that has a row keeps it."""
        path = Path(environment.cwd, request.file).resolve()
        async with self._placer.locks[str(path)]:
            if session := self._hub.directory.with_file(str(path)):
                await self._hub.router.ask(session.id, commands.Restore())
            else:
                session = await self._enrol_file(path, request, environment)
        if request.prompt:
            await self._hub.router.ask(session.id, commands.Send(request.id, request.prompt), environment)
        elif request.carry_on:
            await self._hub.router.ask(session.id, HandedOver(), environment)
        return session.id

    async def import_views(self, folder: Path, environment: Environment, *, unconfined: bool) -> ImportJson:
        """Gives each row in a store of the Node board a row here, or says why not."""
        views, skipped = await trio.to_thread.run_sync(node_board.read_views, folder)
        imported = []
        for view in views:
            try:
                imported.append(await self._import_view(view, environment, unconfined))
            except Refusal as refusal:
                skipped.append(f"{view.id} ({view.name}): {refusal}")
        return {"imported": imported, "skipped": skipped}

    async def _enrol_file(self, path: Path, request: Adopt, environment: Environment) -> Session:
        session = await trio.to_thread.run_sync(_session_of_file, request.id, path, request.name, environment)
        cwd = session.work.cwd
        if not Path(cwd).is_dir():
            raise Refusal(
                f"Its directory {cwd} is gone. Restore that, or copy it with `pi --fork`.", Code.NOT_FOUND
            )
        if not request.unconfined:
            await self._hub.protector.require_not_wanted(session, environment)
        await self._enrol(session, environment)
        return session

    async def _enrol(self, session: Session, environment: Environment) -> None:
        key = spending.adopted_key(session.conversation.file)
        # A row that adopted this file may have moved on to another, and is still spending under the key.
        if key not in map(spending.spender_key, self._hub.directory.sessions.values()):
            session.conversation.adopted_key = key
        await self._placer.intake.enrol([(session, Adopted())], environment)

    async def _import_view(
        self, view: node_board.NodeBoardView, environment: Environment, unconfined: bool
    ) -> str:
        # The id is the same every time, so that an import can be repeated.
        session_id = hashlib.sha256(f"node-board {view.id}".encode()).hexdigest()[:8]
        file = str(Path(view.session_file).resolve())
        async with self._placer.locks[file]:
            if session_id in self._hub.directory.sessions or self._hub.directory.with_file(file):
                raise Refusal("it is on the board already", Code.WRONG_STATE)
            session = await trio.to_thread.run_sync(_session_of_view, session_id, view, environment)
            if not unconfined:
                await self._hub.protector.require_not_wanted(session, environment)
            await self._enrol(session, environment)
        return session_id


def _session_of_file(session_id: str, path: Path, name: str | None, environment: Environment) -> Session:
    """Reads a Pi session file, and returns a session that stands where the file leaves off."""
    existing = adoptable.describe(path)
    name = name or one_line(existing.name or "") or None
    cwd = str(Path(existing.cwd).resolve())
    tasks.check_id(session_id)
    task = Task(session_id, existing.prompt or "untitled", cwd, name)
    session = new_session(task, str(path), time.time())
    session.state = State.IDLE
    session.updated_at = existing.modified

    audit = session_file.audit(session)
    conversation = session.conversation
    conversation.usage = conversation.audited = audit.usage
    conversation.audited_to = audit.size
    conversation.owns_file = False
    conversation.pi_id = existing.session_id
    conversation.model = existing.model
    # The name counts as written already, because adopting changes nothing in the file.
    conversation.name_in_file = session.name
    if audit.last:
        _take_last_response(session, audit.last)

    if checkout := _checkout_if_present(Git(cwd, environment.variables)):
        session.work.project = checkout.repo
        session.work.checkout = checkout.root
        session.work.base = checkout.head
    return session


def _take_last_response(session: Session, last: Response) -> None:
    """Gives the session the text that its file ends with, and the error or question if there is one."""
    outcome = session.outcome
    session.conversation.last_text = last.text or None
    if last.stop == "error":
        session.state = State.FAILED
        outcome.error = last.error or "Its last run failed."
    elif asked := closing_question(last.text):
        session.state = State.NEEDS_INPUT
        outcome.question, outcome.options = asked


def _session_of_view(session_id: str, view: node_board.NodeBoardView, environment: Environment) -> Session:
    """Returns the session for a row of the Node board, from its session file and what the row adds."""
    path = Path(view.session_file).resolve()
    if not path.exists():
        raise Refusal(f"its session file {path} is gone", Code.NOT_FOUND)
    session = _session_of_file(session_id, path, view.name and one_line(view.name), environment)
    session.pinned = view.pinned
    session.archived = view.archived
    session.launch = Launch(read_only=view.read_only)
    session.created_at = view.created_at or session.created_at
    session.updated_at = view.updated_at or session.updated_at
    conversation = session.conversation
    conversation.last_text = conversation.last_text or view.last_text
    conversation.model = conversation.model or view.model
    _take_state(session, view)
    if view.worktree:
        _take_over_worktree(session, view, Git(view.worktree, environment.variables))
    return session


def _take_state(session: Session, view: node_board.NodeBoardView) -> None:
    """Gives the session the state that the Node board showed, in place of the one that its file suggests."""
    from_file = session.outcome
    outcome = session.outcome = Outcome()
    session.state = view.state
    if not view.state.settled:
        session.state = State.STOPPED
        outcome.stopped_because = "It was running in the Node board. Stop it there, then resume."
    elif view.state is State.NEEDS_INPUT:
        outcome.question = view.question or from_file.question or view.last_text
        outcome.options = from_file.options if outcome.question else ()
    elif view.state is State.FAILED:
        outcome.error = view.error or from_file.error or "It failed in the Node board."


def _take_over_worktree(session: Session, view: node_board.NodeBoardView, git: Git) -> None:
    """Makes the Node board's worktree the session's own, or notes on the row that it can't be used."""
    tree = _checkout_if_present(git)
    source = _checkout_if_present(git.at(view.source_cwd))
    # Both must be checkouts with a commit, and not one and the same.
    if not (tree and tree.head) or not (source and source.head) or tree.root == source.root:
        session.notes[Topic.WORKTREE] = f"Its worktree {view.worktree} is gone, or is no longer one."
        return
    base = git.look_up("merge-base", tree.head, source.head) or tree.head
    branch = tree.branch or f"board/imported-{session.id}"
    work = session.work
    work.worktree = Worktree(
        tree.root, branch, base, source.root, Target(source.branch or ""), status="ready"
    )
    work.base = base
    work.trust_as = view.source_cwd
    work.project = tree.repo
    work.checkout = tree.root


def _checkout_if_present(git: Git) -> Checkout | None:
    return checkouts.find_checkout(git) if git.folder.is_dir() else None
