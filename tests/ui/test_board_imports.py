"""The board's launch is mostly imports, so it must not load what only the supervisor or a later view needs."""

import subprocess
import sys


def test_the_board_starts_without_the_supervisors_records_or_the_libraries_of_later_views():
    script = "import sys, agent_board.cli.board, agent_board.ui.app, agent_board.ui.keys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True)
    unwanted = {
        "agent_board.domain.session.record",
        "agent_board.domain.team.record",
        "markdown_it",
        "pygments",
    }
    assert unwanted & set(loaded.stdout.split()) == set()
