"""Checkouts and session files that are in use outside any run, so that no run may start in them."""

from collections.abc import Callable, Mapping

from ...domain.session.parts.run import Wait


class Reservations:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._by_owner: dict[object, Mapping[str, str]] = {}

    def hold(self, owner: object, reasons: Mapping[str, str]) -> None:
        """Replaces all that an owner holds. Each path comes with what a row that waits for it says."""
        if reasons != self._by_owner.get(owner, {}):
            self._by_owner[owner] = reasons
            if not reasons:
                del self._by_owner[owner]
            self._on_change()

    def waits(self) -> dict[str, Wait]:
        """Returns what a run that needs one of the paths waits for, by the path."""
        held = self._by_owner.values()
        return {path: Wait("checkout", text, path) for reasons in held for path, text in reasons.items()}

    def __contains__(self, path: str) -> bool:
        return any(path in held for held in self._by_owner.values())
