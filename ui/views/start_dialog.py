"""The Start dialog, and the choices that it remembers."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from attrs import asdict, define, evolve, fields_dict

from ...domain.errors import Refusal
from ...domain.scheduling.agents import split_mention
from ...domain.scheduling.tasks import THINKING_LEVELS, Task
from ...domain.session.parts.launch import Launch
from ...domain.text import one_line
from ...protocol.messages import ListAgents, ListModels
from ...protocol.results import ModelsJson
from ..shell import Shell, View
from ..widgets.dialogs import WIDTH, Pick, Picker, framed, matching
from ..widgets.lines import Line, Lines, short_path

_ISOLATION = {
    "auto": "a worktree if the checkout is held",
    "worktree": "always a worktree of its own",
    "in place": "in the checkout, or not at all",
    "read-only": "no tool that writes",
}
_FIELDS = ("directory", "model", "thinking", "isolation", "agent")
_CYCLES = {"thinking": ("", *THINKING_LEVELS), "isolation": tuple(_ISOLATION)}


@define
class Choices:
    """Empty leaves it to Pi."""

    directory: str
    model: str = ""
    thinking: str = ""
    isolation: str = "auto"
    agent: str = ""

    def task(self, session_id: str, prompt: str, *, hosted: bool = False) -> Task:
        if prompt.startswith("!"):
            command = prompt[1:].strip()
            return Task(session_id, command, self.directory, launch=Launch(shell=command))
        mentioned, prompt = split_mention(prompt)
        agent, read_only = mentioned or self.agent or None, self.isolation == "read-only"
        launch = Launch(self.model or None, self.thinking or None, read_only=read_only, agent=agent)
        worktree = {"worktree": True, "in place": False}.get(self.isolation)
        return Task(session_id, prompt, self.directory, launch=launch, worktree=worktree, hosted=hosted)


class Defaults:
    """What a task starts with, and what there is to choose from."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._here = shell.setup.environment.cwd
        self.choices = Choices(self._here)
        self.catalogue: ModelsJson = {"default": None, "scoped": [], "models": []}
        self.agents: dict[str, str] = {}
        # Why nothing can be started, such as a Pi with no model.
        self.problem: str | None = None

    def recall(self) -> None:
        memory = self._shell.memory
        kept = {key: value for key, value in memory.get("choices", {}).items() if key in fields_dict(Choices)}
        # A board opened in another project should start tasks there.
        self.choices = Choices(**kept | {"directory": memory.get(f"directory {self._here}", self._here)})

    def keep(self) -> None:
        self._shell.remember("choices", asdict(self.choices))
        self._shell.remember(f"directory {self._here}", self.choices.directory)

    async def load(self) -> None:
        try:
            self.agents = await self._shell.ask(ListAgents(self.choices.directory))
            self.catalogue, self.problem = await self._shell.ask(ListModels(self.choices.directory)), None
        except Refusal as refusal:
            self.problem = str(refusal)

    @property
    def model(self) -> str:
        return self.choices.model or self.catalogue["default"] or "Pi's default"


class StartDialog(View):
    context = "start"

    def __init__(
        self,
        shell: Shell,
        defaults: Defaults,
        prompt: str,
        start: Callable[[bool], None],
        changed: Callable[[], None],
    ) -> None:
        super().__init__(shell)
        self._defaults, self._choices, self._prompt, self._start = defaults, defaults.choices, prompt, start
        self._changed = changed
        self._before = evolve(defaults.choices)
        self._fields = _FIELDS[:1] if prompt.startswith("!") else _FIELDS
        # Past the fields is Start itself.
        self._index = len(self._fields)
        self.widget = framed(
            "Run a command" if prompt.startswith("!") else "Start a session", Lines(self._draw)
        )
        shell.open(self, dialog_width=WIDTH)

    @property
    def _field(self) -> str | None:
        return self._fields[self._index] if self._index < len(self._fields) else None

    def _draw(self, width: int) -> list[Line]:
        choices = self._choices
        agent = split_mention(self._prompt)[0] or choices.agent
        values = {
            "directory": (short_path(choices.directory), ""),
            "model": (self._defaults.model, ""),
            "thinking": (choices.thinking or "Pi's default", ""),
            "isolation": (choices.isolation, _ISOLATION.get(choices.isolation, "")),
            "agent": (agent or "none", one_line(self._defaults.agents.get(agent, ""))),
        }
        lines: list[Line] = [[("dim", one_line(self._prompt))], []]
        for field in self._fields:
            chosen, (value, remark) = field == self._field, values[field]
            value = value if len(value) <= width - 14 else "…" + value[15 - width :]
            lines.append(
                [
                    ("accent", "❯ " if chosen else "  "),
                    ("dim", f"{field.title():11}"),
                    ("bold" if chosen else "", value),
                    ("faint", f"  {remark}" if remark else ""),
                ]
            )
        button: Line = (
            [("accent", "❯ "), ("title", "[ Start ]")] if self._field is None else [("", "  [ Start ]")]
        )
        return [*lines, [], [*button, ("faint", "   ↑↓ choose a field, enter or ←→ changes it")]]

    def typed(self) -> None:
        self._changed()

    def do_up(self) -> None:
        self._index = (self._index - 1) % (len(self._fields) + 1)

    def do_down(self) -> None:
        self._index = (self._index + 1) % (len(self._fields) + 1)

    def do_submit(self) -> None:
        if self._field:
            self._pick(self._field, "")
        else:
            self.shell.close(self)
            self._start(False)

    def do_start_attached(self) -> None:
        self.shell.close(self)
        self._start(True)

    def do_back(self) -> None:
        self._defaults.choices = self._before
        super().do_back()

    def type(self, key: str, width: int) -> None:
        field = self._field
        if field and key in ("left", "right"):
            values = _CYCLES.get(field) or [pick.value for pick in self._picks(field, "")]
            current = getattr(self._choices, field)
            index = values.index(current) if current in values else 0
            setattr(self._choices, field, values[(index + (1 if key == "right" else -1)) % len(values)])
        elif len(key) == 1:
            self.paste(key)

    def paste(self, text: str) -> None:
        if self._field:
            self._pick(self._field, text.strip())

    def _pick(self, field: str, text: str) -> None:
        def take(value: str) -> None:
            setattr(self._choices, field, value)
            self._index = len(self._fields)
            if field == "directory":
                self.shell.spawn(self._defaults.load)

        Picker(self.shell, field.title(), lambda typed: self._picks(field, typed), take, text)

    def _picks(self, field: str, typed: str) -> list[Pick]:
        if field == "directory":
            return self._directories(typed)
        if field == "agent":
            agents = self._defaults.agents.items()
            return matching([Pick("", "none"), *(Pick(name, name, about) for name, about in agents)], typed)
        if field == "model":
            scoped, models = self._defaults.catalogue["scoped"], self._defaults.catalogue["models"]
            picks = [
                Pick(each, each, "scoped" if each in scoped else "")
                for each in dict.fromkeys((*scoped, *models))
            ]
            # Pi takes patterns too, and a project can add models of its own.
            return matching([*picks, Pick("", "Pi's default")], typed) or [
                Pick(typed.strip(), typed, "as typed")
            ]
        return matching(
            [Pick(each, each or "Pi's default", _ISOLATION.get(each, "")) for each in _CYCLES[field]], typed
        )

    def _directories(self, typed: str) -> list[Pick]:
        here = self.shell.setup.environment.cwd
        recent = dict.fromkeys((self._choices.directory, here, *self.board.projects()[:30]))
        picks = (
            []
            if typed.startswith(("/", "~", "."))
            else matching([Pick(p, short_path(p), "recent") for p in recent], typed)
        )
        with suppress(OSError, ValueError, RuntimeError):
            parent, slash, start = typed.rpartition("/") if typed != "~" else ("~", "/", "")
            folder = Path(here, Path(parent + slash).expanduser())
            if typed and (exact := (folder / start).resolve()).is_dir():
                picks.insert(0, Pick(str(exact), f"{short_path(str(exact)).rstrip('/')}/"))
            for child in sorted(folder.iterdir()) if typed else ():
                wanted = (
                    child.name.startswith(start) and child.name != start and (start or child.name[0] != ".")
                )
                if wanted and child.is_dir():
                    picks.append(Pick(str(child.resolve()), f"{parent}{slash}{child.name}/"))
        return picks
