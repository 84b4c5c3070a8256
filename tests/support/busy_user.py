"""A person who commits and edits in their checkout, and remembers what should be there."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from support.killer import BYSTANDER
from support.rig import PATIENCE

FOLDER = "mine/"
COMMITTED, STAGED, UNSTAGED = (f"{FOLDER}{name}.txt" for name in ("committed", "staged", "unstaged"))
FIRST_FILES = dict.fromkeys((COMMITTED, STAGED, UNSTAGED), "mine\n")


class BusyUser:
    def __init__(self, rig, chance):
        self._rig, self._chance = rig, chance
        self._hands = ThreadPoolExecutor(1)
        self._begun = []
        self._edits = 0
        self._recovered_at = None
        self.files = dict(FIRST_FILES)
        self.commits = []
        # A file that merges change too, and the line that the user added to it.
        self.scribble = None

    def act_soon(self):
        """Commits, stages, edits or adds a file after a short pause, in the background."""
        untracked = f"{FOLDER}untracked-{self._chance.randrange(3)}.txt"
        path = self._chance.choice([COMMITTED, COMMITTED, STAGED, UNSTAGED, untracked])
        self._recovered_at = None
        self._begun.append(self._hands.submit(self._edit, path, self._chance.uniform(0, 0.3)))

    def finish(self):
        """Waits for what was begun, and returns the complaints of git commands that never went through."""
        self._recovered_at = time.monotonic()
        begun, self._begun = self._begun, []
        return [str(error) for action in begun if (error := action.exception())]

    def scribble_on(self, path):
        """Edits a file that a merge is in the middle of updating."""
        self.scribble = path, f"scribble after edit {self._edits}"
        with (self._rig.project / path).open("a") as file:
            file.write(f"{self.scribble[1]}\n")

    def discard_scribble(self):
        if self.scribble:
            self._git("checkout", "HEAD", "--", self.scribble[0])
            self.scribble = None

    def _edit(self, path, pause):
        time.sleep(pause)
        self._edits += 1
        line = f"edit {self._edits}\n"
        self.files[path] = self.files.get(path, "") + line
        with (self._rig.project / path).open("a") as file:
            file.write(line)
        if path in (COMMITTED, STAGED):
            self._git("add", path)
        if path == COMMITTED:
            # Of the whole index, as most people commit: a stale one would undo a merge.
            said = self._git("-c", "core.abbrev=40", "commit", "-m", f"The user's edit {self._edits}")
            self.commits.append(re.search(r"[0-9a-f]{40}", said)[0])

    def _git(self, *arguments):
        """Tries again while git is locked, until well after the board has recovered."""
        options = {"cwd": self._rig.project, "env": self._rig.env | {BYSTANDER: "1"}, "text": True}
        while (done := subprocess.run(["git", *arguments], capture_output=True, **options)).returncode:
            waited = time.monotonic() - self._recovered_at if self._recovered_at else 0
            if not re.search(r"\.lock|cannot lock ref", done.stderr) or waited > PATIENCE / 20:
                raise RuntimeError(
                    f"git {' '.join(arguments)}: {(done.stderr or done.stdout).splitlines()[0]}"
                )
            time.sleep(0.1)
        return done.stdout
