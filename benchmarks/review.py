"""A diff of 100,000 lines of Python, and a stopwatch for the keys of the view that shows it."""

import shlex
from statistics import median

from instruments import Screen
from support.rig import Rig

# Of each ten lines of the diff, six are context, two are removed and two are added.
HUNKS = 10_000
KEYS = {"down": "j", "page down": "\x1b[6~", "next hunk": "]"}


def large_diff(rig: Rig, files: int) -> str:
    """Returns a finished session that has made the diff, spread over this many files."""

    def sources(*, changed: bool) -> dict[str, str]:
        return {
            f"src/module_{file:03}.py": "".join(
                f'value_{file}_{n} = compute({n}, "{"new" if changed and n % 10 in (3, 4) else "old"}")\n'
                for n in range(HUNKS // files * 10)
            )
            for file in range(files)
        }

    rig.git("init", "-b", "main")
    rig.commit(sources(changed=False))
    prepared = rig.home / "prepared"
    (prepared / "src").mkdir(parents=True)
    for name, text in sources(changed=True).items():
        (prepared / name).write_text(text)
    session: str = rig.finish(f"cp -r {shlex.quote(str(prepared))}/src .", "--shell", "--worktree")["id"]
    rig.until(session, lambda row: row["changes"] and row["changes"]["files"])
    return session


def key_times(screen: Screen) -> dict[str, float]:
    """Returns each key's median. The first are pressed while the rest of the diff may still be being read."""
    return {
        name: median(screen.answers(key, "▌", after=0.05) for _ in range(40)) for name, key in KEYS.items()
    }
