"""Confines a process that is about to be started, if its variables say that it is a confined session's."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import trio

from ...domain.confinement.enclosure import Enclosure
from ...domain.confinement.mounts import Mount
from ...domain.environment import Environment
from ...pi.confinement import pi_mounts
from ...pi.launch import pi_command
from ...pi.session_paths import remove_own_folder
from ...workspace.confinement.bubblewrap import confined
from ...workspace.confinement.own_git import OwnGit


async def command_to_run(command: Sequence[str], cwd: str, variables: Mapping[str, str]) -> Sequence[str]:
    """Returns the words to run for a set-up, a check or a shell job. Raises Refusal or OSError."""
    return await _wrapped(command, cwd, variables, lambda _: [])


async def pi_command_to_run(
    command: Sequence[str], cwd: str, variables: dict[str, str], session_file: str
) -> Sequence[str]:
    """Returns the words to run for a Pi. Raises Refusal or OSError."""

    def mounts(enclosure: Enclosure) -> list[Mount]:
        return pi_mounts(Environment(variables, cwd), session_file, enclosure.worktree)

    return await _wrapped(command, cwd, variables, mounts)


def confined_pi_for_question(environment: Environment, cwd: str) -> list[str]:
    """Returns the words for a Pi that answers a question and exits, and has no session. It blocks."""
    variables, enclosure = environment.variables, Enclosure(cwd, None, None, (cwd,))
    mounts = pi_mounts(Environment(variables, cwd), None, None)
    program, *words = confined(pi_command(environment), cwd, variables, enclosure, mounts)
    # If the answer takes too long, only bubblewrap is killed.
    return [program, "--die-with-parent", *words]


async def _wrapped(
    command: Sequence[str], cwd: str, variables: Mapping[str, str], mounts: Callable[[Enclosure], list[Mount]]
) -> Sequence[str]:
    enclosure = Enclosure.named_in(variables)
    if enclosure is None:
        return command

    def wrap() -> list[str]:
        exchange_commits(cwd, variables)
        return confined(command, cwd, variables, enclosure, mounts(enclosure))

    return await trio.to_thread.run_sync(wrap, limiter=trio.CapacityLimiter(1))


def exchange_commits(cwd: str, variables: Mapping[str, str]) -> None:
    """Lets the next command in a confined worktree see the user's branches as they are now. It blocks."""
    if own := OwnGit.around(Path(cwd)):
        own.exchange(variables)


def remove_folders_of_spare(variables: Mapping[str, str], session_file: str) -> None:
    """Removes what was made for a confined Pi whose task never came."""
    enclosure = Enclosure.named_in(variables)
    if enclosure and enclosure.temporary:
        shutil.rmtree(enclosure.temporary, ignore_errors=True)
        remove_own_folder(session_file)
