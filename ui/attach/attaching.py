"""Hands the terminal to a session's Pi, asking first if a step or background work is at stake."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from ...domain.rows.row import Row
from ...domain.session.state import State
from ..context.actions import on_session
from ..context.board import Board
from ..kit.dialogs import Menu, Option
from ..transcript.actions import open_transcript


def loses_background_work(row: Row, *, interrupt: bool) -> bool:
    """Says whether attaching would end background work. Unless it interrupts, it waits for agents."""
    return not row.hosted and bool(row.background if interrupt else row.extensions and row.extensions.servers)


def _warning(
    row: Row, take_over: Callable[..., None], watch: Callable[[], object]
) -> tuple[str, list[Option]]:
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


@on_session("attach", "enter right >", "attach to the real Pi; on a heading, fold it", "attach", rank=70)
def enter(board: Board, row: Row) -> None:
    """Attaches to a session. A shell job has no Pi, so its output opens instead, and a plan its page."""
    if row.command:
        open_transcript(board, row)
    elif row.plan and row.plan.tasks and not row.dialog:
        board.home.act_on(row, "plan")
    else:
        attach(board, row)


def hand_over(
    board: Board, row: Row, on_return: Callable[[], None] | None = None, *, interrupt: bool = False
) -> None:
    """Gives the terminal to a session's Pi, after its current step or by interrupting that."""
    from .handover import Handover

    detach_keys, view = board.keymap.detach_keys(), Handover(board, row)
    # It opens at once, because the very next key is meant for Pi and not for the list.
    board.navigator.open(view, on_return)
    connection = board.connect_to_pi(row.id, detach_keys, interrupt=interrupt)
    board.requests.spawn(partial(view.visit, connection, detach_keys))


def attach_and_quit(board: Board, row: Row, how: Literal["ask", "interrupt", "after_step"]) -> None:
    """Attaches as the command line asked, and closes the board when the user comes back."""
    if how == "ask" or loses_background_work(row, interrupt=how == "interrupt"):
        attach(board, row, board.navigator.quit)
    else:
        hand_over(board, row, board.navigator.quit, interrupt=how == "interrupt")


def attach(board: Board, row: Row, on_return: Callable[[], None] | None = None) -> None:
    """Offers the ways to join a session, unless nothing is at stake.

    `on_return` runs when the user is back.
    """
    navigator = board.navigator
    take_over, watch = (
        partial(hand_over, board, row, on_return),
        partial(open_transcript, board, row, on_return),
    )
    if loses_background_work(row, interrupt=True):
        menu = Menu(
            navigator,
            f"{row.name} has background work",
            *_warning(row, take_over, watch),
            on_cancel=on_return,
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
        options.insert(0, Option("a", "Answer it here", partial(board.home.act_on, row, "peek")))
    navigator.open(Menu(navigator, f"{row.name} is running", text, options, on_cancel=on_return))
