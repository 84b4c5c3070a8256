"""The rules of claims, by which a member keeps other sessions from writing to some files or folders.

Paths here have their symlinks followed, and are relative to the repository's root, which is ".".
"""

from collections.abc import Collection, Sequence
from pathlib import PurePath

from ..errors import Code, Refusal
from .record import Team


def claim(team: Team, member: str, paths: Sequence[str], takeable: Collection[str] = ()) -> None:
    """Claims all the paths or none. A claim in the way is taken only from the members in `takeable`."""
    if not paths:
        raise Refusal("There is nothing to claim. Name files or folders.", Code.INVALID)
    in_the_way = [
        (path, held)
        for path in paths
        for held, holder in team.claims.items()
        if holder != member and (_covers(held, path) or _covers(path, held))
    ]
    for path, held in in_the_way:
        if team.claims[held] not in takeable:
            raise Refusal(
                f"{path} overlaps {held}, which {team.claims[held]} holds, so nothing was claimed. "
                "Ask it to release that; --force takes a claim from a session that is not running.",
                Code.IN_USE,
                session=team.claims[held],
            )
    for _, held in in_the_way:
        team.claims.pop(held, None)
    team.claims |= dict.fromkeys(paths, member)


def release(team: Team, member: str, paths: Sequence[str] = ()) -> None:
    """Frees the member's claims at or under these paths, or all of them if no path is given."""
    freed = [
        held for held in held_by(team, member) if not paths or any(_covers(path, held) for path in paths)
    ]
    team.claims = {held: holder for held, holder in team.claims.items() if held not in freed}


def pass_on(team: Team, member: str, successor: str) -> None:
    team.claims |= dict.fromkeys(held_by(team, member), successor)


def held_by(team: Team, member: str) -> list[str]:
    return sorted(held for held, holder in team.claims.items() if holder == member)


def trespass(team: Team, kin: Collection[str], path: str) -> str | None:
    """Returns why the path may not be written, if it is claimed by anyone but `kin`.

    `kin` is the writer, and those whose work it is doing.
    """
    for held, holder in team.claims.items():
        if holder not in kin and _covers(held, path):
            return (
                f"{path} is claimed by the session {holder} (as {held}). Leave it, "
                "or ask that session to release it."
            )
    return None


def _covers(folder: str, path: str) -> bool:
    return PurePath(path).is_relative_to(folder)
