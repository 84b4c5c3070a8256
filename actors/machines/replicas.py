"""The hub's side of replicas: it gives a machine what one lacks, and has it follow the user's branches.

So a remote row tells whether its work conflicts with the target as that is now.
"""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from weakref import WeakKeyDictionary

import cattrs
import trio
from attrs import define

from ...domain.errors import Refusal
from ...domain.machines import Origin
from ...domain.session.record import Session
from ...domain.worktree import repository_folder_name
from ...pi.users_resources import users_resources
from ...protocol.links import DescribeReplica, GiveReplica
from ...workspace.carrying import replicas
from ...workspace.carrying.given_files import find_given_files
from ...workspace.carrying.parcels import new_parcel
from ...workspace.carrying.replicas import Given
from ...workspace.git_folders import shared_git_folder
from ...workspace.making import worktrees
from ...workspace.own_git.users_side import users_refs, users_settings
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..kernel.locks import KeyedLock
from ..repository.watching.watchers import Watchers
from .link import Link
from .links import Links
from .machine import Machine
from .pipes import Unreachable

log = logging.getLogger(__name__)
# Seconds between two looks at the user's branches, while someone watches.
_LOOK_INTERVAL = 2.0


@define
class _Known:
    """What a replica has been given over the present link."""

    given: Given
    # The digests of the user's refs and settings then.
    digests: object = None


class Replicas:
    def __init__(self, hub: Hub, links: Links, watchers: Watchers) -> None:
        self._hub = hub
        self._links = links
        self._watchers = watchers
        self._known: WeakKeyDictionary[Link, dict[str, _Known]] = WeakKeyDictionary()
        self._turns = KeyedLock()
        self._complaints: dict[str, str] = {}
        # The sessions that have left this board, and whose branches are still in the user's repository.
        self.in_transit: Callable[[], Iterable[Session]] = tuple
        links.while_linked.append(self._keep_in_step)
        watchers.on_interest.append(links.changed.announce)

    async def path_for(self, machine: Machine, link: Link, origin: Origin, subfolders: Iterable[str]) -> str:
        """Returns where a checkout's replica is, and notes the folders in it that sessions will run in."""
        record = machine.record
        name = repository_folder_name(origin.source, self._links.identity)
        path = next(
            (path for path, each in record.origins.items() if each == origin),
            f"{link.greeting['replicas']}/{name}",
        )
        folders = tuple(sorted({".", *record.subfolders.get(path, ()), *subfolders}))
        if record.subfolders.get(path) != folders:
            await machine.store(
                origins=record.origins | {path: origin}, subfolders=record.subfolders | {path: folders}
            )
        return path

    async def give(
        self, machine: Machine, link: Link, path: str, *, if_branches_moved: bool = False
    ) -> Given:
        """Brings a replica up to date, and returns what it then has."""
        origin, environment = machine.record.origins[path], self._links.environment_of(machine)
        git = Git(origin.source if Path(origin.source).is_dir() else origin.project, environment.variables)
        worktrees.require_repository(git)
        async with self._turns[machine.name, path]:
            on_link = self._known.setdefault(link, {})
            if path not in on_link:
                on_link[path] = _Known(cattrs.structure(await link.ask(DescribeReplica(path)), Given))
            known, digests = on_link[path], await run_git(_digests, git)
            if if_branches_moved and digests == known.digests:
                return known.given
            sessions = (*self._hub.directory.sessions.values(), *self.in_transit())
            works = (
                each.work
                for each in sessions
                if each.work.project == origin.project and each.work.has_ready_worktree
            )
            own_branches = {each.worktree.branch for each in works if each.worktree}
            # The tasks of a plan that is spread start from its branch, and are compared with that.
            spread = (each.work.worktree for each in sessions if each.journey.is_spread and each.open)
            shared_branches = {each.branch for each in spread if each}
            for_pi = await trio.to_thread.run_sync(users_resources, environment, str(git.folder), path)
            patterns = machine.settings.files if machine.settings else ()
            files = await run_git(find_given_files, git, machine.record.subfolders[path], patterns, for_pi)
            with new_parcel(self._hub.folders.parcels) as parcel:
                given = await run_git(
                    replicas.fill_parcel, git, parcel, known.given, files, own_branches, shared_branches
                )
                if given != known.given:
                    # If this is cut short, there is no telling what it has.
                    del on_link[path]
                    await link.send(GiveReplica(path), parcel)
            on_link[path] = _Known(given, digests)
            return given

    async def refresh(self, machine: Machine, link: Link, path: str) -> None:
        """Gives a replica the user's branches if they have moved. A failure is only logged."""
        try:
            await self.give(machine, link, path, if_branches_moved=True)
        except Unreachable:
            raise
        except (Refusal, OSError) as error:
            if self._complaints.get(path) != str(error):
                log.warning("%s on %s can't be kept up to date: %s", path, machine.name, error)
            self._complaints[path] = str(error)

    async def _keep_in_step(self, machine: Machine, link: Link) -> None:
        while True:
            await self._links.changed.until(lambda: self._watchers.was_of_interest(_LOOK_INTERVAL / 2))
            rows = (each.row for each in self._links.rows.on(machine) if not each.row.archived)
            in_use = {row.project for row in rows if row.worktree and row.worktree.status == "ready"}
            for path in in_use & machine.record.origins.keys():
                await self.refresh(machine, link, path)
            await trio.sleep(_LOOK_INTERVAL)


def _digests(git: Git) -> object:
    """It runs no git unless one of them has changed."""
    folder = str(shared_git_folder(git.folder))
    return users_refs(folder, git.variables).digest, users_settings(folder, git.variables).digest
