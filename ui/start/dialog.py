"""The Start dialog, which shows what a task will start with and lets the user change it."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from attrs import evolve

from ...domain.items import ITEM, filled_lines
from ...domain.text import one_line
from ...domain.thinking import THINKING_LEVELS
from ..context.board import Board
from ..kit.dialogs import DIALOG_WIDTH, FieldBox, Pick, Picker, framed, matching
from ..kit.editor import Editor, EditorBox
from ..kit.lines import Line, LinesWidget, paragraph, short_path
from ..kit.navigation import Navigator, View
from ..machines.picks import machine_picks
from .defaults import TaskDefaults
from .form import CHANGES, CONFINEMENTS, ISOLATIONS, ITEMS, SWITCHES, TYPED_FIELDS, Shown, StartForm
from .pickers import Models, ModelsPicker, directory_picks, model_picks
from .set_up_question import SetUpQuestion

_RECENT_DIRECTORIES = 30
_LABEL_WIDTH = 13


class StartTask(Protocol):
    def __call__(self, *, attach: bool) -> None: ...


class StartDialog(View):
    context = "start"
    dialog_width = DIALOG_WIDTH

    def __init__(self, board: Board, prompt: str, *, start: StartTask, on_input: Callable[[], None]) -> None:
        """It changes the `TaskDefaults` as the user goes, and puts the picked ones back if they back out."""
        self._board = board
        super().__init__(board.navigator)
        self._defaults = defaults = board.part(TaskDefaults)
        self._choices = defaults.choices
        self._choices_before = evolve(defaults.choices)
        self._form = StartForm(defaults, prompt)
        self._prompt = prompt
        self._start = start
        self._on_input = on_input
        self._pointed_at = ITEMS if ITEM in prompt and not self._choices.items else None
        title = "Run a command" if self._form.is_shell_job else "Start a session"
        self.widget = framed(title, LinesWidget(self._draw))

    @property
    def _field(self) -> str | None:
        """The field that is pointed at, or None for the Start button."""
        return self._pointed_at if self._pointed_at in self._form.fields else None

    @property
    def _models(self) -> Models:
        return Models(self._defaults.models, is_elsewhere=bool(self._choices.machine))

    def _draw(self, width: int) -> list[Line]:
        fields = [self._draw_field(field, width) for field in self._form.fields]
        clash = self._form.clash()
        warning = [*paragraph("bad", clash, width), []] if clash else []
        button: Line = [("", "  [ Start ]")] if self._field else [("accent", "❯ "), ("title", "[ Start ]")]
        is_typed = self._field in TYPED_FIELDS or self._field == ITEMS
        how = f", {self._board.key('submit', 'start')} or {'typing' if is_typed else '←→'} changes it"
        hint = ("faint", f"   ↑↓ choose a field{how if self._field else ' to change'}")
        return [[("dim", one_line(self._prompt))], [], *fields, [], *warning, [*button, hint]]

    def _draw_field(self, field: str, width: int) -> Line:
        choices = self._choices
        shown = Shown(short_path(choices.directory)) if field == "directory" else self._form.shown(field)
        value, remark = shown.value, one_line(shown.remark)
        is_one_model = field == "model" and not choices.models
        room = width - _LABEL_WIDTH - 3
        if len(value) > room and (field == "directory" or is_one_model):
            # The end of a path or of a model's name says the most.
            value = "…" + value[1 - room :]
        if is_one_model and field == self._field:
            remark = "or type several: a,b"
        pointer, style = ("❯ ", "bold") if field == self._field else ("  ", "dim" if shown.is_default else "")
        label = field.title().ljust(_LABEL_WIDTH)
        return [("accent", pointer), ("dim", label), (style, value), ("faint", remark and f"  {remark}")]

    def reworded_hints(self) -> dict[str, str]:
        return {self._board.key("submit", "start"): "change"} if self._field else {}

    def after_input(self) -> None:
        self._on_input()

    def do_up(self) -> None:
        self._step(-1)

    def do_down(self) -> None:
        self._step(1)

    def _step(self, direction: int) -> None:
        stops = (*self._form.fields, None)
        self._pointed_at = stops[(stops.index(self._field) + direction) % len(stops)]

    def do_submit(self) -> None:
        if self._field is None:
            self._start_unless_clashing(attach=False)
        elif self._field == CHANGES:
            self._cycle(CHANGES, 1)
            self._pointed_at = None
        else:
            self._edit(self._field, "")

    def do_start_attached(self) -> None:
        self._start_unless_clashing(attach=True)

    def _start_unless_clashing(self, *, attach: bool) -> None:
        if self._form.clash() is None:
            self.close()
            self._start(attach=attach)

    def do_back(self) -> None:
        # What was typed is kept, as the task's text is. So is confinement, which must not lapse unnoticed.
        kept = {field: getattr(self._choices, field) for field in (*TYPED_FIELDS, ITEMS, "confinement")}
        self._defaults.choices = evolve(self._choices_before, **kept)
        self.close()

    def type(self, key: str) -> None:
        field = self._field
        if field in TYPED_FIELDS and key == "backspace":
            self._edit(field, "")
            self.navigator.top.type(key)
        elif field and len(key) == 1:
            self._edit(field, key)
        elif field and key in ("left", "right") and field not in (*TYPED_FIELDS, ITEMS):
            self._cycle(field, 1 if key == "right" else -1)

    def paste(self, text: str) -> None:
        if self._field == ITEMS:
            self._choices.items, self._pointed_at = self._items_and(text), None
        elif self._field:
            self._edit(self._field, text.strip())

    def _edit(self, field: str, typed: str) -> None:
        """Opens the dialog in which a field is changed, with what has been typed at it already."""
        if field == ITEMS:
            self._pointed_at = None
            keep = partial(setattr, self._choices, ITEMS)
            self.navigator.open(ItemsBox(self.navigator, self._items_and(typed), keep))
        elif field in TYPED_FIELDS:
            self._open_field_box(field, typed)
        elif field != CHANGES:
            self._open_picker(field, typed.strip())

    def _items_and(self, more: str) -> str:
        return "\n".join((*filled_lines(self._choices.items), more))

    def _open_field_box(self, field: str, typed: str) -> None:
        def keep(text: str) -> None:
            self._form.keep_typed(field, text)
            self._pointed_at = None

        text = self._form.typed_text(field)
        separator = ", " if field == "tags" and text and typed.strip(", ") else ""
        hint = TYPED_FIELDS[field]
        self.navigator.open(FieldBox(self.navigator, field.title(), hint, text + separator + typed, keep))

    def _cycle(self, field: str, direction: int) -> None:
        if field == CHANGES:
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
            self._board.requests.spawn(self._defaults.load_offers)
            self._board.part(SetUpQuestion).look_at_repository()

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
            self.navigator.open(ModelsPicker(self.navigator, self._models, take_models, text))
        else:
            self.navigator.open(
                Picker(self.navigator, field.title(), partial(self._picks, field), take, text)
            )

    def _picks(self, field: str, typed: str) -> list[Pick]:
        """Returns the values that a field can take, narrowed by what has been typed."""
        match field:
            case "directory":
                here = self._board.environment.cwd
                recent = (
                    self._choices.directory,
                    here,
                    *self._board.sessions.recent_projects()[:_RECENT_DIRECTORIES],
                )
                return directory_picks(here, recent, typed)
            case "machine":
                return machine_picks(self._defaults.machines, typed)
            case "model":
                return model_picks(self._models, typed, Pick("", "Pi's default"))
            case "thinking":
                picks = [Pick("", "Pi's default"), *(Pick(level, level) for level in THINKING_LEVELS)]
            case _ if field in SWITCHES:
                return [pick for pick in SWITCHES[field] if pick.label.startswith(typed.strip().lower())]
            case "isolation":
                picks = [Pick(name, name, meaning) for name, meaning in ISOLATIONS.items()]
            case "confinement":
                chosen = (Pick(name, name, meaning) for name, meaning in CONFINEMENTS.items())
                picks = [Pick("", "default", "as the settings and git config say"), *chosen]
                # Only the names are searched, as "on" is in the remarks too.
                return [pick for pick in picks if pick.label.startswith(typed.strip().lower())]
            case _:
                agents = (Pick(name, name, about) for name, about in self._defaults.agents.items())
                picks = [Pick("", "none"), *agents]
        return matching(picks, typed)


# The dialog's border and padding take this many columns.
_MARGINS = 4


class ItemsBox(View):
    """Every change goes to `keep` at once, so there is nothing to confirm or to lose."""

    context = "prompt"
    dialog_width = DIALOG_WIDTH
    editor: Editor

    def __init__(self, navigator: Navigator, text: str, keep: Callable[[str], None]) -> None:
        super().__init__(navigator)
        self.editor = Editor("one item on each line", lambda: keep(self.editor.value))
        self.editor.value = text
        hint: Line = [("faint", "Enter on an empty line ends the list.")]
        self.widget = framed("Items", EditorBox(self.editor), LinesWidget(lambda _: [[], hint]))

    def type(self, key: str) -> None:
        self.editor.keypress((min(DIALOG_WIDTH, self.navigator.width) - _MARGINS,), key)

    def do_submit(self) -> None:
        line_so_far = str(self.editor.edit_text)[: self.editor.edit_pos].rpartition("\n")[2]
        if line_so_far.strip():
            self.editor.insert_text("\n")
        else:
            self.close()
