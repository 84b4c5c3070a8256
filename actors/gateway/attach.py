"""A client that attaches its terminal to a session."""

import trio

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.rows.lookup import find
from ...domain.session import events
from ...domain.session.record import Session
from ...domain.session.state import State
from ...pi.messages import Record, mapping, parse, string
from ...workspace.worktrees import is_intact
from ..roster.registry import Roster
from ..workers.attached_terminal import Viewer
from ..workers.extension_link import Channel
from ..workers.hosted import HostedWorker


async def serve_terminal(roster: Roster, channel: Channel, hello: Record) -> None:
    viewer = Viewer(channel, hello)

    async def listen() -> None:
        async def pass_on(lines: list[bytes]) -> None:
            for line in lines:
                viewer.post.send_nowait(parse(line))

        with viewer.post:
            await channel.serve(None, pass_on)
        viewer.dismiss("")

    async with trio.open_nursery() as nursery:
        nursery.start_soon(listen)
        try:
            await _attach(roster, viewer, find(roster.sessions, string(hello.get("session"))), hello)
        except Refusal as refusal:
            viewer.dismiss(refusal)
        channel.send(viewer.farewell)
        # The client hangs up when it has read that.
        nursery.cancel_scope.relative_deadline = 2


async def _attach(roster: Roster, viewer: Viewer, session: Session, hello: Record) -> None:
    viewers, sender = roster.services.viewers, Environment(**mapping(hello.get("environment")))
    if session.conversation.file in roster.guest_files.values():
        raise Refusal(
            "It is open in another Pi. Use it there, or close it there first.",
            Code.IN_USE,
            session=session.id,
        )
    if session.work.worktree and not session.run and not is_intact(session.work.worktree):
        await roster.ask(session, events.StartWithoutPrompt(), sender)
        await roster.until(lambda: roster.sessions[session.id].state.settled)
        if (session := roster.sessions[session.id]).state is not State.IDLE:
            raise Refusal(
                session.outcome.error or "Its worktree is not ready. Answer its question first.",
                Code.WRONG_STATE,
            )
    if earlier := viewers.get(session.id):
        earlier.dismiss("Detached: another terminal has attached to this session.")
    viewers[session.id] = viewer
    try:
        await roster.ask(session, events.Attached(bool(hello.get("interrupt"))), sender)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_relay, roster, viewer, session.id)
            nursery.start_soon(_dismiss_when_over, roster, viewer, session.id)
            await viewer.dismissed.wait()
            nursery.cancel_scope.cancel()
    finally:
        if viewers.get(session.id) is viewer:
            del viewers[session.id]
            if session.id in roster.sessions:
                roster.post(session.id, events.Detached())


async def _relay(roster: Roster, viewer: Viewer, session_id: str) -> None:
    def hosted() -> bool:
        session = roster.active.get(session_id)
        return bool(session and session.worker and session.worker.hosted and not session.ending)

    await roster.until(hosted)
    if isinstance(worker := roster.services.workshop.by_session.get(session_id), HostedWorker):
        await worker.relay(viewer)


async def _dismiss_when_over(roster: Roster, viewer: Viewer, session_id: str) -> None:
    await roster.until(
        lambda: session_id not in roster.sessions or not roster.sessions[session_id].terminal.attached
    )
    session = roster.sessions.get(session_id)
    failure = session.terminal.detached_because if session else None
    viewer.dismiss(Refusal(failure, Code.INTERRUPTED) if failure else "")
