"""Takes sessions off this board for a move, and keeps them until it is known who owns them.

The sessions are first brought to rest between steps. Then one write takes them out of the store's sessions
and into a *departure*, which nothing here can run or change. It ends in one of two ways, and never by a
timeout: the other side has taken them over, and their files go; or it has not, and they are put back.
"""

import glob
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import trio
from attrs import evolve, frozen

from ...domain.codec import strict_converter
from ...domain.errors import Code, Refusal
from ...domain.repository.leaving import Leaving
from ...domain.rows.overlaps import Overlap
from ...domain.rows.projection import row_of
from ...domain.scheduling.new_session import ONCE_PREFIX
from ...domain.scheduling.parties import party_of, require_movable
from ...domain.session import commands
from ...domain.session.news_and_mail import Sweep
from ...domain.session.plans.lending import TaskMoves
from ...domain.session.record import Session
from ...domain.session.recovery import Drain, Recover, Suspend
from ...domain.session.watchdog import Tick
from ...pi.session_paths import remove_own_folder
from ...protocol.request import new_id
from ...workspace.carrying.replicas import Given
from ...workspace.making import mending, worktrees
from ...workspace.own_git.exchange import exchange_around
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..plans.plans import Plans
from ..repository.removing import require_folder_had_no_work
from ..repository.repositories import Repositories
from ..repository.script_approvals import ScriptApprovals
from . import packing
from .copies import Copies, forget_records
from .links import Links

_PREFIX = "departure/"
_converter = strict_converter()
# Seconds that a running tool is given to finish, and that a check or a landing is.
_TOOL_SECONDS, _LONGEST_WAIT = 15.0, 1800.0


@frozen
class Departure:
    key: str
    # The machine that they go to. None is the hub.
    to: str | None
    sessions: tuple[Session, ...]
    # In nanoseconds since the epoch.
    left_at: int
    # The paths and globs of the loose files that go along. None stands for all.
    crossing: tuple[str, ...] | None
    # The commit of each worktree's branch, by the worktree's path.
    tips: dict[str, str | None]
    # On a machine, the identity of the hub that has asked for them.
    hub: str | None = None


class Departures:
    def __init__(
        self,
        hub: Hub,
        links: Links,
        repositories: Repositories,
        plans: Plans,
        approvals: ScriptApprovals,
        copies: Copies,
    ) -> None:
        self._hub = hub
        self._links = links
        self._repositories = repositories
        self._plans = plans
        self._approvals = approvals
        self._copies = copies
        stored = (value for key, value in hub.foundation.records.items() if key.startswith(_PREFIX))
        self.by_key = {each["key"]: _converter.structure(each, Departure) for each in stored}
        for departure in self.by_key.values():
            self._show(departure)

    def in_transit(self) -> Iterator[Session]:
        return (session for each in self.by_key.values() for session in each.sessions)

    async def begin(
        self,
        key: str,
        members: Sequence[Session],
        to: str | None,
        crossing: Sequence[str] | None,
        *,
        may_pause: bool,
        asked_by: str | None = None,
    ) -> Departure:
        """Takes the members' party off the board. If this refuses or is cancelled, they go on as before."""
        hub = self._hub
        with self.parking(()) as parked:
            party, tips = await self._bring_to_rest(members, parked, may_pause=may_pause)
            if crossing is not None:
                brought = (
                    path for each in party if each.journey.place == to for path in each.journey.brought
                )
                crossing = (*crossing, *map(glob.escape, brought))
            departure = Departure(
                key,
                to,
                tuple(party),
                time.time_ns(),
                None if crossing is None else tuple(crossing),
                tips,
                asked_by,
            )
            # The key of `run --once` is known here for good.
            used = {ONCE_PREFIX + each.once: each.id for each in party if each.once}
            hub.foundation.records.update(used)
            # With no wait in between, so that no part of the supervisor sees half a family.
            for session in party:
                hub.directory.forget(session.id)
            self.by_key[key] = departure
            self._show(departure)
            with trio.CancelScope(shield=True):
                await self._store(departure, used)
            return departure

    @contextmanager
    def parking(self, sessions: Iterable[Session]) -> Iterator[set[str]]:
        """Nothing is started for these sessions, or for any whose id is added, until the block ends."""
        hub, parked = self._hub, {each.id for each in sessions}
        hub.leaving |= parked
        try:
            yield parked
        finally:
            hub.leaving -= parked
            for session in filter(None, map(hub.directory.sessions.get, parked)):
                hub.router.nudge(session.id, Tick())
                self._plans.look_at(session)
            self._links.changed.announce()

    async def _bring_to_rest(
        self, members: Sequence[Session], parked: set[str], *, may_pause: bool
    ) -> tuple[list[Session], dict[str, str | None]]:
        hub, began, swept = self._hub, trio.current_time(), set[str]()
        tips: dict[str, str | None] = {}
        while True:
            party = party_of([hub.directory.find(each.id) for each in members], hub.directory.sessions)
            require_movable(party)
            for session in (each for each in party if each.id not in parked):
                self._require_free(session, may_pause=may_pause)
            if newcomers := [each for each in party if each.id not in parked]:
                parked.update(each.id for each in newcomers)
                hub.leaving |= parked
                for session in (each for each in newcomers if each.id in hub.directory.active):
                    await hub.router.tell(session.id, Drain())
            elif busy := [each for each in party if not self._is_at_rest(each)]:
                if trio.current_time() > began + _LONGEST_WAIT:
                    raise Refusal(
                        f"{busy[0].id} ({busy[0].name}) does not come to rest. Stop it first.", Code.TIMED_OUT
                    )
                for session in busy if trio.current_time() > began + _TOOL_SECONDS else ():
                    if not (session.ending or session.is_quiet):
                        await hub.router.tell(session.id, Suspend() if session.worker else Sweep())
                await trio.sleep(0.02 if trio.current_time() < began + 5 else 0.25)
            elif unswept := [each for each in party if each.has_run and each.id not in swept]:
                # Nothing that it started may go on writing to files that are about to be packed.
                swept.update(each.id for each in unswept)
                for session in unswept:
                    await hub.router.tell(session.id, Sweep())
            elif unread := {
                each.work.worktree.path: each
                for each in party
                if each.work.worktree and each.work.has_ready_worktree and each.work.worktree.path not in tips
            }:
                for path, session in unread.items():
                    tips[path] = await self._whole_tip_of(session)
            else:
                return party, tips

    def _require_free(self, session: Session, *, may_pause: bool) -> None:
        name = f"{session.id} ({session.name})"
        if session.id in self._hub.leaving:
            raise Refusal(f"{name} is being moved already. Try again in a moment.", Code.IN_USE)
        if session.conversation.file in self._hub.reservations:
            raise Refusal(f"{name} is open in another Pi. Close it there first.", Code.IN_USE)
        if session.mid_run and not may_pause and not session.family.deferred:
            raise Refusal(
                f"{name} would have to come along, and is still running. Wait for it or stop it.",
                Code.WRONG_STATE,
            )

    def _is_at_rest(self, session: Session) -> bool:
        is_attended = self._hub.router.has_actor(session.id) or self._plans.is_busy_with(session)
        return session.is_quiet and not (is_attended or self._repositories.has_operation_of(session))

    async def _whole_tip_of(self, session: Session) -> str | None:
        """Returns the commit of a session's branch, once its worktree is fit to be packed."""
        worktree, variables = session.work.worktree, self._hub.environments.of(session.id).variables
        assert worktree
        git = Git(session.work.project, variables)
        if not mending.is_packed(worktree):
            await require_folder_had_no_work(session, git, self._hub.folders)
            if not worktrees.is_fit(worktree):
                await self._repositories.make_ready(session)
            await trio.to_thread.run_sync(exchange_around, worktree.path, variables)
        return await run_git(Git.commit, git, f"refs/heads/{worktree.branch}")

    async def _store(self, departure: Departure, used: Mapping[str, str]) -> None:
        try:
            await self._hub.persister.commit(
                {each.id: None for each in departure.sessions},
                {_PREFIX + departure.key: _converter.unstructure(departure), **used},
            )
        except Refusal:
            self._put_back(departure)
            raise

    def _show(self, departure: Departure) -> None:
        for session in departure.sessions:
            row = row_of(session, Overlap())
            if machine := self._links.by_name.get(departure.to or ""):
                self._links.rows.expect(machine, row)
            else:
                self._hub.feed.publish(row)

    async def pack(self, departure: Departure, parcel: Path, given: Given) -> None:
        sessions = [each.draft() for each in departure.sessions]
        for session in sessions:
            await self._lend_share_to(session)
        for work in (each.work for each in sessions):
            work.approved_script = self._approvals.digest_for(work.project) or work.approved_script
        git = Git(sessions[0].work.project, self._hub.environments.of(sessions[0].id).variables)
        await run_git(packing.pack_party, git, self._hub, sessions, parcel, given, departure.crossing)

    async def _lend_share_to(self, task: Session) -> None:
        membership, lineage, directory = task.family.task, task.family.lineage, self._hub.directory
        if membership and membership.travels and lineage and lineage.parent in directory.sessions:
            await self._hub.router.ask(lineage.parent, TaskMoves(task.id, task.budget.total, is_leaving=True))
            allowance = directory.latest(lineage.parent).budget.allowances.get(task.id)
            task.family.task = evolve(membership, allowance=allowance)

    async def call_off(self, departure: Departure) -> None:
        """Puts the sessions back. The other side must not have taken them over, nor ever do so."""
        sessions = departure.sessions
        with trio.CancelScope(shield=True):
            await self._hub.persister.commit(
                {each.id: each for each in sessions}, {_PREFIX + departure.key: None}
            )
            self._put_back(departure)

    async def call_off_unknown(self, departure: Departure) -> None:
        """Puts back sessions that the other side may have taken over, and so stops them."""
        with self.parking(departure.sessions):
            await self.call_off(departure)
            for session in (each for each in departure.sessions if each.mid_run):
                await self._hub.router.ask(session.id, commands.Stop())

    def _put_back(self, departure: Departure) -> None:
        del self.by_key[departure.key]
        take_on_board(self._hub, self._links, self._plans, departure.sessions)

    async def finish(self, departure: Departure) -> list[str]:
        """Removes what is left of sessions that the other side has taken over. It can be repeated.

        Returns a sentence on each thing that had to be kept.
        """
        remarks: list[str] = []
        hub, by_path = (
            self._hub,
            {each.work.checkout: each for each in departure.sessions if each.work.worktree},
        )
        for path, tip in departure.tips.items():
            session = by_path[path]
            assert session.work.worktree
            leaving = Leaving(
                id=new_id(), session=session.id, worktree=session.work.worktree, left_at=departure.left_at,
                tip=tip, crossed=departure.crossing,
            )  # fmt: skip
            try:
                remarks += (await self._repositories.remove_after_move(session.work.project, leaving)).remarks
            except Refusal as refusal:
                remarks += (f"The worktree that {session.id} has moved out of, {path}, stays: {refusal}",)
        for session in departure.sessions:
            file = session.conversation.file
            if departure.to:
                await self._copies.keep_departed(session)
            else:
                await forget_records(hub, session.id, session.work.project, with_kept=not remarks)
            if session.conversation.owns_file:
                Path(file).unlink(missing_ok=True)
                remove_own_folder(file)
            hub.workers.locks.forget(file)
        with trio.CancelScope(shield=True):
            await hub.persister.save_records({_PREFIX + departure.key: None})
            del self.by_key[departure.key]
        for session in departure.sessions:
            self._links.rows.expected.discard(session.id)
            self._links.rows.show(session.id)
            if not departure.to:
                hub.feed.remove(session.id)
        self._links.changed.announce()
        return remarks


def take_on_board(hub: Hub, links: Links, plans: Plans, sessions: Sequence[Session]) -> None:
    """Has sessions that have just been stored go on, as a new supervisor would."""
    for session in sessions:
        links.rows.drop(session.id)
        hub.directory.track(session)
        hub.directory.publish(session)
    for session in sessions:
        if session.active:
            hub.router.nudge(session.id, Recover())
        plans.look_at(session)
    links.changed.announce()
