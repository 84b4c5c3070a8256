"""The demo's lesson, for users who don't keep to it. The test of the demo itself follows it."""

import pytest
from agent_board.demo import script
from agent_board.demo.lesson import Lesson
from agent_board.domain.rows.row import WorktreeView
from agent_board.domain.session.parts.landing import Landing
from agent_board.domain.session.state import State
from agent_board.domain.worktree import Changes, FileChange
from agent_board.ui.home.guide_line import Sight, guide_lines
from agent_board.ui.keys import keymap_with
from attrs import evolve
from support.bench import WholeBoard
from support.simulation import row

IDS = {script.CURRENCY: "asker", script.BASKET: "basket", script.GREETING: "greeting", script.TEA: "tea"}
ASKING = evolve(row("asker", state=State.NEEDS_INPUT), name="Choose a currency", question="Which?")
FAILED = Landing("failed", reason="The check failed.", resolution="possible")


def ready(key, status="ready", **fields):
    usual = {
        "name": f"The {key} session, renamed at great length",
        "last_text": "Done.",
        "worktree": WorktreeView(f"/w/{key}", f"board/{key}", "base", "main", status),
        "changes": Changes(1, 1, 0, (FileChange("shop.py", 1, 0),)),
    }
    return evolve(row(key, state=State.IDLE), **usual | fields)


def landed(key):
    return ready(key, "merged", state=State.COMPLETED, landing=Landing("landed"))


class Pupil(WholeBoard):
    def __init__(self, bench, *rows, keymap=None):
        super().__init__(bench, keymap)
        self.lesson = Lesson(IDS)
        self.sessions.loaded = True
        self.show(*rows)

    @property
    def line(self):
        advice = self.lesson.advise(Sight(self.sessions, self.bench.navigator.top, self.keymap))
        (only_line,) = guide_lines(advice, 80)
        return "".join(text for _, text in only_line).strip()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([evolve(ASKING, state=State.WORKING, question=None)], "1/5  Real Pi sessions are starting"),
        ([landed("basket"), landed("greeting"), ASKING], "1/5  This session has a question"),
        ([evolve(ASKING, state=State.STOPPED), ready("basket")], "2/5  Each session"),
        ([ready("basket"), landed("greeting"), ready("tea")], "2/5  Each session"),
        ([ready("tea", last_text=script.AFTER_COMMENTS), ready("basket")], "3/5  Land"),
        ([ready("basket", landing=FAILED), ready("greeting"), landed("tea")], "3/5"),
        ([ready("basket", landing=FAILED), landed("greeting"), landed("tea")], "5/5  Turned back"),
        ([ready("tea", landing=Landing("queued"))], "The queue checks"),
        ([landed("greeting"), landed("tea")], "Done  q quits"),
        ([], "Done  q quits"),
    ],
)
async def test_the_step_follows_the_rows_whatever_was_done_first_or_deleted(bench, rows, expected):
    pupil = Pupil(bench, *rows)
    assert expected in pupil.line
    for each in rows:
        pupil.sessions.select(each.id)
        for key in (" ", "?", ":", "m", "M"):
            await bench.press(key)
            assert "(unbound)" not in pupil.line
            await bench.press("esc")


async def test_it_leads_back_to_its_session_from_another_row_a_filter_or_another_view(bench):
    pupil = Pupil(bench, ASKING, ready("basket"))
    pupil.sessions.select("basket")
    assert pupil.line.endswith("Select “Choose a currency” with ↑ and ↓.")
    pupil.sessions.set_filter("basket")
    assert "esc clears the filter" in pupil.line
    await bench.press(" ")
    assert pupil.line.endswith("Press esc to go back. Next: answer a question.")


async def test_it_names_the_users_own_keys(bench):
    pupil = Pupil(bench, ready("basket"), keymap=keymap_with({"review": ("ctrl+v",)}))
    assert "Press ctrl+v to review" in pupil.line
