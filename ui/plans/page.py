"""The page on which a plan is read in full, edited in the user's editor, and approved."""

from functools import partial

import urwid

from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...domain.text import dollars, plural
from ...protocol.plans import ApprovePlan, EditPlan, PlanReportJson, ReadPlanFile, ShowPlan
from ...protocol.transport.async_client import Update
from ..attach.attaching import attach
from ..context.board import Board
from ..context.commands import named
from ..context.outside_editor import edited
from ..kit.dialogs import Pick, Picker, matching
from ..kit.lines import Line, LinesWidget, clipped, indented, joined, paragraph, rule
from ..kit.navigation import View
from ..kit.pager import Pager
from ..kit.theme import status_style
from ..review.actions import open_review
from ..rows import details
from ..rows.plan_report import report_lines
from .skipping import offer_to_skip


class PlanPage(View):
    def __init__(self, board: Board, row: Row) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._row = row
        # This is None until the supervisor has answered.
        self._report: PlanReportJson | None = None
        self._laid_out: tuple[object, list[Line]] = (None, [])
        self._pager = Pager(self._draw)
        self.widget = urwid.Frame(self._pager, header=LinesWidget(self._heading))
        self._reload = board.requests.refresher(self._load)
        board.requests.spawn(self._load)
        board.mark_read(row)

    @property
    def context(self) -> str:  # type: ignore[override]
        return "plan" if self._row.is_started_plan else "draft"

    async def _load(self) -> None:
        before, self._report = self._report, await self._board.requests.ask(ShowPlan(self._row.id))
        if before and before["status"] == "draft" and before["revision"] != self._report["revision"]:
            self._pager.top = 0

    def after_update(self, update: Update) -> None:
        before, self._row = self._row, self._board.sessions.rows.get(self._row.id, self._row)
        if before.plan != self._row.plan:
            self._reload()

    def _heading(self, width: int) -> list[Line]:
        row, plan = self._row, self._row.plan
        assert plan
        totals = [
            ("dim", plural(len(plan.tasks), "task")),
            ("dim", dollars(plan.cost)),
            (status_style(row), plan.status),
        ]
        return [
            rule([("title", "Plan"), ("faint", " · "), ("bold", row.name)], width, "accent", joined(totals))
        ]

    def _draw(self, width: int) -> list[Line]:
        row = self._row
        if self._laid_out[0] != (content := (row, self._report, width)):
            planners_words = (
                paragraph("", clipped(row.last_text), width - 2)
                if row.last_text and not row.is_started_plan
                else []
            )
            sections = [
                details.standing(row, "", width - 2) if row.is_started_plan or row.mid_run else [],
                planners_words,
                details.graph(row, width - 2),
                report_lines(self._report, width - 2) if self._report else [[("dim", "Reading the plan…")]],
            ]
            lines = [line for section in sections if section for line in (*section, [])]
            self._laid_out = content, indented(lines, ("", " "))
        return self._laid_out[1]

    def act(self, action: str) -> bool:
        return self._pager.move(action) or super().act(action)

    def do_approve(self) -> None:
        report, row = self._report, self._row

        async def approve() -> None:
            await self._board.requests.ask(ApprovePlan(row.id, report["revision"] if report else -1))
            self.close()
            self._board.status.say(f"Started {named([row])}. Your branch moves only when you merge it.")

        if self._board.memory.get(self._unsaved_key):
            key = self._board.key("editor", self.context)
            self._board.status.warn(
                f"Your last edit was refused, and is not in this plan. {key} opens it again."
            )
        else:
            self._board.requests.spawn(approve)

    @property
    def _unsaved_key(self) -> str:
        return f"plan edit {self._row.id}"

    def do_editor(self) -> None:
        self._board.requests.spawn(self._edit)

    async def _edit(self) -> None:
        """Keeps an edit until the supervisor has taken it, so that a mistake in it loses nothing."""
        board, plan_id = self._board, self._row.id
        stored = await board.requests.ask(ReadPlanFile(plan_id))
        text = board.memory.get(self._unsaved_key) or stored
        text = await edited(text, "plan.toml", board.terminal, board.environment.variables)
        is_changed = bool(text.strip()) and text != stored
        board.memory.remember(self._unsaved_key, text if is_changed else None)
        try:
            if is_changed:
                await board.requests.ask(EditPlan(plan_id, text))
        except Refusal as refusal:
            key = board.key("editor", self.context)
            raise Refusal(f"{refusal} {key} opens your edit again; empty the file to drop it.") from None
        board.memory.remember(self._unsaved_key, None)
        board.status.say("The plan is changed." if is_changed else "The plan is as it was.")

    def do_reply(self) -> None:
        self.close()
        self._board.home.act_on(self._row, "reply")

    def do_attach(self) -> None:
        self.close()
        attach(self._board, self._row)

    def do_diff(self) -> None:
        open_review(self._board, self._row)

    def do_merge(self) -> None:
        self.close()
        self._board.home.act_on(self._row, "merge")

    def do_skip_task(self) -> None:
        tasks = self._row.plan.tasks if self._row.plan else ()
        picks = [
            Pick(task.name, task.name, task.status)
            for task in tasks
            if task.status not in ("landed", "skipped")
        ]
        skip = partial(offer_to_skip, self._board, self._row.id)
        self.navigator.open(Picker(self.navigator, "Skip a task", partial(matching, picks), skip))
