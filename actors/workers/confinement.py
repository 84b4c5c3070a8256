"""Readies a process that is about to be started, and encloses it if its variables say so."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import trio

from ...domain.confinement.enclosure import Enclosure
from ...domain.confinement.mounts import Access, Mount
from ...domain.environment import Environment
from ...pi.confinement import pi_mounts
from ...pi.folders import agent_folder
from ...pi.launch import pi_command
from ...pi.session_paths import remove_own_folder
from ...workspace.confinement.bubblewrap import enclosed
from ...workspace.own_git.exchange import exchange_around


async def command_to_run(command: Sequence[str], cwd: str, variables: Mapping[str, str]) -> Sequence[str]:
    """Returns the words to run for a set-up, a check or a shell job. Raises Refusal or OSError."""
    return await _wrapped(command, cwd, variables, lambda _: [])


async def pi_command_to_run(
    command: Sequence[str], cwd: str, variables: dict[str, str], session_file: str
) -> Sequence[str]:
    """Returns the words to run for a Pi. Raises Refusal or OSError."""

    def mounts(enclosure: Enclosure) -> list[Mount]:
        environment = Environment(variables, cwd)
        if not enclosure.is_fence:
            return pi_mounts(environment, session_file, enclosure.worktree)
        # Either may be inside the checkout.
        own = (agent_folder(environment).resolve(), Path(session_file).parent)
        own[1].mkdir(parents=True, exist_ok=True)
        covered = (each for each in own if any(map(each.is_relative_to, enclosure.protected)))
        return [Mount(Access.WRITE, str(each)) for each in covered]

    return await _wrapped(command, cwd, variables, mounts)


def confined_pi_for_question(environment: Environment, cwd: str) -> list[str]:
    """Returns the words for a Pi that answers a question and exits, and has no session. It blocks."""
    variables, enclosure = environment.variables, Enclosure(cwd, None, (cwd,))
    mounts = pi_mounts(Environment(variables, cwd), None, None)
    program, *words = enclosed(pi_command(environment), cwd, variables, enclosure, mounts)
    # If the answer takes too long, only bubblewrap is killed.
    return [program, "--die-with-parent", *words]


async def _wrapped(
    command: Sequence[str], cwd: str, variables: Mapping[str, str], mounts: Callable[[Enclosure], list[Mount]]
) -> Sequence[str]:
    enclosure = Enclosure.named_in(variables)

    def wrap() -> Sequence[str]:
        exchange_around(cwd, variables)
        return enclosed(command, cwd, variables, enclosure, mounts(enclosure)) if enclosure else command

    return await trio.to_thread.run_sync(wrap, limiter=trio.CapacityLimiter(1))


def remove_folders_of_spare(variables: Mapping[str, str], session_file: str) -> None:
    """Removes what was made for a confined Pi whose task never came."""
    enclosure = Enclosure.named_in(variables)
    if enclosure and enclosure.temporary:
        shutil.rmtree(enclosure.temporary, ignore_errors=True)
        remove_own_folder(session_file)
