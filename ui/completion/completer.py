"""The list of completions for one box: when it is open, what its keys do, and how it looks.

Only typing opens it, so a text that was pasted or recalled leaves the arrow keys alone. Enter completes
only after an arrow has chosen an offer. Until then it does what it always does in that box.
"""

from collections.abc import Callable

from attrs import define

from ..context.keymap import Keymap, urwid_name
from ..kit.editor import Editor
from ..kit.lines import Line, fit, head, rule, width_of
from .offers import MOST_OFFERS, Completion, Offers
from .scope import Scope
from .words import Word, completed, word_ending

# The keys that complete are the same as in a picker.
_KEYS_OF = "picker", "complete"


@define
class _Listing:
    """The offers for a word. They hold for as long as the box has this text and caret."""

    text: str
    caret: int
    word: Word
    scope: Scope
    offers: list[Completion]
    # This is the offer that the arrow keys are on, or None until one is pressed.
    chosen: Completion | None = None
    # The user has closed the list, and it stays closed for the rest of the word.
    is_dismissed: bool = False
    # The key that completes came before the offers did.
    completes_on_arrival: bool = False

    @property
    def index(self) -> int:
        return self.offers.index(self.chosen) if self.chosen in self.offers else 0


class Completer:
    def __init__(
        self, editor: Editor, context: str, scope: Callable[[], Scope | None], offers: Offers, keymap: Keymap
    ) -> None:
        """`scope` returns None while the box's text is of a kind that has no completions."""
        self._editor = editor
        self._scope = scope
        self._offers = offers
        self._keys = {urwid_name(key) or "" for key in keymap.keys(*_KEYS_OF)}
        # These are what those keys otherwise do in this box.
        self._their_actions = {keymap.action(context, key) for key in self._keys}
        self._complete_label = keymap.first_label(*_KEYS_OF)
        self._submit_label = keymap.first_label(context, "submit")
        self._back_label = keymap.first_label(context, "back")
        self._listing: _Listing | None = None
        # The text before a folder that has been completed, for as long as the list goes on inside that.
        self._before_folder: str | None = None

    def _word_at_caret(self) -> tuple[Word, Scope] | None:
        scope = self._scope()
        if scope is None:
            return None
        before_caret = str(self._editor.edit_text[: self._editor.edit_pos])
        before = self._before_folder
        folder_at = len(before) if before is not None and before_caret.startswith(before) else None
        word = word_ending(before_caret, is_task=scope.agents is not None, folder_at=folder_at)
        return (word, scope) if word else None

    def _current(self) -> _Listing | None:
        """Returns the listing, having dropped it if the box has changed by other means than typing."""
        listing, editor = self._listing, self._editor
        now = (editor.edit_text, editor.edit_pos, self._scope())
        if listing and (listing.text, listing.caret, listing.scope) != now:
            self.close()
        return self._listing

    def _showing(self) -> _Listing | None:
        listing = self._current()
        if listing is None or listing.is_dismissed:
            return None
        # Pi takes a moment to answer, and the list says so. Files come too soon for that to be read.
        is_asking_pi = listing.word.sign == "/" and self._offers.is_fetching(listing.word, listing.scope)
        return listing if listing.offers or is_asking_pi else None

    def open(self) -> None:
        """Lists the offers for the word at the caret, if there is one. It is called after each typed edit."""
        earlier, self._listing = self._listing, None
        found = self._word_at_caret()
        if found is None:
            self.close()
            return
        word, scope = found
        text, caret = str(self._editor.edit_text), self._editor.edit_pos
        self._listing = _Listing(text, caret, word, scope, self._offers.for_word(word, scope))
        if earlier and (earlier.word.sign, earlier.word.start, earlier.scope) == (
            word.sign,
            word.start,
            scope,
        ):
            self._listing.is_dismissed = earlier.is_dismissed
        else:
            self._offers.refresh(word, scope, self._after_fetch)

    def close(self) -> None:
        self._listing = self._before_folder = None

    def _after_fetch(self) -> None:
        listing = self._current()
        if listing is None:
            return
        listing.offers = self._offers.for_word(listing.word, listing.scope)
        if listing.completes_on_arrival:
            self._complete(listing)

    def needs_key_of(self, action: str) -> bool:
        """Returns whether a key with this action is to complete instead, and so must reach `take_key`.

        That holds even with nothing to offer, or a Tab that found no file would lead to another session.
        """
        return action in self._their_actions and self._word_at_caret() is not None

    def take_key(self, key: str) -> bool:
        """Completes the word, or opens its list if that is closed. Returns False for any other key."""
        if key not in self._keys or self._word_at_caret() is None:
            return False
        listing = self._current()
        if listing is None or listing.is_dismissed:
            self._listing = None
            self.open()
        else:
            self._complete(listing)
        return True

    def act(self, action: str) -> bool:
        """Does what an action means in the open list. Returns False if it is for the view instead."""
        listing = self._showing()
        if listing and action == "back":
            listing.is_dismissed, listing.completes_on_arrival = True, False
        elif listing and action in ("up", "down"):
            if listing.offers:
                index = listing.index + (1 if action == "down" else -1)
                listing.chosen = listing.offers[index % len(listing.offers)]
        elif listing and action == "submit" and listing.chosen in listing.offers:
            self._complete(listing)
        else:
            self.close()
            return False
        return True

    def _complete(self, listing: _Listing) -> None:
        if not listing.offers:
            listing.completes_on_arrival = self._offers.is_fetching(listing.word, listing.scope)
            return
        offer = listing.offers[listing.index]
        text, caret = completed(
            listing.text, listing.word, listing.caret, offer.replacement, goes_on=offer.is_folder
        )
        self._editor.set_edit_text(text)
        self._editor.edit_pos = caret
        self._before_folder = text[: listing.word.start] if offer.is_folder else None
        self.open()

    def reworded_hints(self) -> dict[str, str]:
        """Returns a word for each key that the list would take from the box's view, by its label."""
        words = {self._complete_label: "complete"} if self._word_at_caret() else {}
        if listing := self._showing():
            words[self._back_label] = "close list"
            if listing.chosen in listing.offers:
                words[self._submit_label] = "complete"
        return words

    def lines(self, width: int, height: int) -> list[Line]:
        """Returns a heading and at most `height` offers, or nothing while the list is closed."""
        listing = self._showing()
        if listing is None:
            return []
        if not listing.offers:
            return [rule([("dim", "Asking Pi for its skills and templates…")], width)]
        top = max(listing.index - height + 1, 0)
        shown = listing.offers[top : top + height]
        column = max((width_of(offer.label) for offer in listing.offers if offer.remark), default=0)
        pointed, column = listing.offers[listing.index], min(column, width // 2)
        return [
            self._heading(listing, width),
            *(_offer_line(offer, column, width, is_pointed=offer is pointed) for offer in shown),
        ]

    def _heading(self, listing: _Listing, width: int) -> Line:
        count = len(listing.offers)
        place = f"{listing.index + 1} of {count}{'+' if count == MOST_OFFERS else ''}"
        keys = self._complete_label
        if listing.chosen in listing.offers:
            keys += f" or {self._submit_label}"
        hint = f"{keys} completes · ↑↓ choose · {self._back_label} closes"
        return rule([("dim", place)], width, right=[("dim", hint)])


def _offer_line(offer: Completion, column: int, width: int, *, is_pointed: bool) -> Line:
    """Returns an offer's line, on which any remark starts after a label that is `column` wide."""
    pointer, style = (" → ", "title") if is_pointed else ("   ", "")
    if offer.remark:
        return [("accent", pointer), *fit([(style, offer.label)], column), ("dim", f"  {offer.remark}")]
    label, room = offer.label, width - len(pointer)
    if width_of(label) > room:
        # The end of a path says the most.
        label = "…" + head(label[::-1], max(room - 1, 0))[::-1]
    return [("accent", pointer), (style, label)]
