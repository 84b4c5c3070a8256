"""The question that comes before attaching to a session which is in the middle of a step."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from ...domain.rows.row import Row
from ...domain.session.state import State
from ..navigation import Navigator
from ..widgets.dialogs import Menu, Option


class TakeOver(Protocol):
    """Gives the terminal to a session's Pi, after its current step or by interrupting it."""

    def __call__(self, *, interrupt: bool) -> None: ...


def ask_how_to_attach(
    navigator: Navigator,
    row: Row,
    *,
    take_over: TakeOver,
    watch: Callable[[], object],
    answer: Callable[[], object],
    on_cancel: Callable[[], None] | None = None,
) -> None:
    """Offers the ways to join a running session. If no step is at stake, it takes over without asking."""
    step_at_stake = not row.hosted and (row.state is State.WORKING or row.dialog is not None)
    if not step_at_stake:
        take_over(interrupt=False)
        return
    text = row.summary
    options = [
        Option("t", "Take over after this step", partial(take_over, interrupt=False)),
        Option("i", "Interrupt now", partial(take_over, interrupt=True)),
        Option("w", "Just watch", watch),
    ]
    if row.dialog:
        text = "It is waiting for an answer, so its step ends only once it has one."
        options.insert(0, Option("a", "Answer it here", answer))
    navigator.open(Menu(navigator, f"{row.name} is running", text, options, on_cancel=on_cancel))
