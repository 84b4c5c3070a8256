"""Cards as lines: the lanes side by side, and one card in full."""

from collections.abc import Collection, Mapping

from ...domain.rows.badges import landing_badge
from ...domain.rows.row import Row
from ...domain.team.vocabulary import LANES
from ...protocol.teams import CardJson
from ..context.card_list import awaits_user
from ..context.session_names import quoted
from ..kit import markdown
from ..kit.lines import Line, fit, joined, paragraph
from ..kit.theme import STATE_STYLE, as_selected, icon
from ..rows import landing_lines

_CARDS_PER_LANE = 4
_LANE_GAP = " │ "
_ROOMY_LANE = 30


def lanes(
    cards: list[CardJson], selected: CardJson | None, rows: Mapping[str, Row], width: int
) -> list[Line]:
    """Draws a column for each lane. The lane of the selected card scrolls to keep it in view."""
    widths = _lane_widths({card["lane"] for card in cards}, width)
    columns = []
    for lane, lane_width in zip(LANES, widths, strict=True):
        in_lane = [card for card in cards if card["lane"] == lane]
        heading: Line = [("title", lane.title()), ("dim", f" {len(in_lane)}")]
        columns.append([heading, *_lane(in_lane, selected, rows, lane_width)])
    lines = []
    for depth in range(max(map(len, columns))):
        cells = (column[depth] if depth < len(column) else [] for column in columns)
        lines.append(joined(map(fit, cells, widths), _LANE_GAP))
    return lines


def _lane_widths(occupied: Collection[str], width: int) -> list[int]:
    """Shares out the width evenly, unless that leaves titles little room. Then empty lanes give way."""
    room = width - len(_LANE_GAP) * (len(LANES) - 1)
    even = room // len(LANES)
    if even >= _ROOMY_LANE or not occupied:
        return [even] * len(LANES)
    headings = {lane: min(len(f"{lane} 0"), even) for lane in LANES if lane not in occupied}
    share = (room - sum(headings.values())) // len(occupied)
    return [headings.get(lane, share) for lane in LANES]


def _lane(
    cards: list[CardJson], selected: CardJson | None, rows: Mapping[str, Row], width: int
) -> list[Line]:
    top = max(cards.index(selected) - _CARDS_PER_LANE + 1, 0) if selected in cards else 0
    lines: list[Line] = []
    for card in cards[top : top + _CARDS_PER_LANE]:
        pointer = "▌" if card is selected else " "
        name = fit([("accent", pointer), ("dim", f"{card['number']} "), ("", card["title"])], width)
        lines.append(as_selected(name) if card is selected else name)
        lines.append([("", " "), *_standing(card, rows.get(card["holder"] or ""))])
    return lines


def _standing(card: CardJson, holder: Row | None) -> Line:
    if awaits_user(card):
        return [("ask", f"◆ sign the {'plan' if card['awaits'] == 'approve' else 'work'}")]
    if holder:
        word = landing_badge(holder) or ("dim", holder.name)
        return [(STATE_STYLE[holder.state], icon(holder)), ("", " "), word]
    if card["holder"]:
        return [("dim", card["holder"])]
    return [("dim", f"offered to {card['offered_to']}")] if card["offered_to"] else []


def card_in_full(card: CardJson, holder: Row | None, width: int) -> list[Line]:
    """Draws a card's title, who holds it, what it waits for, its note and its plan."""
    facts = []
    if card["holder"]:
        facts.append(f"held by {quoted(holder.name) if holder else card['holder']}")
    if card["verdict"]:
        facts.append(f"verdict: {card['verdict']}")
    if card["awaits"]:
        whose = "your" if awaits_user(card) else f"{card['signer']}’s"
        facts.append(f"awaits {whose} signature")
    title = paragraph("bold", f"{card['number']}  {card['title']}", width)
    lines = [*title, joined(("dim", fact) for fact in facts)]
    if holder and not holder.state.settled:
        lines.append([("dim", holder.summary)])
    elif holder and (news := landing_lines.latest_news(holder)):
        lines += paragraph("dim", news, width)
    for heading, text in (("Note", card["note"]), ("Plan", card["plan"])):
        if text:
            has_own_heading = text.lstrip("# ").casefold().startswith(f"{heading.casefold()}\n")
            lines += [[]] if has_own_heading else [[], [("title", heading)]]
            lines += markdown.render(text, width)
    return lines
