"""Compares a repository and a store with what sessions and the user are known to have written."""

import re
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

from support import busy_user
from support.killer import POISON

IGNORED = ".log"
LOST, LOST_IGNORED = "lines lost", "ignored files lost"


class Audit:
    """A line is a pair of a path and a text. A fault is a pair of its kind and the particulars."""

    def __init__(self, rig, user, passed_trees):
        self._rig, self._user, self._passed_trees = rig, user, passed_trees
        # Each line that must exist somewhere, and the session that wrote it.
        self.written = {}
        # The lines that must be on the target, because they have been or a merge said so.
        self.landed = set()
        self.purged_files = []
        self._tip = rig.git("rev-parse", "main")

    def faults(self, rows, merges, squash):
        """Returns what is wrong now. `merges` were asked for since the last audit that was accepted."""
        found = (
            *self._lines(rows),
            *self._history(merges, squash),
            *self._checked(),
            *self._checkout(),
            *self._leftovers(rows),
        )
        return [(kind, _some(particulars)) for kind, particulars in found if particulars]

    def accept(self):
        self._tip = self._rig.git("rev-parse", "main")

    def recorded(self, session):
        """Returns the lines that the tool results in a session's file say were written."""
        results = "\n".join(self._rig.said(session, "toolResult"))
        return set(re.findall(r"(?m)^wrote (\S+) (work \d+)$", results))

    def unexplained_changes(self):
        """Returns the paths where HEAD, the index and the files differ, other than by the user's edits."""
        status = self._git("status", "--porcelain", "--untracked-files=all", "--ignored", "--no-renames")
        scribbled = self._user.scribble and self._user.scribble[0]
        return [
            line for line in status if not line[3:].startswith(busy_user.FOLDER) and line[3:] != scribbled
        ]

    def _lines(self, rows):
        on_target = Counter(self._grep("main"))
        yield "lines left the target", self.landed - on_target.keys()
        yield "lines landed twice", [line for line, count in on_target.items() if count > 1]
        self.landed |= on_target.keys()
        worktrees = [Path(row["worktree"]["path"]) for row in rows]
        missing = {
            (path, text)
            for path, text in self.written.keys() - on_target.keys()
            if not any(_has(worktree / path, text) for worktree in worktrees)
        }
        if missing:
            missing -= set(self._grep(*self._git("for-each-ref", "--format=%(refname)")))
        ignored = {(path, text) for path, text in missing if path.endswith(IGNORED)}
        yield LOST, missing - ignored
        yield LOST_IGNORED, [line for line in ignored if not self._is_kept(*line)]

    def _is_kept(self, path, text):
        folder = self._rig.store / "kept" / self.written[path, text]
        return any(_has(file, text) for file in folder.rglob("*"))

    def _history(self, merges, squash):
        history = set(self._git("rev-list", "main"))
        yield "commits left the target", {self._tip, *self._user.commits} - history
        since = f"{self._tip}..main"
        deleted = ("log", "--first-parent", "--no-renames", "--diff-filter=D", "--name-only", "--format=")
        yield "files left the target", self._git(*deleted, since)
        # A plain merge brings the session's commits too, so only its merge commit counts.
        kind = ["--merges"] if merges and not squash else []
        landings = set(self._git("rev-list", *kind, since)) - set(self._user.commits)
        yield "more landings than merges", landings if len(landings) > merges else ()

    def trees_landed(self):
        """Returns the tree of each tip that the queue has given the target."""
        moves = self._git("log", "--walk-reflogs", "--format=%T %gs", "main")
        return [move.split()[0] for move in moves if " merge board/" in move]

    def _checked(self):
        yield "tips that had not passed the check", set(self.trees_landed()) - set(_read(self._passed_trees))
        yield "a culprit landed", self._git("log", "--format=%h", "main", "--", POISON)

    def _checkout(self):
        project, user = self._rig.project, self._user
        locks = [*project.glob(".git/*.lock"), *project.glob(".git/refs/heads/*.lock")]
        yield "stale locks", [lock.name for lock in locks]
        yield "the checkout left main", set(self._git("branch", "--show-current")) ^ {"main"}
        yield "the checkout is half written", self.unexplained_changes()
        stored = {
            f"HEAD:{busy_user.COMMITTED}": user.files[busy_user.COMMITTED],
            f":{busy_user.COMMITTED}": user.files[busy_user.COMMITTED],
            f":{busy_user.STAGED}": user.files[busy_user.STAGED],
            f":{busy_user.UNSTAGED}": busy_user.FIRST_FILES[busy_user.UNSTAGED],
        }
        changed = [name for name, text in stored.items() if self._git("show", name) != text.splitlines()]
        changed += [path for path, text in user.files.items() if _read(project / path) != text.splitlines()]
        if user.scribble and not _has(project / user.scribble[0], user.scribble[1]):
            changed.append(user.scribble[0])
        yield "the user's edits are not as they left them", changed

    def _leftovers(self, rows):
        store = self._rig.store
        worktrees = (str(self._rig.trees / "landing-"), *(row["worktree"]["path"] for row in rows))
        listed = self._git("worktree", "list", "--porcelain")[1:]
        paths = [line.removeprefix("worktree ") for line in listed if line.startswith("worktree ")]
        paths += map(str, self._rig.trees.glob("*"))
        left = {path for path in paths if not path.startswith(worktrees)}
        left |= {str(kept) for kept in store.glob("kept/*") if kept.name not in (row["id"] for row in rows)}
        left |= {file for file in self.purged_files if Path(file).exists()}
        branches = self._git("for-each-ref", "--format=%(refname:short)", "refs/heads/board/")
        yield "files without a row", left
        yield "branches without a row", set(branches) - {row["worktree"]["branch"] for row in rows}

    def _grep(self, *refs):
        return [tuple(line.split(":")[1:]) for line in self._git("grep", "^work ", *refs, "--")]

    def _git(self, *arguments):
        """Only reads: it takes no lock, and so neither mends the index nor gets in anyone's way."""
        command = ["git", "--no-optional-locks", *arguments]
        options = {"cwd": self._rig.project, "env": self._rig.env, "capture_output": True, "text": True}
        done = subprocess.run(command, **options)
        assert not done.stderr, done.stderr
        return done.stdout.splitlines()


def _read(file):
    with suppress(OSError, UnicodeError):
        return file.read_text().splitlines()
    return []


def _has(file, text):
    return text in _read(file)


def _some(particulars):
    return f"{len(particulars)}: {', '.join(map(str, sorted(particulars)[:4]))}"
