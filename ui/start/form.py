"""What the Start dialog says about a task: its fields, their values, and why it could not start."""

import re

from attrs import frozen

from ...domain import limits
from ...domain.errors import Code, Refusal
from ...domain.items import ITEM, filled_lines
from ...domain.text import one_line, plural, title_of
from ..kit.dialogs import Pick
from ..machines.picks import machine_picks
from .defaults import Choices, TaskDefaults

ISOLATIONS = {
    "worktree": "its own branch and folder, if it writes",
    "auto": "a worktree only if the checkout is held",
    "in place": "in the checkout, or not at all",
    "read-only": "no tool that writes",
}
CONFINEMENTS = {"on": "it writes only to its own folders", "off": "it can write wherever you can"}
# The values of each of these fields, with what the dialog calls them and what they mean. The first is the
# default.
SWITCHES = {
    "review": (
        Pick("", "default", "as the repository's agent-board.review says"),
        Pick("on", "on", "another agent reviews the work"),
        Pick("off", "off", "no other agent reviews it"),
    ),
    "questions": (
        Pick("", "ask me", "a question waits for you"),
        Pick("assume", "assume", "it decides for itself, and lists what it assumed"),
    ),
    "kind": (
        Pick("", "session", "one agent does it"),
        Pick("plan", "plan", "a planner proposes tasks, for you to approve"),
        Pick("file", "plan file", "what you typed is the path of one"),
    ),
}
# These fields are typed, and each has a hint for that. The other fields are picked from a list.
TYPED_FIELDS = {
    "name": "Leave it empty for a name that is taken from the task.",
    "tags": "Put commas between them. The filter t:TAG finds a tag's sessions.",
    "check": "A shell command that must pass before a run counts as finished.",
    "base": "A branch to start from and to land on, such as origin/release.",
    "branch": "A name for its branch, an existing branch to add to, or a pull request such as #123.",
}
# This field is there while a worktree would leave uncommitted changes behind.
CHANGES = "changes"
# This one is there if the task has {item} in it.
ITEMS = "items"
# And this one if there are other machines.
MACHINE = "machine"
# Each of these is the name of a field of `Choices`.
_SESSION_FIELDS = (
    "model",
    "thinking",
    "isolation",
    "agent",
    "name",
    "tags",
    "check",
    "confinement",
    *SWITCHES,
    "base",
    "branch",
)
_SHELL_JOB_FIELDS = ("name", "tags", "confinement")


@frozen
class Shown:
    """What the dialog shows for one field."""

    value: str
    remark: str = ""
    # The user has not given this value. It is what the task gets for want of one.
    is_default: bool = False


class StartForm:
    def __init__(self, defaults: TaskDefaults, text: str) -> None:
        self._defaults = defaults
        self._text = text
        self.is_shell_job = text.startswith("!")

    @property
    def _choices(self) -> Choices:
        return self._defaults.choices

    @property
    def fields(self) -> tuple[str, ...]:
        items = (ITEMS,) if ITEM in self._text else ()
        place = ("directory", MACHINE) if self._defaults.machines or self._choices.machine else ("directory",)
        if self.is_shell_job:
            return (*place, *_SHELL_JOB_FIELDS, *items)
        has_changes = self._uncommitted or self._choices.bring_changes
        changes = (CHANGES,) if has_changes and self._defaults.may_get_worktree(self._text) else ()
        return (*place, *_SESSION_FIELDS, *changes, *items)

    @property
    def _uncommitted(self) -> int:
        return self._defaults.checkout["uncommitted"] if self._defaults.checkout else 0

    @property
    def _has_items(self) -> bool:
        return self._choices.has_items_for(self._text)

    @property
    def _agent(self) -> str:
        return self._choices.agent_and_prompt(self._text, self._defaults.agents)[0]

    @property
    def _is_confined(self) -> bool:
        """True if the session is known to be confined, by the user's choice or by the settings."""
        if self._choices.confinement:
            return self._choices.confinement == "on"
        checkout = self._defaults.checkout
        return not self.is_shell_job and bool(checkout and checkout.get("sandbox"))

    def shown(self, field: str) -> Shown:
        """Returns what is shown for any field but the directory, which is only a path."""
        choices = self._choices
        match field:
            case "machine":
                return self._machine()
            case "model" if choices.models:
                names = ", ".join(model.rpartition("/")[2] for model in choices.models)
                return Shown(f"{len(choices.models)} attempts: {names}")
            case "model":
                return Shown(self._defaults.model_name)
            case "thinking":
                return Shown(choices.thinking or "Pi's default")
            case "isolation":
                return self._isolation()
            case "agent":
                return Shown(self._agent or "none", self._defaults.agents.get(self._agent, ""))
            case "name":
                return self._name()
            case "tags" if choices.tags:
                return Shown(", ".join(choices.tags))
            case "tags":
                return Shown("a new one for all the items" if self._has_items else "none", is_default=True)
            case "check":
                return self._check()
            case "confinement":
                return self._confinement()
            case "base":
                return (
                    Shown(choices.base)
                    if choices.base
                    else Shown("default", "your branch, or with deliver = pr its upstream", True)
                )
            case "branch":
                return Shown(choices.branch) if choices.branch else Shown("a new one", is_default=True)
            case _ if field in SWITCHES:
                pick = next(each for each in SWITCHES[field] if each.value == getattr(choices, field))
                return Shown(pick.label, pick.remark, is_default=not pick.value)
            case "changes":
                value = "bring along" if choices.bring_changes else "leave behind"
                return Shown(value, f"{plural(self._uncommitted, 'uncommitted file')} in your checkout")
        if items := filled_lines(choices.items):
            return Shown(plural(len(items), "item"), ", ".join(map(one_line, items[:20])))
        return Shown("none", "paste a list, one item on each line")

    def _machine(self) -> Shown:
        name = self._choices.machine
        pick = next((each for each in machine_picks(self._defaults.machines, "") if each.value == name), None)
        return Shown(pick.label, pick.remark) if pick else Shown(name)

    def _isolation(self) -> Shown:
        isolation, checkout = self._choices.isolation, self._defaults.checkout
        if self._choices.kind:
            return Shown("worktree", "one for the plan, and one for each task")
        if (self._choices.base or self._choices.branch) and isolation != "in place":
            return Shown("worktree", "as it is for another branch")
        if isolation != "read-only" and self._choices.models:
            return Shown("worktree", "one for each attempt, from the same commit")
        if isolation != "read-only" and self._has_items:
            return Shown("worktree", "one for each item that writes")
        if isolation == "worktree" and checkout and not checkout["has_commit"]:
            return Shown("in place", "a worktree needs git, with a commit")
        if isolation == "auto" and self._is_confined:
            return Shown("auto", "a worktree if it writes, as it is confined")
        return Shown(isolation, ISOLATIONS.get(isolation, ""))

    def _name(self) -> Shown:
        name = self._choices.name
        if self._has_items:
            with_item = name if ITEM in name else f"{name}: {ITEM}"
            return Shown(with_item) if name else Shown("each its item", is_default=True)
        remark = "and each attempt's model" if self._choices.models and not self.is_shell_job else ""
        if name:
            return Shown(name, remark)
        return Shown(title_of(self._choices.task("", self._text, self._defaults.agents).prompt), remark, True)

    def _check(self) -> Shown:
        checkout = self._defaults.checkout
        may_write_in_worktree = self._defaults.may_get_worktree(self._text)
        saved = checkout.get("check") if checkout and may_write_in_worktree else None
        if self._choices.check:
            return Shown(self._choices.check, "a landing runs the repository's too" if saved else "")
        return Shown(saved or "none", "from git config, for a writer" if saved else "", True)

    def _confinement(self) -> Shown:
        if chosen := self._choices.confinement:
            return Shown(chosen, CONFINEMENTS[chosen])
        if self.is_shell_job:
            return Shown("off", "the settings confine no command", is_default=True)
        if self._defaults.checkout is None:
            return Shown("as the settings say", is_default=True)
        return Shown("on" if self._is_confined else "off", "as the settings and git config say", True)

    def typed_text(self, field: str) -> str:
        """Returns the value of one of the `TYPED_FIELDS` as it is edited."""
        return ", ".join(self._choices.tags) if field == "tags" else str(getattr(self._choices, field))

    def keep_typed(self, field: str, text: str) -> None:
        """Sets one of the `TYPED_FIELDS`, or refuses a text that no task could start with."""
        text = text.strip()
        if field == "name":
            self._choices.name = text and limits.checked_name(text)
        elif field == "tags":
            typed = filter(None, map(str.strip, re.split(r"[,\n]", text)))
            self._choices.tags = tuple(dict.fromkeys(limits.checked_name(tag, "tag") for tag in typed))
        elif field in ("base", "branch"):
            setattr(self._choices, field, one_line(text, 250))
        elif "\0" in text or len(text) > limits.CHECK_CHARACTERS:
            raise Refusal(
                f"A check is at most {limits.CHECK_CHARACTERS:,} characters of plain text. "
                "Put it in a script, and name the script.",
                Code.INVALID,
            )
        else:
            self._choices.check = text

    def clash(self) -> str | None:
        """Returns why the fields can't all be had, where that is certain without asking the supervisor."""
        choices, checkout = self._choices, self._defaults.checkout
        if self._has_items and choices.models:
            return "Items don't go with several models. Choose one model."
        if choices.kind and (self._has_items or choices.models) and not self.is_shell_job:
            return "A plan takes one goal and one model. Choose one, or make it a session."
        # Only the supervisor knows whether an agent writes.
        surely_writes = not (self.is_shell_job or self._agent or choices.isolation == "read-only")
        if not (surely_writes and self._is_confined):
            return None
        need = "A confined session that writes needs a worktree"
        if checkout and not checkout["has_commit"]:
            return f"{need}, and so a git commit. Choose read-only, or turn confinement off."
        if choices.isolation == "in place" and not (choices.models or self._has_items):
            return f"{need}. Choose another isolation, or turn confinement off."
        return None


# What to do in the dialog about each option for which a task can be refused.
_REMEDIES = {
    "cwd": "Choose another Directory.",
    "worktree": "Choose another Isolation.",
    "read_only": "Commit first, or choose read-only as the Isolation.",
    "base": "Choose another Base.",
    "sandbox": "To go on without it, turn Confinement off.",
}


def for_the_dialog(refusal: Refusal) -> str:
    """Words the refusal of a task with the dialog's fields, where a verb has flags."""
    remedy = _REMEDIES.get(refusal.details.get("option", ""))
    return f"{refusal.details['cause']} {remedy}" if remedy else str(refusal)
