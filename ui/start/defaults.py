"""What a new task starts with, and what there is to choose from."""

import os
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

from attrs import asdict, define, evolve, fields_dict

from ...domain.errors import Refusal
from ...domain.items import ITEM
from ...domain.scheduling.agents import split_mention
from ...domain.task import Launch, Task
from ...protocol.machines import MachineJson
from ...protocol.starting import CheckoutJson, DescribeCheckout, ListAgents, ListModels, ModelsJson
from ..context.attached_images import attached
from ..context.board import Board

DEFAULT_ISOLATION = "worktree"
# These choices are for one task only. The others are remembered.
_FOR_ONE_TASK = (
    "bring_changes",
    "models",
    "items",
    "name",
    "tags",
    "check",
    "confinement",
    "review",
    "questions",
    "kind",
    "base",
    "branch",
)


@define
class Choices:
    """The fields of the Start dialog. An empty one leaves the choice to Pi or to the settings."""

    directory: str
    # This is empty for the machine that the board is on.
    machine: str = ""
    model: str = ""
    thinking: str = ""
    isolation: str = DEFAULT_ISOLATION
    agent: str = ""
    # A worktree starts with the checkout's uncommitted changes.
    bring_changes: bool = False
    # The task goes to each of these instead of `model`.
    models: tuple[str, ...] = ()
    # The next task with {item} in it is started once for each line of this text.
    items: str = ""
    name: str = ""
    tags: tuple[str, ...] = ()
    check: str = ""
    # This is "on", "off" or empty.
    confinement: str = ""
    # So is this.
    review: str = ""
    # This is "assume" or empty.
    questions: str = ""
    # This is "plan", "file" for a plan file, or empty for a session.
    kind: str = ""
    base: str = ""
    # A branch's name, or # and the number of a pull request.
    branch: str = ""

    def take_for(self, text: str) -> "Choices":
        """Returns a copy for a task that is starting, and clears here what was chosen for it alone."""
        taken, cleared = evolve(self), Choices(self.directory)
        if not self.has_items_for(text):
            taken.items, cleared.items = "", self.items
        for field in _FOR_ONE_TASK:
            setattr(self, field, getattr(cleared, field))
        return taken

    def give_back(self, taken: "Choices") -> None:
        """Undoes `take_for` after a refusal, except where something else has been chosen since."""
        for field in _FOR_ONE_TASK:
            setattr(self, field, getattr(self, field) or getattr(taken, field))

    def has_items_for(self, text: str) -> bool:
        return ITEM in text and bool(self.items.strip())

    def agent_and_prompt(self, text: str, agents: Container[str]) -> tuple[str, str]:
        """Returns the agent that a text would go to, or "" for none, and the text without its @agent.

        A leading word such as @Makefile stays in the prompt if it names a file and none of `agents`.
        """
        mentioned, prompt = split_mention(text)
        if mentioned and (mentioned in agents or not os.path.lexists(f"{self.directory}/{mentioned}")):
            return mentioned, prompt
        return self.agent, text

    def attached_to(self, text: str) -> list[str]:
        """Returns the image files that would go with a typed text."""
        return [] if text.startswith("!") or self.kind == "file" else attached(text, [self.directory])

    def task(self, session_id: str, text: str, agents: Container[str], *, hosted: bool = False) -> Task:
        """Returns the task for a typed text, which may start with @agent, or with ! for a shell job."""
        sandbox = self.confinement == "on" if self.confinement else None
        task = Task(session_id, text, self.directory, self.name or None, self.tags, sandbox=sandbox)
        task = replace(task, machine=self.machine or None)
        if text.startswith("!"):
            command = text[1:].strip()
            return replace(task, prompt=command, launch=Launch(shell=command))
        number = re.fullmatch(r"#([0-9]{1,9})", self.branch)
        branch, pr = (None, int(number[1])) if number else (self.branch or None, None)
        agent, prompt = self.agent_and_prompt(text, agents)
        launch = Launch(
            self.model or None,
            self.thinking or None,
            read_only=self.isolation == "read-only",
            check=self.check or None,
            agent=agent or None,
            review=self.review == "on" if self.review else None,
            assume=self.questions == "assume",
        )
        return replace(
            task,
            prompt=prompt,
            launch=launch,
            worktree=False if self.isolation == "in place" else None,
            prefer_worktree=self.isolation == "worktree",
            bring_changes=self.bring_changes,
            hosted=hosted,
            base=self.base or None,
            branch=branch,
            pr=pr,
        )


class TaskDefaults:
    """The current choices, with the models and agents that are on offer in the chosen directory."""

    def __init__(self, board: Board) -> None:
        self._board = board
        # This is the directory that the board was opened in.
        self.choices = Choices(board.environment.cwd)
        self.models: ModelsJson = {"default": None, "scoped": [], "models": []}
        # This maps each agent's name to its description.
        self.agents: dict[str, str] = {}
        # If nothing can be started, as when Pi has no model, this says why.
        self.problem: str | None = None
        # This has what git last said about each directory that has been chosen.
        self._checkouts: dict[str, CheckoutJson] = {}
        self._asking_about: set[str] = set()

    @property
    def checkout(self) -> CheckoutJson | None:
        """What is known of the chosen directory. It is None until git has answered."""
        return self._checkouts.get(self.choices.directory)

    def may_get_worktree(self, text: str) -> bool:
        """True unless it is known that a task with this text would work in place."""
        can_have_one = self.checkout is None or self.checkout["has_commit"]
        is_one_of_several = bool(self.choices.models) or self.choices.has_items_for(text)
        wants_one = self.choices.isolation in ("worktree", "auto") or is_one_of_several
        return can_have_one and wants_one and not text.startswith("!")

    @property
    def model_name(self) -> str:
        if self.choices.machine:
            return self.choices.model or "Pi's default there"
        return self.choices.model or self.models["default"] or "Pi's default"

    @property
    def machines(self) -> list[MachineJson]:
        return self._board.machines.all

    @property
    def _directory_key(self) -> str:
        # A board that is opened in another project should start its tasks there.
        return f"directory {self._board.environment.cwd}"

    def recall(self) -> None:
        """Goes back to the choices with which the last task was started."""
        remembered = self._board.memory.get("choices") or {}
        fields = {name: value for name, value in remembered.items() if name in fields_dict(Choices)}
        fields["directory"] = self._board.memory.get(self._directory_key) or self._board.environment.cwd
        # The store may answer only once the Start dialog is open, and what has been chosen there stands.
        untouched = Choices(self._board.environment.cwd)
        for name, value in fields.items():
            if getattr(self.choices, name) == getattr(untouched, name):
                setattr(self.choices, name, value)

    def remember(self) -> None:
        lasting = asdict(self.choices, filter=lambda field, _: field.name not in _FOR_ONE_TASK)
        self._board.memory.remember("choices", lasting)
        self._board.memory.remember(self._directory_key, self.choices.directory)

    async def load_offers(self) -> None:
        """Asks which agents and models the chosen directory has."""
        try:
            self.agents = await self._board.requests.ask(ListAgents(self.choices.directory))
            self.models = await self._board.requests.ask(ListModels(self.choices.directory))
            self.problem = None
        except Refusal as refusal:
            self.problem = str(refusal)

    async def load_checkout(self) -> None:
        """Asks what git and the settings say about the chosen directory."""
        directory = self.choices.directory
        if directory in self._asking_about:
            # Where git is slow, further questions would only pile up.
            return
        self._asking_about.add(directory)
        # Whatever is wrong with it will be said when a task is started there.
        with suppress(Refusal):
            self._checkouts[directory] = await self._board.requests.ask(DescribeCheckout(directory))
        self._asking_about.remove(directory)
