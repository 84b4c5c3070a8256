"""Runs the supervisor as a process: it claims the store, opens the log and heeds signals."""

import logging
import os
import resource
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager, suppress

import trio

from ..domain.environment import MARK
from ..domain.errors import Code, Refusal
from ..persistence.settings import load_settings
from ..persistence.store import Store
from ..protocol.transport.address import Address, AlreadyRunning, Claim, this_environment
from ..protocol.transport.routes import REBIND, RESTART
from ..protocol.transport.shared_store import Byte, NodeLocks, require_safe
from ..protocol.transport.slurm import terms_of
from .hub import Foundation, SlurmPost
from .log_file import open_log
from .supervisor import Farewell, Supervisor, open_supervisor
from .workers.file_locks import FileLocks
from .workers.process_marks import set_tag

log = logging.getLogger(__name__)

# Each Pi takes four or five, and macOS allows 256 to begin with. This is the most that it is sure to grant.
_OPEN_FILES = 10_240


def supervise(address: Address, *, on_demand: bool, listening: Callable[[], None] = lambda: None) -> Farewell:
    """Returns once the supervisor has stopped. One that was started `on_demand` stops when it is idle."""
    set_tag(os.getpid(), None)
    _allow_many_open_files()
    # These would kill a supervisor that is not yet listening for them.
    for number in (REBIND, RESTART):
        signal.signal(number, lambda *_: None)
    environment = this_environment()
    environment.variables.pop(MARK, None)
    try:
        with (
            _post_on_slurm(address, on_demand=on_demand) as post,
            address.claimed(foreground=not on_demand) as claim,
        ):
            # Before other files are opened: it needs a low descriptor.
            locks = FileLocks(address.root)
            # Before the store is opened, so that a wrong file changes nothing.
            load_settings(address.root)
            with closing(Store.open(address.root, is_shared=post is not None)) as store:
                foundation = Foundation.load(address, claim.runtime, store, locks, environment)
                foundation.post = post
                open_log(address.log_file, echo=not on_demand)
                farewell = trio.run(_run, foundation, claim, on_demand, listening)
            claim.hint(farewell=farewell, listening=False)
            return farewell
    except OSError as error:
        raise Refusal(
            f"The supervisor can't start: {error}. Check AGENT_BOARD_ROOT and the disk.", Code.STORE_FAILED
        ) from None


@contextmanager
def _post_on_slurm(address: Address, *, on_demand: bool) -> Iterator[SlurmPost | None]:
    """Holds a store that is on Slurm against every other node. A job waits until the clerk has let go."""
    if terms_of(address.root) is None:
        yield None
        return
    require_safe(address.root)
    is_job = not on_demand and "SLURM_JOB_ID" in os.environ
    with closing(NodeLocks(address.root)) as locks:
        if is_job:
            locks.wait_for(Byte.JOB)
            locks.wait_for(Byte.STORE)
        elif not locks.take(Byte.STORE):
            raise AlreadyRunning(f"A supervisor already runs for {address.root}.", Code.WRONG_STATE)
        yield SlurmPost(locks, is_job, follows_crash=address.farewell is None)


def _allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


async def _run(
    foundation: Foundation, claim: Claim, on_demand: bool, listening: Callable[[], None]
) -> Farewell:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP, REBIND, RESTART) as signals:
        async with open_supervisor(foundation, _give_up) as supervisor, trio.open_nursery() as nursery:
            nursery.start_soon(_heed, signals, supervisor)
            if on_demand:
                supervisor.leave_when_idle()
            for warning in foundation.warnings:
                log.warning("%s", warning)
            log.info("Supervising %s", foundation.address.root)
            listening()
            await supervisor.recover()
            nursery.start_soon(_record_whether_needed, supervisor, claim)
            farewell = await supervisor.run_until_left()
            nursery.cancel_scope.cancel()
    return farewell


def _give_up() -> None:
    """Exits as if killed, which every actor can recover from. Winding down would need the missing child."""
    os._exit(os.EX_SOFTWARE)


async def _heed(signals: AsyncIterator[int], supervisor: Supervisor) -> None:
    async for number in signals:
        if number != REBIND:
            supervisor.leave("restart" if number == RESTART else "stop")
            continue
        try:
            supervisor.parts.sockets.repair()
        except (OSError, Refusal) as error:
            log.error("The sockets can't be made again: %s", error)


async def _record_whether_needed(supervisor: Supervisor, claim: Claim) -> None:
    """Notes in the lock file whether work is unfinished, so that Pi can tell with no supervisor to ask."""
    while True:
        recorded = supervisor.has_unfinished_work()
        claim.hint(unfinished=recorded, listening=True)
        await supervisor.parts.directory.changed.until(lambda: supervisor.has_unfinished_work() != recorded)  # noqa: B023
