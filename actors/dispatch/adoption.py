"""Putting sessions that exist already on the board: Pi's own, and the Node board's."""

import hashlib
import time
from pathlib import Path

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling import tasks
from ...domain.scheduling.new_session import new_session
from ...domain.session import commands, events
from ...domain.session.parts.launch import Launch
from ...domain.session.questions import closing_question
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.text import one_line
from ...domain.worktree import Worktree
from ...persistence import node_board
from ...pi import adoptable, session_file
from ...protocol.messages import Adopt
from ...protocol.results import ImportJson
from ...workspace import checkouts
from ...workspace.runner import Git
from ..roster.directory import Directory
from ..roster.router import Router
from .placer import Placer


class Adopter:
    def __init__(self, directory: Directory, router: Router, placer: Placer) -> None:
        self._directory = directory
        self._router = router
        self._placer = placer

    async def adopt(self, request: Adopt, environment: Environment) -> str:
        """Returns the id of the file's row. A file that has a row already keeps that one."""
        path = Path(environment.cwd, request.file).resolve()
        async with self._placer.lock(str(path)):
            if session := self._directory.with_file(str(path)):
                await self._router.ask(session.id, commands.Restore())
            else:
                session = await trio.to_thread.run_sync(
                    _session_from, request.id, path, request.name, environment
                )
                if not Path(session.work.cwd).is_dir():
                    raise Refusal(
                        f"Its directory {session.work.cwd} is gone. "
                        "Restore that, or copy it with `pi --fork`.",
                        Code.NOT_FOUND,
                    )
                await self._placer.enrol(session, events.Adopted(), environment)
        if request.prompt:
            await self._router.ask(session.id, commands.Send(request.id, request.prompt), environment)
        elif request.carry_on:
            await self._router.ask(session.id, events.HandedOver(), environment)
        return session.id

    async def import_views(self, folder: Path, environment: Environment) -> ImportJson:
        """Gives each row in a store of the Node board a row here, or says why not."""
        views, skipped = await trio.to_thread.run_sync(node_board.read_views, folder)
        imported = []
        for view in views:
            try:
                imported.append(await self._import_view(view, environment))
            except Refusal as refusal:
                skipped.append(f"{view.id} ({view.name}): {refusal}")
        return {"imported": imported, "skipped": skipped}

    async def _import_view(self, view: node_board.View, environment: Environment) -> str:
        # The same every time, so that an import can be repeated.
        session_id = hashlib.sha256(f"node-board {view.id}".encode()).hexdigest()[:8]
        file = str(Path(view.session_file).resolve())
        async with self._placer.lock(file):
            if session_id in self._directory.sessions or self._directory.with_file(file):
                raise Refusal("it is on the board already", Code.WRONG_STATE)
            session = await trio.to_thread.run_sync(_session_of_view, session_id, view, environment)
            await self._placer.enrol(session, events.Adopted(), environment)
        return session_id


def _session_from(session_id: str, path: Path, name: str | None, environment: Environment) -> Session:
    found = adoptable.describe(path)
    name = name or (found.name and one_line(found.name)) or None
    task = tasks.Task(session_id, found.prompt or "untitled", str(Path(found.cwd).resolve()), name)
    tasks.check_id(session_id)
    session = new_session(task, str(path), time.time())
    audit = session_file.audit(session)
    session.conversation.usage, session.conversation.audited, session.conversation.audited_to = (
        audit.usage,
        audit.usage,
        audit.size,
    )
    session.conversation.owns_file, session.conversation.pi_id, session.conversation.model = (
        False,
        found.session_id,
        found.model,
    )
    # Adopting changes nothing in the file.
    session.conversation.name_in_file, session.updated_at, session.state = (
        session.name,
        found.modified,
        State.IDLE,
    )
    if audit.last:
        session.conversation.last_text = audit.last.text or None
        if audit.last.stop == "error":
            session.state, session.outcome.error = State.FAILED, audit.last.error or "Its last run failed."
        elif asked := closing_question(audit.last.text):
            session.state, (session.outcome.question, session.outcome.options) = State.NEEDS_INPUT, asked
    if (
        checkout := checkouts.find_checkout(Git(session.work.cwd, environment.variables))
        if Path(session.work.cwd).is_dir()
        else None
    ):
        session.work.project, session.work.checkout, session.work.base = (
            checkout.repo,
            checkout.root,
            checkout.head,
        )
    return session


def _session_of_view(session_id: str, view: node_board.View, environment: Environment) -> Session:
    path = Path(view.session_file).resolve()
    if not path.exists():
        raise Refusal(f"its session file {path} is gone", Code.NOT_FOUND)
    session = _session_from(session_id, path, view.name and one_line(view.name), environment)
    session.pinned, session.archived, session.launch = (
        view.pinned,
        view.archived,
        Launch(read_only=view.read_only),
    )
    session.created_at, session.updated_at = (
        view.created_at or session.created_at,
        view.updated_at or session.updated_at,
    )
    session.conversation.last_text, session.conversation.model = (
        session.conversation.last_text or view.last_text,
        session.conversation.model or view.model,
    )
    session.state = view.state if view.state.settled else State.STOPPED
    session.outcome.stopped_because = (
        None if view.state.settled else "It was running in the Node board. Stop it there, then resume."
    )
    session.outcome.question = (
        (view.question or session.outcome.question or view.last_text)
        if view.state is State.NEEDS_INPUT
        else None
    )
    session.outcome.options = session.outcome.options if session.outcome.question else ()
    session.outcome.error = (
        (view.error or session.outcome.error or "It failed in the Node board.")
        if view.state is State.FAILED
        else None
    )
    if view.worktree:
        _take_over_worktree(session, view, Git(view.worktree, environment.variables))
    return session


def _take_over_worktree(session: Session, view: node_board.View, git: Git) -> None:
    tree = checkouts.find_checkout(git) if git.folder.is_dir() else None
    source = checkouts.find_checkout(git.at(view.source_cwd)) if Path(view.source_cwd).is_dir() else None
    if not (tree and source and tree.head and source.head and tree.root != source.root):
        session.notes["worktree"] = f"Its worktree {view.worktree} is gone, or is no longer one."
        return
    base = git.look_up("merge-base", tree.head, source.head) or tree.head
    worktree = Worktree(
        tree.root, tree.branch or f"board/imported-{session.id}", base, source.root, source.branch
    )
    session.work.worktree, session.work.base, session.work.trust_as = (
        evolve(worktree, status="ready"),
        base,
        view.source_cwd,
    )
    session.work.project, session.work.checkout = tree.repo, tree.root
