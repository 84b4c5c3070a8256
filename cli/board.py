"""Opening the board, by itself or on the way to an attached Pi."""

import gc
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

import click

from ..domain.errors import Refusal
from ..protocol.transport.address import this_environment
from ..protocol.transport.routes import LocalRoute
from .arguments import session_argument
from .connection import address, shown
from .printing import say

if TYPE_CHECKING:
    from ..protocol.rows import RowJson
    from ..ui.context.board import Board
    from ..ui.context.keymap import Keymap
    from ..ui.home.guide_line import Guide
    from ..ui.kit.status_line import Message


def require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refusal("The board needs a terminal. Over ssh, add -t; in a script, use the verbs in --help.")


def open_board(
    *,
    label: str | None = None,
    guide: "Guide | None" = None,
    keymap: "Keymap | None" = None,
    opening: "Callable[[Board], None] | None" = None,
) -> "Message | None":
    """Runs the board until it is closed, and returns any message that was left on its status line.

    Without a `keymap`, it has the keys of the store's settings.
    Its libraries are imported here and not at the top, so that the other verbs don't wait for them.
    """
    require_terminal()
    # Importing makes no garbage, and looking for some would cost a tenth of the time.
    gc.disable()
    from concurrent.futures import ThreadPoolExecutor

    from ..protocol.surroundings import ReadBoardSettings
    from ..protocol.transport.blocking_client import Client

    where = LocalRoute(address())
    first_client = Client(where)
    # The supervisor starts while the board's libraries load.
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(first_client.ask, ReadBoardSettings())
        import trio

        from ..protocol.transport.async_client import LiveClient
        from ..protocol.transport.attachment import attachment
        from ..ui.app import BoardSetup, run_board
        from ..ui.keys import keymap_of

        settings = asked.result()
    first_client.close()
    gc.freeze()
    gc.enable()
    keymap = keymap or keymap_of(settings)

    async def run() -> "Message | None":
        client = LiveClient(where)
        setup = BoardSetup(
            updates=client.updates,
            ask=client.ask,
            connect_to_pi=partial(attachment, where),
            keymap=keymap,
            environment=this_environment(),
            badge=label,
            guide=guide,
            importable_store=settings["importable_store"],
            opening=opening,
        )
        async with trio.open_nursery() as nursery:
            nursery.start_soon(client.run)
            last_message = await run_board(setup)
            nursery.cancel_scope.cancel()
        return last_message

    return trio.run(run)


def open_on_children(children: tuple[str, ...]) -> None:
    open_board(opening=lambda board: board.sessions.show_family(children, "this conversation's children"))


def attach_to(found: "RowJson", how: Literal["ask", "interrupt", "after_step"]) -> None:
    """Attaches to a session by way of the board, which can ask how and show the transcript meanwhile."""
    from ..protocol.wire import row_from
    from ..ui.attach.attaching import attach_and_quit

    message = open_board(opening=partial(attach_and_quit, row=row_from(found), how=how))
    if message and message.kind == "error":
        raise Refusal(message.text)
    if message and message.kind == "warning":
        say(message.text, err=True)


@click.command()
@session_argument
@click.option(
    "--after-step", "how", flag_value="after_step", help="If it is running, take over after this step."
)
@click.option("--interrupt", "how", flag_value="interrupt", help="If it is running, interrupt it now.")
def attach(session: str, how: Literal["interrupt", "after_step"] | None) -> None:
    """Open a session in the real Pi. Ctrl+] detaches."""
    attach_to(shown(session), how or "ask")
