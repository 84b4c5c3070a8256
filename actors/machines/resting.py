"""Lets a machine on Kubernetes rest once neither it nor the hub has a use for its pod.

links.py then scales it down. A Slurm job ends by itself, but a pod is given no say in its cluster.
"""

import logging
from collections.abc import Callable

import trio

from ...protocol.links import AwaitIdle
from .link import Link
from .links import Links
from .machine import Machine

log = logging.getLogger(__name__)


class Resting:
    def __init__(self, links: Links, has_move_with: Callable[[str], bool]) -> None:
        self._links = links
        self._has_move_with = has_move_with
        links.while_linked.append(self._rest_once_idle)
        links.on_failure.append(self._give_up_unless_needed)

    async def _rest_once_idle(self, machine: Machine, link: Link) -> None:
        if not (machine.settings and machine.settings.kubernetes):
            return
        while True:
            await link.ask(AwaitIdle(machine.settings.kept_idle_for))
            if not self._is_needed(machine):
                log.info("%s is idle", machine.name)
                machine.note(is_stopped=True, is_resting=True)
                machine.attempt.cancel()
                return

    def _give_up_unless_needed(self, machine: Machine, reason: str) -> None:
        """Has a pod that can't start, and that nothing waits for, not go on asking for room."""
        is_pod = machine.settings and machine.settings.kubernetes
        if is_pod and not (self._links.rows.unsettled[machine.name] or self._is_needed(machine)):
            machine.note(is_stopped=True, failure=reason)

    def _is_needed(self, machine: Machine) -> bool:
        rows, name = self._links.rows, machine.name
        if not machine.settings or trio.current_time() < machine.asked_at + machine.settings.kept_idle_for:
            return True
        has_replies = any(
            not kept.refusal for each in rows.on(machine) for kept in rows.kept.get(each.row.id, ())
        )
        # Only the hub can give those a further share, and only over a link.
        waits = (rows.by_id[each].row.waiting for each in rows.unsettled[name])
        awaits_share = any(each and each.kind == "budget" for each in waits)
        return bool(has_replies or awaits_share or rows.uncopied[name] or self._has_move_with(name))
