"""What the tests and the benchmarks share."""

import os
from pathlib import Path

# Where scripts/test puts these programs on a machine that lacks them.
for _tool in ("bubblewrap", "git-lfs", "git-crypt"):
    os.environ["PATH"] += f":{Path(__file__).parents[2]}/.tools/{_tool}/bin"
