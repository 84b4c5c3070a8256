"""The board's speed with the preview open: launch, idle CPU, and a key that brings a new answer into view.

Set PREVIEW_SMOKE=1 for a short run on a small store, which only shows that the measure works.
"""

import os
from contextlib import closing
from statistics import median, quantiles

from instruments import Screen, bare_pi, cpu_seconds, fill, typical
from support.rig import COMMAND, Rig, rigged

_SECTION = """
## Part {part} of answer {number}

The function `total` counted each item **once**, however often it was in the basket. It now adds up
every item, and the callers that worked around the fault no longer do.

- `shop.py` has the fix
- `test_shop.py` covers repeats and an empty basket

```python
def total(basket):
    return sum(PRICES[item] for item in basket) + {number}
```
"""


def _answer(number: int) -> str:
    """Returns 3 KB of Markdown, two screenfuls, which differs from row to row so that no cache has it."""
    return "It is done.\n" + "".join(_SECTION.format(part=part, number=number) for part in range(8))


def preview() -> None:
    is_smoke = bool(os.environ.get("PREVIEW_SMOKE"))
    for rows in (200,) if is_smoke else (1000, 10_000):
        with rigged() as rig:
            fill(rig, rows, _answer)
            rig.cli("supervisor", "start")
            _launch(rig, rows, times=1 if is_smoke else 5)
            with closing(Screen(rig, COMMAND)) as screen:
                screen.shows("Last answer")
                screen.rest(2 if is_smoke else 10)
                _keys(screen, rows, times=20 if is_smoke else 100)
                _idle(rig, screen, rows, seconds=2 if is_smoke else 35)


def _launch(rig: Rig, rows: int, times: int) -> None:
    def spawn(_: int) -> float:
        with bare_pi(rig, "hello") as (seconds, _pid):
            return seconds

    def launch(_: int) -> float:
        with closing(Screen(rig, COMMAND)) as screen:
            return screen.shows("Last answer") - screen.began

    one_spawn, seconds = typical(spawn, times), typical(launch, times)
    print(f"Launch to painted preview, {rows} rows: {seconds * 1000:.0f} ms, {seconds / one_spawn:.2f} spawn")


def _keys(screen: Screen, rows: int, times: int) -> None:
    """Each press selects the next older row, and counts as painted when its answer's third part is."""
    before = cpu_seconds(screen.process.pid)
    presses = [screen.answers("\x1b[B", f"Part 2 of answer {rows - 2 - n}", after=0.07) for n in range(times)]
    cpu = (cpu_seconds(screen.process.pid) - before) / times
    print(
        f"Key to painted preview, {rows} rows: {median(presses) * 1000:.1f} ms, "
        f"95th percentile {quantiles(presses, n=20)[-1] * 1000:.1f} ms, {cpu * 1000:.1f} ms of CPU"
    )


def _idle(rig: Rig, screen: Screen, rows: int, seconds: int) -> None:
    pids = screen.process.pid, rig.address.pid()
    screen.rest(1)
    before = cpu_seconds(*pids)
    screen.rest(seconds)
    print(
        f"Idle CPU with the preview, {rows} rows: {(cpu_seconds(*pids) - before) / seconds:.2%}", flush=True
    )
