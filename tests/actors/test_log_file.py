"""The supervisor's log."""

import subprocess
import sys

# In a process of its own, as opening the log changes the root logger.
FLOOD = """
import logging, pathlib, sys
from agent_board.actors.log_file import open_log

open_log(pathlib.Path(sys.argv[1]), echo=False)
for _ in range(5000):
    logging.info("x" * 1000)
"""


def test_the_log_is_bounded(tmp_path):
    subprocess.run([sys.executable, "-c", FLOOD, tmp_path / "log"], check=True)
    assert 1_000_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 2_000_000
