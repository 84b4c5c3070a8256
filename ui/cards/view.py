"""The Cards view: one repository's lanes, and the selected card's plan."""

from collections.abc import Awaitable, Callable
from functools import partial

import urwid

from ...domain.rows.row import Row
from ...protocol.request import new_id
from ...protocol.teams import ADD, APPROVE, REJECT, REVIEW, CardJson, StartCard
from ..context.board import Board
from ..kit.dialogs import Prompt, confirm
from ..kit.lines import Line, LinesWidget, indented, rule, short_path
from ..kit.navigation import View
from ..kit.pager import Pager
from ..review.actions import open_diff
from .lanes import card_in_full, lanes

_WIDEST_PLAN = 110


class CardsView(View):
    context = "cards"

    def __init__(self, board: Board) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._repository = ""
        # The selection goes by number, so that it follows a card which moves to another lane.
        self._selected_number = 0
        self._pager = Pager(self._draw_selected)
        self.widget = urwid.Frame(self._pager, header=LinesWidget(self._draw_lanes))

    def start_at(self, session: Row | None, directory: str) -> None:
        """Selects the session's card, or else one to sign, or else the directory's repository."""
        cards = self._board.cards.all
        held = [card for card in cards if session and card["holder"] == session.id]
        if wanted := held or self._board.cards.to_sign:
            self._select(wanted[0])
        else:
            enclosing = (card["repo"] for card in cards if f"{directory}/".startswith(f"{card['repo']}/"))
            self._repository = next(enclosing, directory)

    def _select(self, card: CardJson) -> None:
        self._repository, self._selected_number = card["repo"], card["number"]

    @property
    def _cards(self) -> list[CardJson]:
        return self._board.cards.in_repository(self._repository)

    def _selected(self) -> CardJson | None:
        """Returns the selected card. If there is none, the first one becomes selected."""
        cards = self._cards
        if not cards:
            return None
        card = next((card for card in cards if card["number"] == self._selected_number), cards[0])
        self._selected_number = card["number"]
        return card

    def _holder_of(self, card: CardJson | None) -> Row | None:
        return self._board.sessions.rows.get(card["holder"] or "") if card else None

    def _draw_lanes(self, width: int) -> list[Line]:
        to_sign = len(self._board.cards.to_sign)
        title: Line = [("title", "Cards"), ("dim", f"  {short_path(self._repository)}")]
        return [
            rule(title, width, "accent", [("ask", f"{to_sign} to sign")] if to_sign else None),
            *indented(lanes(self._cards, self._selected(), self._board.sessions.rows, width - 2), ("", " ")),
            rule([], width),
        ]

    def _draw_selected(self, width: int) -> list[Line]:
        card = self._selected()
        if card is None:
            return [[("dim", f" No cards yet. {self._board.key('new', 'cards')} adds one.")]]
        return indented(card_in_full(card, self._holder_of(card), min(width - 2, _WIDEST_PLAN)), ("", " "))

    def _prompt(self, title: str, submit: Callable[[str], Awaitable[object]]) -> None:
        self.navigator.open(Prompt(self.navigator, self._board.requests.spawn, title, submit))

    def do_up(self) -> None:
        self._step(-1)

    def do_down(self) -> None:
        self._step(1)

    def _step(self, direction: int) -> None:
        if card := self._selected():
            cards = self._cards
            self._select(cards[(cards.index(card) + direction) % len(cards)])
            self._pager.top = 0

    def do_page_up(self) -> None:
        self._pager.move("page_up")

    def do_page_down(self) -> None:
        self._pager.move("page_down")

    def do_next(self) -> None:
        """Goes to the next repository that has cards."""
        repositories = sorted({self._repository, *(card["repo"] for card in self._board.cards.all)})
        following = repositories.index(self._repository) + 1
        self._repository, self._selected_number = repositories[following % len(repositories)], 0

    def do_new(self) -> None:
        async def add(title: str) -> None:
            self._select(await self._board.requests.ask(ADD.request(self._repository, text=title)))

        self._prompt("New card", add)

    def do_start_card(self) -> None:
        if card := self._selected():
            self._board.requests.send(StartCard(self._repository, card["number"], new_id()))

    def do_sign(self) -> None:
        card = self._selected()
        if card is None:
            return
        failed_review = card["lane"] == "review" and card["verdict"] in ("NEEDS_FIX", "none")
        sign = partial(self._board.requests.spawn, partial(self._sign, card, force=failed_review))
        if failed_review:
            text = f"Its review's verdict: {card['verdict']}."
            confirm(self.navigator, "Sign without a pass?", text, "Sign anyway", sign)
        else:
            sign()

    async def _sign(self, card: CardJson, *, force: bool) -> None:
        """Signs a card's plan or its work. If that finishes the card, it offers to merge the work."""
        signing = APPROVE if card["lane"] == "plan" else REVIEW
        signed = await self._board.requests.ask(signing.request(card["repo"], card["number"], force=force))
        holder = self._holder_of(signed)
        if signed["lane"] == "done" and holder and holder.worktree and holder.worktree.status == "ready":
            self._board.home.act_on(holder, "merge")

    def do_reject(self) -> None:
        if card := self._selected():
            self._prompt(f"Reject card {card['number']}, because", partial(self._reject, card))

    async def _reject(self, card: CardJson, note: str) -> None:
        await self._board.requests.ask(REJECT.request(card["repo"], card["number"], text=note))

    def do_diff(self) -> None:
        if holder := self._holder_of(self._selected()):
            open_diff(self._board, holder)

    def do_merge(self) -> None:
        if holder := self._holder_of(self._selected()):
            self._board.home.act_on(holder, "merge")

    def do_peek(self) -> None:
        if holder := self._holder_of(self._selected()):
            self.close()
            self._board.home.act_on(holder, "peek")
