"""Runs the check of a session that is at rest, because a person has asked for that.

Such a check is no run: it starts no Pi, and the model hears nothing of it. It takes place in the task of the
request, which outlives its client, and the session's actor only records how it stands.
"""

from pathlib import Path

import trio
from attrs import Factory, define

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session import checking
from ...domain.session.checking import AskedCheckEnded, CheckAsked, Checked
from ...domain.session.record import Session
from ...protocol.landing import CheckResultJson
from ...workspace.making import mending
from ..hub import Hub
from ..repository.repositories import Repositories
from .checker import Checker, ChosenCheck


@define
class _UnderWay:
    """A check that has been asked for. Whoever asks again meanwhile is given the same answer."""

    over: trio.Event = Factory(trio.Event)
    answer: CheckResultJson | Refusal = Factory(
        lambda: Refusal("The check was interrupted, so it has no result. Check again.", Code.INTERRUPTED)
    )


@define(eq=False, slots=False)
class AskedChecks:
    _hub: Hub
    _repositories: Repositories
    _checker: Checker
    _by_session: dict[str, _UnderWay] = Factory(dict)

    async def check(self, session: Session, asker: Environment) -> CheckResultJson:
        """Returns once the check is over and the row shows its result."""
        under_way = self._by_session.get(session.id)
        if under_way is None:
            under_way = self._by_session[session.id] = _UnderWay()
            try:
                under_way.answer = await self._check(session, asker) or under_way.answer
            except Refusal as refusal:
                under_way.answer = refusal
            finally:
                del self._by_session[session.id]
                under_way.over.set()
        await under_way.over.wait()
        if isinstance(under_way.answer, Refusal):
            raise under_way.answer
        return under_way.answer

    async def _check(self, session: Session, asker: Environment) -> CheckResultJson | None:
        """Returns None if the check was interrupted."""
        checking.require_checkable(session)
        await self._repositories.until_worktree_is_free(session)
        session = self._hub.directory.find(session.id)
        checking.require_checkable(session)
        await self._require_folder(session)
        kept = self._hub.environments.kept(session.id) or asker
        own = (await self._hub.environments.redirected(session, kept)).environment
        environment = Environment(self._hub.environments.variables(session, own), session.work.cwd, own.umask)
        check = await self._checker.choose(session, environment)
        if check is None:
            raise checking.no_check(session)

        await self._hub.router.ask(session.id, CheckAsked(check.command, check.of_repository))
        result = None
        try:
            result = await self._run_while_wanted(check, session, environment)
        finally:
            if result is None:
                await self._hub.router.tell(session.id, AskedCheckEnded(None))
        if result is None:
            return None
        await self._hub.router.ask(session.id, AskedCheckEnded(result))
        # A stop ends the check's process first, and that may have looked like a failure.
        if self._hub.directory.find(session.id).work.check != checking.verdict(result):
            return None
        return {
            "id": session.id,
            "command": check.command,
            "status": "failed" if result.status else "passed",
            "exit_status": result.status,
            "output": result.output,
        }

    async def _require_folder(self, session: Session) -> None:
        worktree = session.work.worktree
        if worktree and mending.needs_mending(worktree):
            await self._repositories.mend(session)
        if not Path(session.work.cwd).is_dir():
            remedy = f"Reply to {session.id} to have it made again" if worktree else "Put it back"
            raise Refusal(f"{session.work.cwd} is gone. {remedy}, then check.", Code.WRONG_STATE)

    async def _run_while_wanted(
        self, check: ChosenCheck, session: Session, environment: Environment
    ) -> Checked | None:
        def is_wanted() -> bool:
            now = self._hub.directory.sessions.get(session.id)
            return now is not None and checking.wants_asked_check(now)

        async def cancel_once_unwanted() -> None:
            await self._hub.directory.changed.until(lambda: not is_wanted())
            nursery.cancel_scope.cancel()

        result = None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(cancel_once_unwanted)
            result = await self._checker.run(check, session, environment)
            nursery.cancel_scope.cancel()
        return result
