"""Takes over the sessions in a parcel. Both sides do this, and own them from the one write that ends it."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.machines import Origin
from ...domain.repository import occupancy
from ...domain.session.moving import arrive, move_conversation
from ...domain.session.parts.journey import Journey
from ...domain.session.record import Session
from ...domain.worktree import Target
from ...pi import session_file
from ...pi.launch import pi_command
from ...pi.session_paths import in_own_folder, new_session_file
from ...workspace.durability import flush
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..plans.plans import Plans
from ..protector import require_confinement
from ..repository.seeds import SeedTaker
from . import packing
from .departures import take_on_board
from .links import Links


async def take_in(
    hub: Hub,
    links: Links,
    plans: Plans,
    parcel: Path,
    origin: Origin,
    environment_of: Callable[[str], Environment],
    journey_of: Callable[[Session], Journey],
    receipt: Mapping[str, Any],
) -> None:
    """Returns once the sessions are stored, with the records in `receipt`. A refusal takes none."""
    git = Git(origin.project, environment_of("").variables)
    sessions, manifest = await run_git(packing.unpack_records, git, hub, parcel, origin)
    for session in sessions:
        await _require_welcome(hub, session, environment_of(session.id))
    await run_git(packing.unpack_work, git, hub, parcel, sessions, manifest)
    for session in sessions:
        environment = environment_of(session.id)
        await trio.to_thread.run_sync(_place_conversation, hub, session, parcel, environment)
        hub.environments.keep(session.id, environment)
        # Before its worktree is set up, and as this machine is able.
        if not session.sandbox:
            session.fence = evolve(
                session.fence, is_on=await hub.protector.is_still_fenced(session, environment)
            )
        arrive(session, journey_of(session), time.time())
        hub.environments.ports.provide(session)
    with trio.CancelScope(shield=True):
        await hub.persister.commit({each.id: each for each in sessions}, receipt)
        hub.foundation.records.update(receipt)
        take_on_board(hub, links, plans, sessions)
    # What it shares with others may have landed while it was away.
    for session in sessions:
        with suppress(Refusal):
            await SeedTaker(hub).note_landed_meanwhile(session.id)


async def _require_welcome(hub: Hub, session: Session, environment: Environment) -> None:
    if session.id in hub.directory.sessions:
        raise Refusal(f"Another session has the id {session.id}. Fork it, and move that.", Code.IN_USE)
    branch = session.work.worktree and session.work.has_ready_worktree and session.work.worktree.branch
    if branch and (owner := occupancy.owner_of(Target(branch), session.work.project, hub.directory.sessions)):
        raise Refusal(f"The branch {branch} is that of {owner.id} where it would arrive.", Code.IN_USE)
    if session.work.is_in_replica and session.sandbox:
        await trio.to_thread.run_sync(require_confinement, session.work.project, environment)
    if session.work.is_in_replica and session.run and not session.launch.shell:
        pi_command(environment)


def _place_conversation(hub: Hub, session: Session, parcel: Path, environment: Environment) -> None:
    sent, longer_by = parcel / "conversations" / session.id, 0
    if session.launch.shell:
        file = hub.folders.job_output(session.id)
    else:
        file = new_session_file(environment, session.work.source_cwd, session.id, session.journey.moves + 1)
        file = in_own_folder(str(file), session.id) if session.sandbox else file
    if sent.exists():
        longer_by = session_file.relocate(sent, file, session.work.cwd)
        flush([file, file.parent])
    move_conversation(session, str(file), longer_by)
