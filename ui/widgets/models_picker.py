"""The Start dialog's picker of models, in which a comma adds one and goes on to the next."""

from collections.abc import Callable

from attrs import evolve

from ...domain.limits import ATTEMPTS
from ...protocol.starting import ModelsJson
from ..navigation import Navigator
from .dialogs import Pick, Picker, framed
from .editor import EditorBox
from .lines import Line, LinesWidget, wrap
from .model_picks import model_picks


class ModelsPicker(Picker):
    def __init__(
        self, navigator: Navigator, models: ModelsJson, take: Callable[[list[str]], object], text: str = ""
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
        default = self._models["default"] if pointed == "" and not self._added else None
        if model := pointed or default:
            self._added.append(model)
            self.editor.value = ""
            self.search()
