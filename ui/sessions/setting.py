"""The dialogs that change a session's model, thinking level, check, limits and tags."""

from collections.abc import Callable, Sequence
from functools import partial

from ...domain.errors import Code, Refusal
from ...domain.rows.row import LaunchView, Row
from ...domain.session.commands import Set
from ...domain.text import one_line
from ...domain.thinking import THINKING_LEVELS
from ..context.actions import on_sessions
from ..context.board import Board
from ..context.commands import named
from ..kit.dialogs import Menu, Option, Pick, Picker, Prompt, matching
from ..start.defaults import TaskDefaults
from ..start.pickers import Models, model_picks


@on_sessions(
    "set", "S", "change its model, thinking, check, limits or tags", "change", rank=180, is_harmless=True
)
def offer_changes(board: Board, rows: Sequence[Row]) -> None:
    now = _values(rows)
    fields = (
        ("m", "Model", _pick_model),
        ("t", "Thinking", _pick_thinking),
        ("c", "Check", _ask_check),
        ("b", "Budget", _ask_budget),
        ("o", "Timeout", _ask_timeout),
        ("g", "Tags", _ask_tags),
    )
    options = [
        Option(key, f"{name:10}{one_line(now[name], 50)}", partial(change, board, rows))
        for key, name, change in fields
    ]
    text = "A change takes effect at once, in a run that is under way too."
    board.navigator.open(Menu(board.navigator, f"Change {named(rows)}", text, options))


def _pick_model(board: Board, rows: Sequence[Row]) -> None:
    def take(model: str) -> None:
        board.commands.apply(rows, Set(model=model), lambda who: f"Changed the model of {who}.")

    models = Models(board.part(TaskDefaults).models, is_elsewhere=any(row.machine for row in rows))
    picks = partial(model_picks, models)
    board.navigator.open(Picker(board.navigator, "Model", picks, take))


def _pick_thinking(board: Board, rows: Sequence[Row]) -> None:
    def take(level: str) -> None:
        board.commands.apply(rows, Set(thinking=level), lambda who: f"Changed the thinking level of {who}.")

    picks = partial(matching, [Pick(level, level) for level in THINKING_LEVELS])
    board.navigator.open(Picker(board.navigator, "Thinking", picks, take))


def _ask_check(board: Board, rows: Sequence[Row]) -> None:
    _ask(board, rows, "Check", "a command, or nothing for none", lambda text: Set(check=text))


def _ask_budget(board: Board, rows: Sequence[Row]) -> None:
    _ask(board, rows, "Budget", "dollars a run, or nothing for none", lambda text: Set(budget=_number(text)))


def _ask_timeout(board: Board, rows: Sequence[Row]) -> None:
    _ask(
        board, rows, "Timeout", "seconds a run, or nothing for none", lambda text: Set(timeout=_number(text))
    )


def _ask_tags(board: Board, rows: Sequence[Row]) -> None:
    """Edits the tags that all the sessions have. Each keeps those that it has beyond them."""

    def command_for(text: str) -> Set:
        wanted = tuple(filter(None, map(str.strip, text.split(","))))
        return Set(tag=wanted, untag=tuple(tag for tag in _shared_tags(rows) if tag not in wanted))

    _ask(board, rows, "Tags", "with commas between them", command_for)


def _ask(board: Board, rows: Sequence[Row], name: str, hint: str, command_for: Callable[[str], Set]) -> None:
    async def submit(text: str) -> None:
        await board.commands.send(
            rows, command_for(text), lambda who: f"Changed the {name.lower()} of {who}."
        )

    prompt = Prompt(board.navigator, board.requests.spawn, f"{name}: {hint}", submit, _values(rows)[name])
    board.navigator.open(prompt)


def _values(rows: Sequence[Row]) -> dict[str, str]:
    """Returns each field as text, by its name. It is empty where the sessions differ."""
    first, *others = map(_values_of, rows)
    shared = {
        name: text if all(each[name] == text for each in others) else "" for name, text in first.items()
    }
    return shared | {"Tags": ", ".join(_shared_tags(rows))}


def _values_of(row: Row) -> dict[str, str]:
    launch = row.launch or LaunchView()
    return {
        "Model": row.model or "",
        "Thinking": launch.thinking or "",
        "Check": launch.check or "",
        "Budget": f"{launch.budget:.10g}" if launch.budget else "",
        "Timeout": f"{launch.timeout:.10g}" if launch.timeout else "",
    }


def _shared_tags(rows: Sequence[Row]) -> list[str]:
    return [tag for tag in rows[0].tags if all(tag in row.tags for row in rows)]


def _number(text: str) -> float:
    """Returns 0, which takes a limit away, for an empty text."""
    try:
        return float(text.strip().removeprefix("$") or 0)
    except ValueError:
        raise Refusal(
            f"“{one_line(text, 40)}” is not a number. Write one such as 2.5.", Code.INVALID
        ) from None
