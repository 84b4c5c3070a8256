"""The dialogs that change a session's model, thinking level, check, limits and tags."""

from collections.abc import Callable, Sequence
from functools import partial

from ...domain.errors import Code, Refusal
from ...domain.rows.row import LaunchView, Row
from ...domain.session.commands import Set
from ...domain.text import one_line
from ...domain.thinking import THINKING_LEVELS
from ..context.commands import SessionCommands, named
from ..context.requests import Requests
from ..kit.dialogs import Menu, Option, Pick, Picker, Prompt, matching
from ..kit.navigation import Navigator
from ..start.defaults import TaskDefaults
from ..start.pickers import model_picks


class SessionSetter:
    """Each of its public methods changes one session or several."""

    def __init__(
        self, navigator: Navigator, requests: Requests, commands: SessionCommands, defaults: TaskDefaults
    ) -> None:
        self._navigator = navigator
        self._requests = requests
        self._commands = commands
        self._defaults = defaults

    def offer(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        now = _values(rows)
        fields = (
            ("m", "Model", self.pick_model),
            ("t", "Thinking", self.pick_thinking),
            ("c", "Check", self.ask_check),
            ("b", "Budget", self.ask_budget),
            ("o", "Timeout", self.ask_timeout),
            ("g", "Tags", self.ask_tags),
        )
        options = [
            Option(key, f"{name:10}{one_line(now[name], 50)}", partial(change, rows))
            for key, name, change in fields
        ]
        text = "A change takes effect at once, in a run that is under way too."
        self._navigator.open(Menu(self._navigator, f"Change {named(rows)}", text, options))

    def pick_model(self, rows: Sequence[Row]) -> None:
        def take(model: str) -> None:
            self._commands.apply(rows, Set(model=model), lambda who: f"Changed the model of {who}.")

        picks = partial(model_picks, self._defaults.models)
        self._navigator.open(Picker(self._navigator, "Model", picks, take))

    def pick_thinking(self, rows: Sequence[Row]) -> None:
        def take(level: str) -> None:
            self._commands.apply(
                rows, Set(thinking=level), lambda who: f"Changed the thinking level of {who}."
            )

        picks = partial(matching, [Pick(level, level) for level in THINKING_LEVELS])
        self._navigator.open(Picker(self._navigator, "Thinking", picks, take))

    def ask_check(self, rows: Sequence[Row]) -> None:
        self._ask(rows, "Check", "a command, or nothing for none", lambda text: Set(check=text))

    def ask_budget(self, rows: Sequence[Row]) -> None:
        self._ask(
            rows, "Budget", "dollars a run, or nothing for none", lambda text: Set(budget=_number(text))
        )

    def ask_timeout(self, rows: Sequence[Row]) -> None:
        self._ask(
            rows, "Timeout", "seconds a run, or nothing for none", lambda text: Set(timeout=_number(text))
        )

    def ask_tags(self, rows: Sequence[Row]) -> None:
        """Edits the tags that all the sessions have. Each keeps those that it has beyond them."""

        def command_for(text: str) -> Set:
            wanted = tuple(filter(None, map(str.strip, text.split(","))))
            return Set(tag=wanted, untag=tuple(tag for tag in _shared_tags(rows) if tag not in wanted))

        self._ask(rows, "Tags", "with commas between them", command_for)

    def _ask(self, rows: Sequence[Row], name: str, hint: str, command_for: Callable[[str], Set]) -> None:
        async def submit(text: str) -> None:
            await self._commands.send(
                rows, command_for(text), lambda who: f"Changed the {name.lower()} of {who}."
            )

        prompt = Prompt(self._navigator, self._requests.spawn, f"{name}: {hint}", submit, _values(rows)[name])
        self._navigator.open(prompt)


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
