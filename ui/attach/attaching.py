"""The question that comes before attaching to a session which is mid-step or has background work."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from ...domain.rows.row import Row
from ...domain.session.state import State
from ..kit.dialogs import Menu, Option
from ..kit.navigation import Navigator


class TakeOver(Protocol):
    """Gives the terminal to a session's Pi, after its current step or by interrupting it."""

    def __call__(self, *, interrupt: bool) -> None: ...


def loses_background_work(row: Row, *, interrupt: bool) -> bool:
    """Says whether attaching would end background work. Unless it interrupts, it waits for agents."""
    return not row.hosted and bool(row.background if interrupt else row.extensions and row.extensions.servers)


def _warning(row: Row, take_over: TakeOver, watch: Callable[[], object]) -> tuple[str, list[Option]]:
    """Returns the text and the choices of the warning about background work."""
    text = f"Attaching restarts its Pi, which ends what is still running there: {', '.join(row.background)}."
    if not row.mid_run:
        options = [Option("t", "End that, and attach", partial(take_over, interrupt=False))]
    else:
        has_only_servers = not (row.extensions and row.extensions.agents)
        when = "after this step" if has_only_servers else "once its agents have finished"
        options = [
            Option("t", f"Take over {when}", partial(take_over, interrupt=False)),
            Option("i", "Interrupt now", partial(take_over, interrupt=True)),
        ]
    # Watching comes first, so that a second Enter ends nothing.
    return text, [Option("w", "Just watch", watch), *options]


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
    if loses_background_work(row, interrupt=True):
        menu = Menu(
            navigator,
            f"{row.name} has background work",
            *_warning(row, take_over, watch),
            on_cancel=on_cancel,
        )
        navigator.open(menu)
        return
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
