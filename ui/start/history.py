"""The task that is being typed, and the earlier ones that the arrow keys bring back."""

from ..context.memory import Memory

# When the history is full, its oldest task goes.
_TASKS_KEPT = 100
# A longer task is left out once it has started, since its session has the text.
_LONGEST_KEPT = 20_000


class TaskHistory:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        # The user has gone this many tasks back.
        self._steps_back = 0
        # This has the text that they left at each step, which at 0 is their draft.
        self._left_behind: dict[int, str] = {}

    @property
    def _tasks(self) -> list[str]:
        return self._memory.get("history") or []

    @property
    def draft(self) -> str:
        return self._memory.get("draft") or ""

    def keep_draft(self, text: str) -> None:
        """Remembers the text of the input, unless it is an earlier task that is only being looked at."""
        tasks = self._tasks
        only_looking = 0 < self._steps_back <= len(tasks) and text == tasks[-self._steps_back]
        draft = self._left_behind.get(0) if only_looking else text
        self._memory.remember("draft", draft or None)

    def add(self, task: str) -> None:
        """Notes a task that has started."""
        if len(task) <= _LONGEST_KEPT:
            self._keep(task)

    def _keep(self, text: str) -> None:
        others = [each for each in self._tasks if each != text]
        self._memory.remember("history", [*others, text][-_TASKS_KEPT:])

    def step(self, direction: int, current_text: str) -> str | None:
        """Returns the earlier (-1) or later (1) text, or None if there is none."""
        steps_back = self._steps_back - direction
        if not 0 <= steps_back <= len(self._tasks):
            return None
        self._left_behind[self._steps_back] = current_text
        self._steps_back = steps_back
        return self._left_behind.get(steps_back) or (self._tasks[-steps_back] if steps_back else "")

    def stop_browsing(self) -> None:
        """Is called as the shown text is started.

        What was typed at other steps joins the history, however long it is, because it exists nowhere else.
        """
        self._left_behind.pop(self._steps_back, None)
        for _, text in sorted(self._left_behind.items(), reverse=True):
            if text.strip() and text not in self._tasks:
                self._keep(text)
        self._steps_back, self._left_behind = 0, {}
