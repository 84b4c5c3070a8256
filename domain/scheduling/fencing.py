"""Decides whether a session is fenced, and what a process behind a fence passes on and may ask."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import attrs

from ..errors import Code, OptionRefusal, Refusal
from ..session.parts.fence import Imposed
from ..session.record import Session

# In the environment of a request that came from behind a fence, this holds what that fence imposes. The
# supervisor sets it, whatever the client sent.
IMPOSED = "AGENT_BOARD_FENCED_BY"
# A request overrides a guard if it has a field of one of these names, at any depth, with this value.
_OVERRIDES = {"force": (True, "--force"), "as_is": (True, "--as-is"), "fence": (False, "--no-fence")}


def wish_of(session: Session) -> bool | None:
    """Returns whether a session must be fenced or must not, or None if the settings decide."""
    if session.launch.fence is not None:
        return session.launch.fence
    if session.fence.imposed:
        return True
    # The user's own commands do what the user meant them to.
    return False if session.launch.shell else None


def kept_out_of(session: Session) -> tuple[str, ...]:
    """Returns the checkouts that a fenced session can't write to."""
    work, imposed = session.work, session.fence.imposed
    own = [work.project, work.worktree.source if work.worktree else None] if work.is_in_worktree else []
    return tuple(
        dict.fromkeys(
            filter(None, [*own, *session.journey.hubs_folders, *(imposed.checkouts if imposed else ())])
        )
    )


def open_to(session: Session) -> str | None:
    """Returns the worktree that a fenced session can write to. A guest has no more than its starter had."""
    work, imposed = session.work, session.fence.imposed
    if work.worktree:
        return work.worktree.path
    return imposed.worktree if imposed else work.checkout


def imposed_by(starter: Session) -> Imposed:
    return Imposed(kept_out_of(starter), open_to(starter))


def as_variables(imposed: Imposed) -> dict[str, str]:
    return {IMPOSED: json.dumps([imposed.checkouts, imposed.worktree])}


def imposed_in(variables: Mapping[str, str]) -> Imposed | None:
    if IMPOSED not in variables:
        return None
    checkouts, worktree = json.loads(variables[IMPOSED])
    return Imposed(tuple(checkouts), worktree)


def require_no_override(asked: object, enclosed: str) -> None:
    """Refuses a request that would override one of the board's guards.

    `enclosed` is "fenced" or "confined".
    """
    for name, value in _parts_of(asked):
        if name in _OVERRIDES and value is _OVERRIDES[name][0]:
            raise Refusal(
                f"A {enclosed} session can't use {_OVERRIDES[name][1]}. Ask the user, who can from outside.",
                Code.NOT_ALLOWED,
            )
        require_no_override(value, enclosed)


def _parts_of(value: Any) -> Iterable[tuple[str, object]]:
    if isinstance(value, tuple | list):
        return (("", each) for each in value)
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False).items()
    return ((each.name, getattr(value, each.name)) for each in fields(value)) if is_dataclass(value) else ()


def require_room(session: Session, checkout: str, isolate: bool | None) -> None:
    """Refuses a writer that is to work in a checkout which the fence of its starter keeps it out of."""
    if session.writer and isolate is False and not session.may_change(checkout):
        raise OptionRefusal(
            f"What a fenced session starts is fenced too, and can't write in {checkout}.",
            "Drop --no-worktree.",
            "worktree",
            Code.NOT_ALLOWED,
        )
