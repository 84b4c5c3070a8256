"""The Cards view: one repository's lanes, and the selected card's plan."""

from functools import partial
from typing import Any

import urwid

from ...domain.team.record import LANES
from ...protocol.messages import StartCard, new_id
from ...protocol.results import CardJson
from ...protocol.team_actions import ADD, APPROVE, REJECT, REVIEW, TeamAction
from .. import actions
from ..shell import Shell, View, needs_user
from ..widgets import markdown
from ..widgets.dialogs import Prompt, confirm
from ..widgets.lines import Line, Lines, fit, indented, joined, paragraph, rule, short_path
from ..widgets.pager import Pager
from ..widgets.theme import SELECTED, STATE_STYLE, icon
from .diff import open_diff

_CARDS_SHOWN = 4


class CardsView(View):
    context = "cards"

    def __init__(self, shell: Shell, directory: str) -> None:
        super().__init__(shell)
        selected = self.board.selected
        first = next((card for card in shell.cards if selected and card["holder"] == selected.id), None)
        first = first or next(filter(needs_user, shell.cards), None)
        here = (card["repo"] for card in shell.cards if f"{directory}/".startswith(f"{card['repo']}/"))
        self._repo: str = first["repo"] if first else next(here, directory)
        self._number = first["number"] if first else 0
        self._pager = Pager(self._detail)
        self.widget = urwid.Frame(self._pager, header=Lines(self._lanes))

    @property
    def _cards(self) -> list[CardJson]:
        ours = (card for card in self.shell.cards if card["repo"] == self._repo)
        return sorted(ours, key=lambda card: (LANES.index(card["lane"]), card["number"]))

    @property
    def _card(self) -> CardJson | None:
        cards = self._cards
        card = next((card for card in cards if card["number"] == self._number), cards[0] if cards else None)
        # Pinned down, so that a card that moves takes the selection with it.
        self._number = card["number"] if card else 0
        return card

    def _lanes(self, width: int) -> list[Line]:
        size = (width - 2 - 3 * (len(LANES) - 1)) // len(LANES)
        columns = [self._lane(lane, size) for lane in LANES]
        waiting = sum(map(needs_user, self.shell.cards))
        title: Line = [("title", "Cards"), ("dim", f"  {short_path(self._repo)}")]
        lines = [rule(title, width, "accent", [("ask", f"{waiting} to sign")] if waiting else None)]
        for depth in range(max(map(len, columns))):
            cells = (fit(column[depth] if depth < len(column) else [], size) for column in columns)
            lines.append([("", " "), *joined(cells, " │ ")])
        return [*lines, rule([], width)]

    def _lane(self, lane: str, size: int) -> list[Line]:
        cards, current = [card for card in self._cards if card["lane"] == lane], self._card
        top = max(cards.index(current) - _CARDS_SHOWN + 1, 0) if current in cards else 0
        lines: list[Line] = [[("title", lane.title()), ("dim", f" {len(cards)}")]]
        for card in cards[top : top + _CARDS_SHOWN]:
            name = fit(
                [
                    ("accent", "▌" if card is current else " "),
                    ("dim", f"{card['number']} "),
                    ("", card["title"]),
                ],
                size,
            )
            lines.append([(style + SELECTED, text) for style, text in name] if card is current else name)
            lines.append([("", " "), *self._status(card)])
        return lines

    def _status(self, card: CardJson) -> Line:
        holder = self.board.rows.get(card["holder"] or "")
        if needs_user(card):
            return [("ask", f"◆ sign the {'plan' if card['awaits'] == 'approve' else 'work'}")]
        if holder:
            return [(STATE_STYLE[holder.state], icon(holder)), ("dim", f" {holder.id}")]
        return [("dim", card["holder"] or (f"offered to {card['offered_to']}" if card["offered_to"] else ""))]

    def _detail(self, width: int) -> list[Line]:
        card, width = self._card, min(width - 2, 110)
        if card is None:
            return [[("dim", f" No cards yet. {self.shell.keymap.first('cards', 'new')} adds one.")]]
        holder = self.board.rows.get(card["holder"] or "")
        facts = [
            f"held by {holder.id} ({holder.name})"
            if holder
            else card["holder"] and f"held by {card['holder']}",
            card["verdict"] and f"verdict: {card['verdict']}",
            card["awaits"] and f"awaits {'your' if needs_user(card) else card['signer'] + '’s'} signature",
        ]
        lines = [
            *paragraph("bold", f"{card['number']}  {card['title']}", width),
            joined(("dim", f) for f in facts if f),
        ]
        lines += [[("dim", holder.summary)]] if holder and not holder.state.settled else []
        for heading, text in (("Note", card["note"]), ("Plan", card["plan"])):
            lines += [[], [("title", heading)], *markdown.render(text, width)] if text else []
        return indented(lines, ("", " "))

    async def _ask(self, action: TeamAction[CardJson], card: CardJson | None, **fields: Any) -> CardJson:
        return await self.shell.ask(action.request(self._repo, card["number"] if card else None, **fields))

    def _step(self, steps: int) -> None:
        if card := self._card:
            cards = self._cards
            self._number, self._pager.top = cards[(cards.index(card) + steps) % len(cards)]["number"], 0

    def do_up(self) -> None:
        self._step(-1)

    def do_down(self) -> None:
        self._step(1)

    def do_page_up(self) -> None:
        self._pager.move("page_up")

    def do_page_down(self) -> None:
        self._pager.move("page_down")

    def do_next(self) -> None:
        repos = list(dict.fromkeys((self._repo, *(card["repo"] for card in self.shell.cards))))
        self._repo, self._number = sorted(repos)[(sorted(repos).index(self._repo) + 1) % len(repos)], 0

    def do_new(self) -> None:
        async def add(title: str) -> None:
            card = await self._ask(ADD, None, text=title)
            self._repo, self._number = card["repo"], card["number"]

        Prompt(self.shell, "New card", "", add)

    def do_start_card(self) -> None:
        if card := self._card:
            self.shell.spawn(partial(self.shell.ask, StartCard(self._repo, card["number"], new_id())))

    def do_sign(self) -> None:
        async def sign(card: CardJson, *, force: bool = False) -> None:
            signed = await self._ask(APPROVE if card["lane"] == "plan" else REVIEW, card, force=force)
            holder = self.board.rows.get(signed["holder"] or "")
            if signed["lane"] == "done" and holder and holder.worktree and holder.worktree.status == "ready":
                actions.merge(self.shell, holder)

        if (card := self._card) and card["verdict"] in ("NEEDS_FIX", "none") and card["lane"] == "review":
            anyway = partial(self.shell.spawn, partial(sign, card, force=True))
            confirm(
                self.shell,
                "Sign without a pass?",
                f"Its review's verdict: {card['verdict']}.",
                "Sign anyway",
                anyway,
            )
        elif card:
            self.shell.spawn(partial(sign, card))

    def do_reject(self) -> None:
        if card := self._card:
            Prompt(
                self.shell,
                f"Reject card {card['number']}, because",
                "",
                lambda note: self._ask(REJECT, card, text=note),
            )

    def act(self, action: str) -> bool:
        holder = self.board.rows.get(self._card["holder"] or "") if self._card else None
        if action == "diff" and holder:
            open_diff(self.shell, holder)
            return True
        return self.hand_to_list(holder, action) if action == "peek" and holder else super().act(action)
