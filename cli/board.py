"""Opening the board."""

import gc
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

import click

from ..domain.errors import Refusal
from ..protocol.address import this_environment
from .common import address, say, session_argument, shown

if TYPE_CHECKING:
    from ..protocol.results import RowJson
    from ..ui.shell import Shell


def require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refusal("The board needs a terminal. Over ssh, add -t; in a script, use the verbs in --help.")


def open_board(*, label: str | None = None, opening: "Callable[[Shell], None] | None" = None) -> str | None:
    require_terminal()
    # Loading makes no garbage, and looking for some costs a tenth of the time.
    gc.disable()
    from concurrent.futures import ThreadPoolExecutor

    from ..persistence.node_board import has_views
    from ..persistence.settings import load_settings, settings_file
    from ..protocol.starter import open_socket

    where = address()
    settings = load_settings(where.root)
    # The supervisor starts while the board's libraries load.
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(open_socket, where)
        import trio

        from ..protocol.async_client import LiveClient
        from ..protocol.attachment import attachment
        from ..ui.app import run_board
        from ..ui.keys import Keymap
        from ..ui.shell import Setup

        started.result().close()
    gc.freeze()
    gc.enable()
    keymap = Keymap(settings.keys, settings_file(where.root))

    async def run() -> str | None:
        client = LiveClient(where)
        node_board = str(where.root) if has_views(where.root) else None
        setup = Setup(
            client.updates,
            client.ask,
            partial(attachment, where),
            keymap,
            this_environment(),
            label,
            node_board,
        )
        async with trio.open_nursery() as nursery:
            nursery.start_soon(client.run)
            warning = await run_board(setup, opening)
            nursery.cancel_scope.cancel()
        return warning

    return trio.run(run)


def attach_to(found: "RowJson", how: Literal["ask", "interrupt", "after_step"]) -> None:
    """Through the board, which has the question and the live transcript, and straight out again."""

    def opening(shell: "Shell") -> None:
        from ..protocol.wire import row_from
        from ..ui.views import handover as attach

        row = row_from(found)
        if how == "ask":
            attach.attach(shell, row, shell.quit)
        else:
            attach.take_over(shell, row, interrupt=how == "interrupt", then=shell.quit)

    if warning := open_board(opening=opening):
        if not warning.startswith("Detached"):
            raise Refusal(warning)
        say(warning, err=True)


@click.command()
@session_argument
@click.option(
    "--after-step", "how", flag_value="after_step", help="If it is running, take over after this step."
)
@click.option("--interrupt", "how", flag_value="interrupt", help="If it is running, interrupt it now.")
def attach(session: str, how: Literal["interrupt", "after_step"] | None) -> None:
    """Open a session in the real Pi. Ctrl+] detaches."""
    attach_to(shown(session), how or "ask")
