"""Checks what a parent asks of its children, and works out what news of them it has yet to be given.

Each piece of news has a token, and a parent keeps the tokens of what was delivered to it. So news is
derived from the children as they stand, and reaches the parent once, whatever crashed in between.
"""

from collections.abc import Collection, Mapping, Sequence

from attrs import fields, frozen

from ..errors import Code, Refusal
from ..session.parts.notes import Topic
from ..session.parts.usage import Usage
from ..session.record import Session
from ..session.state import State
from ..text import plural
from ..worktree import Worktree
from .chains import awaits_children, is_stuck

MOST_TASKS = 16
DEEPEST = 2
MOST_AT_ONCE = 8
# A parent is given this many characters of each child's text. The rest is in the child's transcript.
_LONGEST_RESULT = 30_000
_ENDINGS = {State.IDLE: "finished", State.COMPLETED: "finished", State.NEEDS_INPUT: "ended with a question"}


@frozen
class Assignment:
    """One child's task and settings. A setting that is None was not given."""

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
class DelegationRequest(Assignment):
    """The arguments of a call to `board_delegate`: one task, several side by side, or a chain of them.

    Its own settings are the defaults for its tasks.
    """

    tasks: tuple[Assignment, ...] = ()
    chain: tuple[Assignment, ...] = ()
    concurrency: int = 3
    background: bool = False
    intercom: bool = False


def assignments(request: DelegationRequest, parent_depth: int) -> list[Assignment]:
    """Returns an assignment for each child, with the defaults filled in. Refuses what is over a limit."""
    forms_given = [form for form in (request.task, request.tasks, request.chain) if form]
    if len(forms_given) != 1:
        raise Refusal("Give exactly one of task, tasks and chain.", Code.INVALID)
    listed = request.tasks or request.chain or (request,)
    if len(listed) > MOST_TASKS:
        raise Refusal(
            f"{len(listed)} tasks are too many. Give at most {MOST_TASKS} in one delegation.", Code.TOO_LARGE
        )
    if not 1 <= request.concurrency <= MOST_AT_ONCE:
        raise Refusal(f"Concurrency must be from 1 to {MOST_AT_ONCE}.", Code.INVALID)

    completed = [_with_defaults(assignment, request) for assignment in listed]
    levels_added = 2 if any(assignment.delegate for assignment in completed) else 1
    if parent_depth + levels_added > DEEPEST:
        raise Refusal(
            f"Delegation goes at most {DEEPEST} deep. Drop `delegate`, or do this task yourself.",
            Code.NOT_ALLOWED,
        )
    return completed


def _with_defaults(assignment: Assignment, defaults: Assignment) -> Assignment:
    values = {}
    for field in fields(Assignment):
        own = getattr(assignment, field.name)
        values[field.name] = getattr(defaults, field.name) if own is None else own
    return Assignment(**values)


@frozen
class News:
    """A text for a parent, with the tokens that the parent keeps once it has been given the text."""

    text: str
    tokens: tuple[str, ...]


def combined(news: Sequence[News]) -> News:
    text = "\n\n".join(piece.text for piece in news)
    return News(text, tuple(token for piece in news for token in piece.tokens))


class Delegation:
    """The children of one delegation. `members` has their ids, even of those that no longer exist."""

    def __init__(self, delegation_id: str, members: Sequence[str], sessions: Mapping[str, Session]) -> None:
        self.id = delegation_id
        self.members = members
        self._sessions = sessions

    @property
    def over(self) -> bool:
        """True once every child has ended, is gone or can't start."""
        return all(map(self._is_over, self.members))

    def news(self, delivered_tokens: Collection[str]) -> list[News]:
        """Returns what the parent is due: questions at once, and results when all children have ended."""
        if questions := self.questions(delivered_tokens):
            return questions
        unreported = self._unreported(delivered_tokens)
        return [self.results(unreported)] if unreported and self.over else []

    def questions(self, delivered_tokens: Collection[str]) -> list[News]:
        """Returns the open questions that children have for their parent, and that it has not seen."""
        questions = []
        for child in self._children():
            dialog = child.open_dialog
            if dialog is None or dialog.kind != "ask" or not child.launch.intercom:
                continue
            token = f"{child.id}:{dialog.id}"
            if token in delivered_tokens:
                continue
            options = f" Options: {', '.join(dialog.options)}." if dialog.options else ""
            text = (
                f"Child {child.id} ({child.name}) asks: {dialog.question}{options}\n"
                f'Answer with board_children (action "reply", id "{child.id}"), then wait for {self.id}.'
            )
            questions.append(News(text, (token,)))
        return questions

    def results(self, only: Sequence[str] | None = None, *, brief: bool = False) -> News:
        """Reports on all the children, or `only` some. A brief report has no results, and so no tokens."""
        child_ids = only or self.members
        total = sum((child.conversation.usage for child in self._children()), Usage())
        standing = "has ended" if self.over else "is under way"
        heading = f"Delegation {self.id} {standing}. In total: {_usage_text(total)}."
        sections = [heading, *(self._describe(child_id, brief) for child_id in child_ids)]
        if brief:
            return News("\n".join(sections), ())
        tokens = tuple(self._result_token(child_id) for child_id in child_ids if self._is_over(child_id))
        return News("\n\n".join(sections), tokens)

    def _children(self) -> list[Session]:
        return [self._sessions[child_id] for child_id in self.members if child_id in self._sessions]

    def _is_over(self, child_id: str) -> bool:
        child = self._sessions.get(child_id)
        if child is None or is_stuck(child, self._sessions):
            return True
        return child.run is None and not awaits_children(child, self._sessions)

    def _result_token(self, child_id: str) -> str:
        child = self._sessions.get(child_id)
        return child.ending_token if child else f"{child_id}:gone"

    def _unreported(self, delivered_tokens: Collection[str]) -> list[str]:
        """Returns the ids of the children whose latest result the parent has not been given."""
        # A result's token is the child's id, a colon and the number of the run.
        split_tokens = (token.partition(":") for token in delivered_tokens)
        ever_reported = {child_id for child_id, _, rest in split_tokens if rest.isdigit()}
        # It is no news that a child is gone if the parent has had a result from it.
        gone_and_reported = {child_id for child_id in ever_reported if child_id not in self._sessions}
        return [
            child_id
            for child_id in self.members
            if self._result_token(child_id) not in delivered_tokens and child_id not in gone_and_reported
        ]

    def _describe(self, child_id: str, brief: bool) -> str:
        """Returns one child's section of a report."""
        child = self._sessions.get(child_id)
        if child is None:
            return (
                f"## {child_id} (task {self.members.index(child_id) + 1}): no result, as it was purged or a "
                "crash kept it from starting. Delegate it again if you need it."
            )
        title = f"## {child.id} ({child.name})"
        if is_stuck(child, self._sessions):
            return f"{title}: not started, as the step before it did not finish cleanly"
        if self._is_over(child_id):
            standing = _ENDINGS.get(child.state, child.state)
            details = [] if brief else _result_lines(child)
        else:
            standing = child.state if child.run else "delegating"
            details = _progress_lines(child)
        return "\n".join([f"{title}: {standing}; {_usage_text(child.conversation.usage)}", *details])


def _progress_lines(child: Session) -> list[str]:
    dialog = child.open_dialog
    question = dialog.question if dialog else None
    return [line for line in (child.family.progress, question) if line]


def _result_lines(child: Session) -> list[str]:
    lines = []
    if child.outcome.error:
        lines.append(f"Error: {child.outcome.error}")
    if tree := child.work.worktree:
        lines.append(_whereabouts(child, tree))
    text = child.conversation.last_text or "(no text)"
    if len(text) > _LONGEST_RESULT:
        text = f"{text[:_LONGEST_RESULT]}\n… cut; see {child.conversation.file}"
    return [*lines, text]


def _whereabouts(child: Session, tree: Worktree) -> str:
    """Says where a child's work is. Counting its changes commits them, which can fail or be still to come."""
    if refusal := child.notes.get(Topic.COMMIT):
        return f"{refusal} The branch {tree.branch} lacks it; it is uncommitted in {tree.path}."
    if child.work.unmeasured or child.work.measuring:
        return f"Its work is in {tree.path}, and may not all be on the branch {tree.branch} yet."
    return f"Its work is on the branch {tree.branch}, in {tree.path}."


def _usage_text(usage: Usage) -> str:
    return f"{plural(usage.turns, 'turn')}, {usage.input} tokens in, {usage.output} out, ${usage.cost:.4f}"
