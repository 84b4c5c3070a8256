"""The models that a picker offers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from ...domain.limits import ATTEMPTS
from ...protocol.starting import ModelsJson
from ..kit.dialogs import Pick, Picker, framed, matching
from ..kit.editor import EditorBox
from ..kit.lines import Line, LinesWidget, short_path, wrap
from ..kit.navigation import Navigator


@frozen
class Models:
    """This machine's models. For a session that runs elsewhere, they are only suggestions."""

    listed: ModelsJson
    is_elsewhere: bool


def model_picks(models: Models, typed: str, *further: Pick) -> list[Pick]:
    """Returns the matching models of Pi's `enabledModels`. Others are offered only if none of those match."""
    enabled = [Pick(name, name) for name in models.listed["scoped"] or models.listed["models"]]
    others = [Pick(name, name, "not enabled") for name in models.listed["models"]]
    # Pi takes patterns too, and a project can add models of its own, so any text may be a model.
    as_typed = [Pick(typed.strip(), typed, "as typed")]
    found = matching([*enabled, *further], typed) or matching(others, typed)
    if models.is_elsewhere and typed.strip() and all(pick.value != typed.strip() for pick in found):
        return as_typed + found
    return found or as_typed


class ModelsPicker(Picker):
    def __init__(
        self, navigator: Navigator, models: Models, take: Callable[[list[str]], object], text: str = ""
    ) -> None:
        """`take` is given the chosen models. One alone may be empty, which stands for Pi's default."""
        self._models = models
        self._added: list[str] = []
        self._take_all = take
        super().__init__(navigator, "Model", self._picks_of, self._take_last)
        self.widget = framed(
            "Model", EditorBox(self.editor), LinesWidget(self._draw), LinesWidget(self._draw_added)
        )
        self.paste(text)

    def _picks_of(self, typed: str) -> list[Pick]:
        if not self._added:
            return model_picks(self._models, typed, Pick("", "Pi's default"))
        no_more = [] if typed else [Pick("", "No more")]
        if len(self._added) == ATTEMPTS:
            return no_more
        picks = model_picks(self._models, typed)
        return no_more + [
            evolve(each, remark="✓ added") if each.value in self._added else each for each in picks
        ]

    def _take_last(self, model: str) -> None:
        self._take_all([*self._added, model] if model or not self._added else self._added)

    def _draw_added(self, width: int) -> list[Line]:
        if not self._added:
            return [[("bold", ","), ("dim", " adds this model and lets you choose another, to compare them")]]
        names = ", ".join(model.rpartition("/")[2] for model in self._added)
        further = f"  {ATTEMPTS} is the most" if len(self._added) == ATTEMPTS else " and…"
        return wrap([("dim", "An attempt each: "), ("accent", names), ("dim", further)], width)

    def type(self, key: str) -> None:
        if key == ",":
            self._add_pointed()
        elif key == "backspace" and self.editor.is_empty and self._added:
            self._added.pop()
            self.search()
        else:
            super().type(key)

    def paste(self, text: str) -> None:
        *finished, last = text.split(",")
        for name in finished:
            super().paste(name.strip())
            self._add_pointed()
        super().paste(last.strip())

    def _add_pointed(self) -> None:
        pointed = self._picks[self._index].value if self._picks else None
        wants_default = pointed == "" and not (self._added or self._models.is_elsewhere)
        default = self._models.listed["default"] if wants_default else None
        if model := pointed or default:
            self._added.append(model)
            self.editor.value = ""
            self.search()


def directory_picks(here: str, recent: Sequence[str], typed: str) -> list[Pick]:
    """Returns the folder that the text names, the recent ones that match it, and its completions.

    A relative path starts from `here`.
    """
    picks = []
    if not typed.startswith(("/", "~", ".")):
        picks = matching([Pick(path, short_path(path), "recent") for path in dict.fromkeys(recent)], typed)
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
