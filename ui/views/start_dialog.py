"""The Start dialog, which shows what a task will start with and lets the user change it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from attrs import evolve

from ...domain.items import ITEM, filled_lines
from ...domain.text import one_line, plural
from ...domain.thinking import THINKING_LEVELS
from ..navigation import Navigator, View
from ..task_defaults import TaskDefaults
from ..widgets.dialogs import DIALOG_WIDTH, Pick, Picker, framed, matching
from ..widgets.items_box import ItemsBox
from ..widgets.lines import Line, LinesWidget, short_path
from ..widgets.model_picks import model_picks
from ..widgets.models_picker import ModelsPicker

_ISOLATIONS = {
    "worktree": "a branch and a folder of its own, if it writes",
    "auto": "a worktree only if the checkout is held",
    "in place": "in the checkout, or not at all",
    "read-only": "no tool that writes",
}
# Each of these is the name of a field of `Choices`.
_FIELDS = ("directory", "model", "thinking", "isolation", "agent")
# This further field is there while a worktree would leave uncommitted changes behind.
_CHANGES = "changes"
# This one is there if the task has {item} in it.
_ITEMS = "items"
_RECENT_DIRECTORIES = 30


class Start(Protocol):
    def __call__(self, *, attach: bool) -> None: ...


class StartDialog(View):
    context = "start"
    dialog_width = DIALOG_WIDTH

    def __init__(
        self,
        navigator: Navigator,
        defaults: TaskDefaults,
        prompt: str,
        *,
        recent_projects: Callable[[], list[str]],
        start: Start,
        on_input: Callable[[], None],
        on_new_directory: Callable[[], None],
    ) -> None:
        """It changes `defaults.choices` as the user goes, and puts them back if the user backs out."""
        super().__init__(navigator)
        self._defaults = defaults
        self._choices = defaults.choices
        self._choices_before = evolve(defaults.choices)
        self._prompt = prompt
        self._recent_projects = recent_projects
        self._start = start
        self._on_input = on_input
        self._on_new_directory = on_new_directory
        self._is_shell_job = prompt.startswith("!")
        self._pointed_at = _ITEMS if ITEM in prompt and not self._choices.items else None
        title = "Run a command" if self._is_shell_job else "Start a session"
        self.widget = framed(title, LinesWidget(self._draw))

    @property
    def _fields(self) -> tuple[str, ...]:
        items = (_ITEMS,) if ITEM in self._prompt else ()
        if self._is_shell_job:
            return ("directory", *items)
        may_get_worktree = self._defaults.may_get_worktree(self._prompt)
        has_changes = self._uncommitted or self._choices.bring_changes
        changes = (_CHANGES,) if may_get_worktree and has_changes else ()
        return (*_FIELDS, *changes, *items)

    @property
    def _field(self) -> str | None:
        """The field that is pointed at, or None for the Start button."""
        return self._pointed_at if self._pointed_at in self._fields else None

    @property
    def _uncommitted(self) -> int:
        return self._defaults.checkout["uncommitted"] if self._defaults.checkout else 0

    def _draw(self, width: int) -> list[Line]:
        fields = [self._draw_field(field, width) for field in self._fields]
        button: Line = [("", "  [ Start ]")] if self._field else [("accent", "❯ "), ("title", "[ Start ]")]
        hint = ("faint", "   ↑↓ choose a field, enter or ←→ changes it")
        return [[("dim", one_line(self._prompt))], [], *fields, [], [*button, hint]]

    def _draw_field(self, field: str, width: int) -> Line:
        value, remark = self._value_and_remark(field)
        room = width - 14
        if len(value) > room:
            # The end of a path or of a model's name says the most.
            value = "…" + value[1 - room :]
        pointer, style = ("❯ ", "bold") if field == self._field else ("  ", "")
        remark = f"  {remark}" if remark else ""
        return [("accent", pointer), ("dim", f"{field.title():11}"), (style, value), ("faint", remark)]

    def _value_and_remark(self, field: str) -> tuple[str, str]:
        choices = self._choices
        match field:
            case "directory":
                return short_path(choices.directory), ""
            case "model" if choices.models:
                names = ", ".join(model.rpartition("/")[2] for model in choices.models)
                return one_line(f"{len(choices.models)} attempts: {names}", DIALOG_WIDTH - 18), ""
            case "model":
                return self._defaults.model_name, "or type several: a,b" if field == self._field else ""
            case "isolation" if choices.models and choices.isolation != "read-only":
                return "worktree", "one for each attempt, from the same commit"
            case "isolation" if choices.has_items_for(self._prompt) and choices.isolation != "read-only":
                return "worktree", "one for each item that writes"
            case "items" if items := filled_lines(choices.items):
                return plural(len(items), "item"), one_line(", ".join(items[:20]), DIALOG_WIDTH - 30)
            case "items":
                return "none", "paste a list, one item on each line"
            case "thinking":
                return choices.thinking or "Pi's default", ""
            case "isolation":
                checkout = self._defaults.checkout
                if choices.isolation == "worktree" and checkout and not checkout["has_commit"]:
                    return "in place", "a worktree needs a git repository with a commit"
                return choices.isolation, _ISOLATIONS.get(choices.isolation, "")
            case "changes":
                value = "bring along" if choices.bring_changes else "leave behind"
                return value, f"{plural(self._uncommitted, 'uncommitted file')} in your checkout"
        agent, _ = choices.agent_and_prompt(self._prompt, self._defaults.agents)
        return agent or "none", one_line(self._defaults.agents.get(agent, ""))

    def after_input(self) -> None:
        self._on_input()

    def do_up(self) -> None:
        self._step(-1)

    def do_down(self) -> None:
        self._step(1)

    def _step(self, direction: int) -> None:
        stops = (*self._fields, None)
        self._pointed_at = stops[(stops.index(self._field) + direction) % len(stops)]

    def do_submit(self) -> None:
        if self._field == _CHANGES:
            self._cycle(_CHANGES, 1)
            self._pointed_at = None
        elif self._field == _ITEMS:
            self._edit_items("")
        elif self._field:
            self._open_picker(self._field, "")
        else:
            self.close()
            self._start(attach=False)

    def do_start_attached(self) -> None:
        self.close()
        self._start(attach=True)

    def do_back(self) -> None:
        # A list that was typed is kept, as the task's text is.
        self._defaults.choices = evolve(self._choices_before, items=self._choices.items)
        self.close()

    def type(self, key: str) -> None:
        if self._field == _ITEMS:
            if len(key) == 1:
                self._edit_items(key)
        elif self._field and key in ("left", "right"):
            self._cycle(self._field, 1 if key == "right" else -1)
        elif len(key) == 1:
            self.paste(key)

    def paste(self, text: str) -> None:
        if self._field == _ITEMS:
            self._choices.items, self._pointed_at = self._items_and(text), None
        elif self._field and self._field != _CHANGES:
            self._open_picker(self._field, text.strip())

    def _items_and(self, more: str) -> str:
        return "\n".join((*filled_lines(self._choices.items), more))

    def _edit_items(self, typed: str) -> None:
        self._pointed_at = None
        keep = partial(setattr, self._choices, "items")
        self.navigator.open(ItemsBox(self.navigator, self._items_and(typed), keep))

    def _cycle(self, field: str, direction: int) -> None:
        if field == _CHANGES:
            self._choices.bring_changes = not self._choices.bring_changes
            return
        values = [pick.value for pick in self._picks(field, "")]
        current = getattr(self._choices, field)
        index = values.index(current) if current in values else 0
        self._choose(field, values[(index + direction) % len(values)])

    def _choose(self, field: str, value: str) -> None:
        setattr(self._choices, field, value)
        if field == "model":
            self._choices.models = ()
        if field == "directory":
            # That was said of another directory's changes.
            self._choices.bring_changes = False
            self._on_new_directory()

    def _open_picker(self, field: str, text: str) -> None:
        def take(value: str) -> None:
            self._choose(field, value)
            self._pointed_at = None

        def take_models(models: list[str]) -> None:
            if len(models) == 1:
                take(models[0])
            else:
                self._choices.models, self._pointed_at = tuple(models), None

        if field == "model":
            self.navigator.open(ModelsPicker(self.navigator, self._defaults.models, take_models, text))
        else:
            self.navigator.open(
                Picker(self.navigator, field.title(), partial(self._picks, field), take, text)
            )

    def _picks(self, field: str, typed: str) -> list[Pick]:
        """Returns the values that a field can take, narrowed by what has been typed."""
        match field:
            case "directory":
                return self._directory_picks(typed)
            case "model":
                return model_picks(self._defaults.models, typed, Pick("", "Pi's default"))
            case "thinking":
                picks = [Pick("", "Pi's default"), *(Pick(level, level) for level in THINKING_LEVELS)]
            case "isolation":
                picks = [Pick(name, name, meaning) for name, meaning in _ISOLATIONS.items()]
            case _:
                agents = (Pick(name, name, about) for name, about in self._defaults.agents.items())
                picks = [Pick("", "none"), *agents]
        return matching(picks, typed)

    def _directory_picks(self, typed: str) -> list[Pick]:
        """Returns the folder that the text names, the recent ones that match it, and its completions."""
        here = self._defaults.opened_in
        picks = []
        if not typed.startswith(("/", "~", ".")):
            recent = (self._choices.directory, here, *self._recent_projects()[:_RECENT_DIRECTORIES])
            picks = matching(
                [Pick(path, short_path(path), "recent") for path in dict.fromkeys(recent)], typed
            )
        if not typed:
            return picks
        parent, slash, start = ("~", "/", "") if typed == "~" else typed.rpartition("/")
        # A half-typed path may name nothing, an unknown user's home, or a folder that can't be read.
        with suppress(OSError, ValueError, RuntimeError):
            folder = Path(here, Path(parent + slash).expanduser())
            exact = (folder / start).resolve()
            if exact.is_dir():
                picks.insert(0, Pick(str(exact), f"{short_path(str(exact)).rstrip('/')}/"))
            for child in sorted(folder.iterdir()):
                if _completes(child.name, start) and child.is_dir():
                    picks.append(Pick(str(child.resolve()), f"{parent}{slash}{child.name}/"))
        return picks


def _completes(name: str, start: str) -> bool:
    """Returns whether a file's name goes on from `start`. A hidden one is offered only after its dot."""
    if not start:
        return not name.startswith(".")
    return name.startswith(start) and name != start
