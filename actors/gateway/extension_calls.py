"""What our extension asks of the supervisor and waits for, from a worker or from the user's own Pi."""

import json
from pathlib import Path

import trio

from ...domain.errors import Refusal
from ...domain.scheduling.delegation import News
from ...domain.scheduling.placement import misplaced_write
from ...domain.session import commands, events
from ...domain.session.record import Session
from ...pi import adoptable, session_file
from ...pi.messages import Record, mapping, string
from ...pi.transcript import Said, Transcript
from ...protocol.messages import new_id
from ...protocol.parsing import team_request_from
from ..delegation.tools import Children
from ..roster.participants import Member, RowMember, real_path
from ..roster.registry import Roster
from ..team.requests import Teamwork
from ..team.teams import Teams


class Calls:
    def __init__(self, roster: Roster, children: Children, teams: Teams) -> None:
        self._roster = roster
        self._children = children
        self._teams = teams
        self._workshop = roster.services.workshop

    async def answer_worker(self, session_id: str, call: Record) -> str:
        member, arguments = RowMember(self._roster, session_id), mapping(call.get("arguments"))
        match call.get("name"):
            case "may_run":
                return await self._may_run(member.session, string(arguments.get("text")))
            case "may_switch":
                await self._may_switch(member.session, string(arguments.get("file")))
            case "switched":
                await self._switched(member.session, arguments)
            case "board_report":
                return _result(await self._children.report(member, arguments))
            case _:
                return await self.answer(member, call)
        return ""

    async def answer(self, member: Member, call: Record) -> str:
        arguments = mapping(call.get("arguments"))
        match call.get("name"):
            case "may_write":
                path, session = real_path(member.cwd, string(arguments.get("path"))), member.session
                misplaced = misplaced_write(session, path, self._roster.services.trees) if session else None
                if reason := misplaced or self._teams.forbidden_write(member, path):
                    raise Refusal(reason)
                return ""
            case "board_delegate":
                # A holder that may not write yet may not have others do it either.
                held_back = self._teams.forbidden_write(member, Path("/"))
                return _result(await self._children.delegate(member, arguments, no_writers=held_back))
            case "board_children":
                return _result(await self._children.manage(member, arguments))
            case "board_team":
                fields = {key: value for key, value in arguments.items() if value is not None}
                request = team_request_from(fields | {"key": new_id(), "force": False})
                outcome = await Teamwork(self._roster, self._teams).handle(member.project, member.id, request)
                return _result(
                    News(outcome if isinstance(outcome, str) else json.dumps(outcome, ensure_ascii=False), ())
                )
        raise Refusal("The supervisor is too old for this. Run `agent-board supervisor restart`.")

    async def _may_run(self, session: Session, text: str) -> str:
        """A person's message needs no slot, but it can't join another writer."""
        for other in self._roster.active.values() if session.writer else ():
            if other.id != session.id and other.work.checkout == session.work.checkout and other.is_writing:
                await self._roster.ask(session, commands.Send(new_id(), text))
                return (
                    f"{other.id} ({other.name}) is writing in this checkout. "
                    "Your message is sent when it has finished."
                )
        return ""

    async def _may_switch(self, session: Session, file: str) -> None:
        if session.run or session.undelivered:
            raise Refusal(
                "This row is running, or has unsent replies. Let it finish before you change sessions."
            )
        if not file or (path := str(Path(file).resolve())) == session.conversation.file:
            return
        if other := next(
            (each for each in self._roster.sessions.values() if each.conversation.file == path), None
        ):
            raise Refusal(f"That session is the row {other.id} ({other.name}). Detach, and attach to it.")
        if path in self._roster.guest_files.values():
            raise Refusal("That session is open in another Pi. Close it there first.")
        found = await trio.to_thread.run_sync(lambda: adoptable.describe(Path(path), limit=0))
        if Path(found.cwd).resolve() != Path(session.work.cwd).resolve():
            raise Refusal(
                f"That session works in {found.cwd}. Give it a row of its own with `agent-board adopt`."
            )

    async def _switched(self, session: Session, now: Record) -> None:
        path = str(Path(string(now.get("file"))).resolve())
        worker = self._workshop.by_session[session.id]
        # Pi can inherit a lock only when it starts, so this one is held for it.
        await worker.belongings.aclose()
        await worker.belongings.enter_async_context(self._workshop.locks.holding(path, patience=0))
        said = [
            item.text
            for item in Transcript(path).load_earlier(20)
            if isinstance(item, Said) and item.who == "assistant"
        ]
        created = bool(now.get("created")) or (
            path == session.conversation.file and session.conversation.owns_file
        )
        switched = events.Switched(
            path,
            string(now.get("id")),
            string(now.get("name")) or None,
            created,
            session_file.size(path),
            said[-1] if said else None,
        )
        await self._roster.ask(session, switched)


def _result(news: News) -> str:
    return json.dumps({"text": news.text, "told": news.tokens})
