"""Frees disk at the user's word: by a cleaning, which loses nothing, or by a purge."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from ...domain.errors import Code, Refusal
from ...domain.text import byte_size, plural
from ...protocol.disk import Clean
from ...protocol.sessions import Purge
from ..context.actions import some_of
from ..context.board import Board
from ..context.session_names import quoted
from ..kit.dialogs import CANCEL, Menu, Option


async def clean(board: Board) -> None:
    board.status.say("Cleaning…")
    board.requests.redraw()
    disk = await board.requests.ask(Clean())
    board.status.say(
        " ".join([f"Freed {byte_size(disk['freed'])} of {byte_size(disk['bytes'])}.", *disk["unreached"]])
    )


def ask_to_purge(
    board: Board, names: Mapping[str, str], then: Callable[[], Awaitable[None]] | None = None
) -> None:
    """Purges the sessions with these ids if the user agrees, and asks again before destroying any work."""

    def ask(ids: list[str], text: str, option: str, *, force: bool) -> None:
        run = partial(board.requests.spawn, partial(purge, ids, force=force))
        # Cancel comes first, so that a stray Enter destroys nothing.
        options = [CANCEL, Option("f" if force else "y", option, run)]
        board.navigator.open(Menu(board.navigator, f"Purge {named(ids)}?", text, options))

    def named(ids: list[str]) -> str:
        return quoted(names[ids[0]]) if len(ids) == 1 else plural(len(ids), "session")

    async def purge(ids: list[str], *, force: bool) -> None:
        board.sessions.marked, view = None, board.navigator.top
        refusals: dict[str, Refusal] = {}
        for session_id in ids:
            try:
                await board.requests.ask(Purge(session_id, force))
            except Refusal as refusal:
                refusals[session_id] = refusal
        purged = [each for each in ids if each not in refusals]
        done, reasons = (
            f"Purged {named(purged)}. " if purged else "",
            some_of(list(map(str, refusals.values()))),
        )
        (board.status.warn if refusals else board.status.say)((done + reasons).strip())
        with_work = [each for each, refusal in refusals.items() if refusal.code is Code.WOULD_DESTROY]
        if with_work and not force and board.navigator.top is view:
            text = some_of([str(refusals[each]) for each in with_work])
            ask(with_work, text, "Force it, and destroy that work", force=True)
        if then and purged:
            await then()

    text = "The conversation, worktree, branch and recorded runs go, and that can't be undone."
    ask(list(names), f"{text} Work that has not landed is asked about first.", "Purge", force=False)
