"""Children: what a parent may ask for, and what it has yet to be told.

Each piece of news has a token. A parent keeps the tokens that it has been told, so news is derived
from the children's rows as they stand, and reaches it once whatever crashed in between.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence

from attrs import fields, frozen

from ..errors import Code, Refusal
from ..session.parts.usage import Usage
from ..session.record import Session
from ..session.state import State
from ..text import plural
from .chains import awaits_children, is_stuck

MOST_TASKS = 16
DEEPEST = 2
MOST_AT_ONCE = 8
# Of each child's text in its parent's context. The rest is in its transcript.
_LONGEST_RESULT = 30_000
_ENDINGS = {State.IDLE: "finished", State.COMPLETED: "finished", State.NEEDS_INPUT: "ended with a question"}


@frozen
class Assignment:
    task: str = ""
    agent: str | None = None
    cwd: str | None = None
    model: str | None = None
    thinking: str | None = None
    tools: tuple[str, ...] | None = None
    timeout: float | None = None
    stall: float | None = None
    delegate: bool | None = None


@frozen
class Order(Assignment):
    """Its own settings are the defaults for its tasks."""

    tasks: tuple[Assignment, ...] = ()
    chain: tuple[Assignment, ...] = ()
    concurrency: int = 3
    background: bool = False
    intercom: bool = False


def assignments(order: Order, parent_depth: int) -> list[Assignment]:
    if sum(map(bool, (order.task, order.tasks, order.chain))) != 1:
        raise Refusal("Give exactly one of task, tasks and chain.", Code.INVALID)
    listed = order.tasks or order.chain or (order,)
    if len(listed) > MOST_TASKS:
        raise Refusal(
            f"{len(listed)} tasks are too many. Give at most {MOST_TASKS} in one delegation.", Code.TOO_LARGE
        )
    if not 1 <= order.concurrency <= MOST_AT_ONCE:
        raise Refusal(f"Concurrency must be from 1 to {MOST_AT_ONCE}.", Code.INVALID)
    names = [field.name for field in fields(Assignment)]
    merged = [
        Assignment(*(getattr(order if getattr(each, name) is None else each, name) for name in names))
        for each in listed
    ]
    if parent_depth + 1 + any(each.delegate for each in merged) > DEEPEST:
        raise Refusal(
            f"Delegation goes at most {DEEPEST} deep. Drop `delegate`, or do this task yourself.",
            Code.NOT_ALLOWED,
        )
    return merged


def derived_id(*parts: object) -> str:
    """The same for the same parts, so that doing a thing twice does it once."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


@frozen
class News:
    text: str
    tokens: tuple[str, ...]


class Batch:
    """The children of one delegation."""

    def __init__(self, batch_id: str, members: Sequence[str], sessions: Mapping[str, Session]) -> None:
        self.id = batch_id
        self.members = members
        self._sessions = sessions

    def _is_over(self, child_id: str) -> bool:
        child = self._sessions.get(child_id)
        if child is None or is_stuck(child, self._sessions):
            return True
        return child.run is None and not awaits_children(child, self._sessions)

    @property
    def over(self) -> bool:
        return all(map(self._is_over, self.members))

    def _token(self, child_id: str) -> str:
        child = self._sessions.get(child_id)
        return child.ending_token if child else f"{child_id}:gone"

    def questions(self, told: Collection[str]) -> list[News]:
        found = []
        for child in filter(None, map(self._sessions.get, self.members)):
            dialog = child.open_dialog
            if (
                dialog
                and dialog.kind == "ask"
                and child.launch.intercom
                and f"{child.id}:{dialog.id}" not in told
            ):
                options = f" Options: {', '.join(dialog.options)}." if dialog.options else ""
                text = (
                    f"Child {child.id} ({child.name}) asks: {dialog.question}{options}\n"
                    f'Answer with board_children (action "reply", id "{child.id}"), then wait for {self.id}.'
                )
                found.append(News(text, (f"{child.id}:{dialog.id}",)))
        return found

    def news(self, told: Collection[str]) -> list[News]:
        """Questions at once, and results when all have ended."""
        ever_told = {token.partition(":")[0] for token in told if token.partition(":")[2].isdigit()}
        untold = [
            each
            for each in self.members
            if self._token(each) not in told and (each in self._sessions or each not in ever_told)
        ]
        return self.questions(told) or ([self.results(untold)] if untold and self.over else [])

    def results(self, only: Sequence[str] | None = None, *, brief: bool = False) -> News:
        chosen = only or self.members
        total = sum(
            (child.conversation.usage for child in filter(None, map(self._sessions.get, self.members))),
            Usage(),
        )
        head = (
            f"Delegation {self.id} {'has ended' if self.over else 'is under way'}. In total: {_usage(total)}."
        )
        parts = [head, *(self._describe(each, brief) for each in chosen)]
        tokens = () if brief else tuple(self._token(each) for each in chosen if self._is_over(each))
        return News(("\n" if brief else "\n\n").join(parts), tokens)

    def _describe(self, child_id: str, brief: bool) -> str:
        child = self._sessions.get(child_id)
        if child is None:
            return (
                f"## {child_id} (task {self.members.index(child_id) + 1}): no result, as it was purged or a "
                "crash kept it from starting. Delegate it again if you need it."
            )
        if is_stuck(child, self._sessions):
            return f"## {child.id} ({child.name}): not started, as the step before it did not finish cleanly"
        over = self._is_over(child_id)
        how = _ENDINGS.get(child.state, child.state) if over else child.state if child.run else "delegating"
        lines = [f"## {child.id} ({child.name}): {how}; {_usage(child.conversation.usage)}"]
        if not over:
            lines += filter(
                None, (child.family.progress, child.open_dialog.question if child.open_dialog else None)
            )
        elif not brief:
            lines += [f"Error: {child.outcome.error}"] if child.outcome.error else []
            if tree := child.work.worktree:
                lines.append(f"Its work is on the branch {tree.branch}, in {tree.path}.")
            text = child.conversation.last_text or "(no text)"
            lines.append(
                text
                if len(text) <= _LONGEST_RESULT
                else f"{text[:_LONGEST_RESULT]}\n… cut; see {child.conversation.file}"
            )
        return "\n".join(lines)


def combined(news: Sequence[News]) -> News:
    return News(
        "\n\n".join(each.text for each in news), tuple(token for each in news for token in each.tokens)
    )


def _usage(usage: Usage) -> str:
    return f"{plural(usage.turns, 'turn')}, {usage.input} tokens in, {usage.output} out, ${usage.cost:.4f}"
