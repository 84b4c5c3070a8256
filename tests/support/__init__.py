"""What the tests and the benchmarks share."""

import os
from pathlib import Path

# Where scripts/test puts bubblewrap on a machine that has none.
os.environ["PATH"] += f":{Path(__file__).parents[2]}/.tools/bubblewrap/bin"
