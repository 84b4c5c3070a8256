"""Recognises a client that runs inside a fenced or confined session, and limits what it may ask.

The kernel says which process is at the other end of a socket, and that process's mounts say whose enclosure
it is in. So it does not matter what the process has done to its environment.
"""

import os
import socket
import struct
import sys
from dataclasses import replace
from pathlib import Path

import trio
from attrs import frozen

from ...domain.confinement.enclosure import Enclosure
from ...domain.confinement.mounts import BADGE, FENCE_BADGE
from ...domain.environment import MARK, Environment
from ...domain.scheduling import confined_permissions, fencing
from ...domain.scheduling.confinement import ASKED_BY
from ...domain.session.parts.fence import Imposed
from ...domain.session.record import Session
from ...protocol.messages.adopting import ListAdoptable
from ...protocol.messages.catalogue import AnyRequest
from ...protocol.messages.changes import CountChanges, Diff, ExportDiff
from ...protocol.messages.connection import Follow, Hello, Recall, Watch
from ...protocol.messages.landing import ListChecks, PreviewLanding
from ...protocol.messages.reports import Usage
from ...protocol.messages.review import ListComments
from ...protocol.messages.sessions import Act, ListRuns, Search, Show
from ...protocol.messages.starting import Dispatch, DispatchEach, DispatchMany, Fork, ListAgents
from ...protocol.messages.teams import StartCard, Teamwork
from ..environments import SessionEnvironments
from ..roster.directory import Directory

# A request that is in neither of these lists is refused, as any new kind therefore is.
_READING = (
    Usage,
    Show, Watch, Follow, Diff, Search, Recall,
    ListAgents, ListAdoptable, PreviewLanding, ListChecks,
    ExportDiff, CountChanges, ListRuns,
    ListComments,
)  # fmt: skip
# These act as the session itself, and what they start is confined.
_AS_ITSELF = (
    Dispatch,
    DispatchMany,
    DispatchEach,
    Fork,
    StartCard,
    Teamwork,
)


@frozen
class Inside:
    """The enclosure that a client runs in."""

    mark: str
    is_confined: bool


class EnclosedClients:
    def __init__(self, directory: Directory, environments: SessionEnvironments, store: Path) -> None:
        self._directory = directory
        self._environments = environments
        self._fence_badge = str(store / FENCE_BADGE)

    def of_peer(self, stream: trio.abc.Stream) -> Inside | None:
        """Returns the enclosure that the other end runs in, if it runs in one."""
        if sys.platform != "linux" or not isinstance(stream, trio.SocketStream):
            return None
        credentials = stream.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        pid = struct.unpack("3i", credentials)[0]
        # A supervisor that a confined session started for its tests is in the same sandbox as its clients.
        if (mark := _read_badge(pid, BADGE)) and mark != _read_badge(os.getpid(), BADGE):
            return Inside(mark, is_confined=True)
        mark = _read_badge(pid, self._fence_badge)
        return Inside(mark, is_confined=False) if mark else None

    def vet(self, request: AnyRequest, inside: Inside) -> AnyRequest:
        """Returns the request to carry out for a process in an enclosure, or refuses."""
        if inside.is_confined:
            return self._vet_confined(request, inside.mark)
        fencing.require_no_override(request)
        return (
            Hello(self.behind_fence(request.environment, inside)) if isinstance(request, Hello) else request
        )

    def behind_fence(self, sent: Environment, inside: Inside) -> Environment:
        """Returns a fenced client's environment, which now has whatever it starts fenced too."""
        caller = self._directory.sessions.get(inside.mark.partition("@")[0])
        # A landing's check, or a hook that the board runs, belongs to no session.
        own = Enclosure.named_in(sent.variables)
        unowned = Imposed(own.protected, own.worktree) if own else Imposed()
        imposed = fencing.imposed_by(caller) if caller else unowned
        return replace(sent, variables=sent.variables | fencing.as_variables(imposed))

    def _vet_confined(self, request: AnyRequest, mark: str) -> AnyRequest:
        caller, sessions = self._session_with(mark), self._directory.sessions
        if isinstance(request, Hello):
            return Hello(self._environment(mark, request.environment))
        if isinstance(request, _READING):
            return request
        if caller is None:
            raise confined_permissions.refusal()
        if isinstance(request, Act):
            confined_permissions.require_may_command(
                caller, request.command, self._directory.find(request.session), sessions
            )
        elif not isinstance(request, _AS_ITSELF):
            raise confined_permissions.refusal()
        elif isinstance(request, Teamwork) and getattr(request.request, "force", False):
            raise confined_permissions.refusal("use --force")
        elif isinstance(request, Dispatch | DispatchMany):
            tasks = (request.task,) if isinstance(request, Dispatch) else request.tasks
            for earlier in {each for task in tasks if task.inherit for each in task.after}:
                confined_permissions.require_may_follow(caller, self._directory.find(earlier), sessions)
        return request

    def _session_with(self, mark: str) -> Session | None:
        """Returns the session with this mark. Another store's session has none, nor has a landing's check."""
        session_id = mark.partition("@")[0]
        return (
            self._directory.sessions.get(session_id) if mark == self._environments.mark(session_id) else None
        )

    def _environment(self, mark: str, sent: Environment) -> Environment:
        """Returns the session's own environment, with the client's directory.

        The supervisor runs git and Pi's checks unconfined, and works out the writable caches, in the
        environment of whoever asks. So that must not be one which was changed inside.
        """
        session_id = mark.partition("@")[0]
        own = self._environments.of(session_id)
        return replace(own, variables=own.variables | {MARK: mark, ASKED_BY: session_id}, cwd=sent.cwd)


def _read_badge(pid: int, badge: str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/root{badge}")  # noqa: PTH115  (it is no path)
    except OSError:
        return None
