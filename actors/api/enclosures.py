"""Limits what a process inside a fenced or confined session may ask, and in which environment."""

from dataclasses import replace
from typing import Any

from ...domain.confinement.enclosure import Enclosure
from ...domain.environment import MARK, Environment
from ...domain.scheduling import confined_permissions, fencing
from ...domain.scheduling.confinement import ASKED_BY
from ...domain.session.parts.fence import Imposed
from ...domain.session.record import Session
from ...protocol.request import Request
from ..hub import Hub
from ..roster.caller import Caller, Inside


def require_may_ask(hub: Hub, request: Request[Any], inside: Inside) -> None:
    """Refuses what the request's own policy rules out, and any overriding of a guard."""
    may_act = request.confined == "acts" and _session_in(hub, inside) is not None
    if inside.is_confined and not (request.confined == "reads" or may_act):
        raise confined_permissions.refusal()
    fencing.require_no_override(request, "confined" if inside.is_confined else "fenced")


def confined_session(hub: Hub, caller: Caller) -> Session | None:
    """Returns the session that the caller runs inside, if that is confined."""
    return _session_in(hub, caller.inside) if caller.inside and caller.inside.is_confined else None


def _session_in(hub: Hub, inside: Inside) -> Session | None:
    """Another store's session has no row here, and a landing's check or a hook belongs to no session."""
    is_ours = inside.mark == hub.environments.mark(inside.session_id)
    return hub.directory.sessions.get(inside.session_id) if is_ours else None


def environment_of(hub: Hub, sent: Environment, inside: Inside | None) -> Environment:
    """Returns the environment in which a client's requests are carried out."""
    if inside is None:
        return sent
    if inside.is_confined:
        # The supervisor runs git and Pi's checks unconfined, and works out the writable caches, in the
        # environment of whoever asks. So that must not be one which was changed inside.
        own = hub.environments.of(inside.session_id)
        marks = {MARK: inside.mark, ASKED_BY: inside.session_id}
        return replace(own, variables=own.variables | marks, cwd=sent.cwd)
    # Whatever a fenced client starts is fenced too.
    session, named = _session_in(hub, inside), Enclosure.named_in(sent.variables)
    unowned = Imposed(named.protected, named.worktree) if named else Imposed()
    imposed = fencing.imposed_by(session) if session else unowned
    return replace(sent, variables=sent.variables | fencing.as_variables(imposed))
