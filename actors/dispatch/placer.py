"""Turns a task into a session, settles where it works, and puts it on the board."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from attrs import Factory, define, evolve

from ...domain.environment import Environment
from ...domain.errors import OptionRefusal
from ...domain.machines import ANY, HERE
from ...domain.scheduling import placement
from ...domain.scheduling.new_session import new_session
from ...domain.session.parts.journey import Journey
from ...domain.session.record import Session
from ...domain.task import Task
from ...domain.text import one_line
from ...domain.worktree import Checkout, Seed
from ...pi.session_paths import in_own_folder, new_session_file
from ...workspace import checkouts
from ...workspace.comparison import joining
from ...workspace.records import snapshots
from ...workspace.records.repository import Records
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git, run_in_records
from ..kernel.locks import KeyedLock
from .intake import Intake


@define(eq=False, slots=False)
class Placer:
    _hub: Hub
    intake: Intake
    # By a new row's id, a session file or a checkout. Hold one from finding that free until the row is
    # stored.
    locks: KeyedLock = Factory(KeyedLock)

    async def draft(
        self,
        task: Task,
        environment: Environment,
        origins: Sequence[Session] = (),
        parent: Session | None = None,
    ) -> tuple[Session, Checkout | None]:
        """Returns the session that a task becomes, not yet placed, and the checkout that it is aimed at.

        `origins` are the sessions whose work it goes on with. If one of them is confined, so is it.
        `parent` is the one that delegates the task.
        """
        # Unlike Path.is_dir, this takes any fault in the path for a no.
        if not (Path(task.cwd).is_absolute() and os.path.isdir(task.cwd)):  # noqa: PTH112
            raise OptionRefusal(
                f"{one_line(task.cwd)} is not a directory.", "Create it, or choose another with --cwd.", "cwd"
            )
        self._hub.settings.reload()
        task = replace(task, cwd=str(Path(task.cwd).resolve()))
        created_at = time.time()
        checkout = await run_git(checkouts.find_checkout, Git(task.cwd, environment.variables))
        if task.launch.shell:
            file = self._hub.folders.job_output(task.id)
        else:
            # A relative sessionDir must not lead into a session's worktree, which will be removed.
            home = self.trust_as(checkout) if checkout else None
            file = new_session_file(environment, home or task.cwd, task.id)
        session = new_session(task, str(file), created_at)
        inherited = next(filter(None, (each.journey.place for each in (*origins, parent) if each)), None)
        # A step or a fork needs the work that it goes on with.
        wanted = None if task.machine == ANY and origins else task.machine
        session.journey = Journey(place=None if wanted == HERE else wanted or inherited)
        await self._hub.protector.settle(
            session, task, checkout, [*origins, *filter(None, [parent])], parent, environment
        )
        return session, checkout

    def draft_like(self, task: Task, like: Session) -> Session:
        """Does as `draft` for a task with the directory and options of one that has just been drafted."""
        file = Path(like.conversation.file)
        file = file.with_name(file.name.replace(like.id, task.id))
        if like.sandbox and not task.launch.shell:
            file = in_own_folder(str(file), task.id)
        session = new_session(replace(task, cwd=like.work.cwd), str(file), time.time())
        session.sandbox, session.fence, session.models = like.sandbox, like.fence, like.models
        session.work.approved, session.work.is_strangers = like.work.approved, like.work.is_strangers
        session.journey = like.journey
        session.publication, session.notes = like.publication, dict(like.notes)
        session.family.lineage, session.family.after = like.family.lineage, like.family.after
        return session

    def place_all(self, drafts: Sequence[tuple[Session, Checkout | None, bool | None]]) -> None:
        """Places one after another, so that a writer which gets a checkout holds it against the rest."""
        aimed_at = {checkout for _, checkout, _ in drafts if checkout}
        trusted_as = {checkout: self.trust_as(checkout) for checkout in aimed_at}
        holders = {
            each.root: placement.holder_of(each.root, self._hub.directory.sessions.values())
            for each in aimed_at
        }
        for session, checkout, isolate in drafts:
            session.work.trust_as = trusted_as[checkout] if checkout else None
            holder = holders[checkout.root] if checkout else None
            placement.place(
                session,
                checkout,
                holder,
                isolate=isolate,
                settings=self._hub.settings.current,
                trees=self._hub.trees.current,
            )
            if checkout and not holder and session.holds_checkout and not session.work.worktree:
                holders[checkout.root] = session

    def trust_as(self, checkout: Checkout) -> str | None:
        """Returns whose trust decision applies inside a session's worktree: that of where it came from."""
        owner = self.owner_of(checkout)
        return owner.work.trust_as if owner else None

    def owner_of(self, checkout: Checkout) -> Session | None:
        """Returns the session whose worktree a checkout is."""
        sessions = self._hub.directory.sessions.values() if checkout.root != checkout.repo else ()
        return next(
            (each for each in sessions if each.work.worktree and each.work.checkout == checkout.root), None
        )

    async def inherit_work(self, session: Session, origin: Session | None, environment: Environment) -> None:
        """Has a planned worktree start from the work so far in its source, committed or not."""
        if (own := session.work.worktree) is None:
            return
        theirs = origin.work.worktree if origin else None
        records = await self.records_for(session.id, session.work.project, own.source, environment)
        copied = theirs.copied if theirs else ()
        seed = await run_in_records(snapshots.take_seed, records, own.source, copied)
        if theirs and theirs.path == own.source:
            seed = await run_in_records(joining.with_ancestry, records, seed, theirs.seeds)
            own = evolve(own, base=theirs.base).bound_for(theirs).carrying(theirs)
        session.work.worktree = evolve(own, seed=seed)

    async def seed_of(self, checkout: Checkout, session_id: str, environment: Environment) -> Seed:
        """Returns the work so far in a checkout, for a worktree that is yet to be planned."""
        records = await self.records_for(session_id, checkout.repo, checkout.root, environment)
        return await run_in_records(snapshots.take_seed, records, checkout.root, ())

    async def records_for(
        self, session_id: str, project: str, checkout: str, environment: Environment
    ) -> Records:
        """Returns the records in which a new session keeps what it takes from a checkout."""
        git, folder = Git(project, environment.variables), self._hub.folders.records(project)
        return await run_git(Records.of, git, folder, session_id, [checkout], None)
