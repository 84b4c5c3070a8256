"""Kills the supervisor at chosen moments of its work on a repository, as they can be seen from outside.

Most moments are announced by a git hook, a smudge filter or the check, which waits until the kill is done.
"""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
from agent_board.domain.errors import Refusal

# Set for the user's and the sessions' own git commands, which no hook holds up.
BYSTANDER = "CHAOS_BYSTANDER"
SUPERVISOR, TREE = "supervisor", "whole tree"
RECOVERING = "recovering from the last kill"

# What a hook announces, and the phase that it is counted as.
HOOKED = {
    "filling": "filling a new worktree",
    "filled": "finishing a new worktree",
    "committing": "committing pending work",
    "checking": "running the landing's check",
    "filtering": "filtering a file for the checkout",
    "locked": "about to move the target",
    "moved": "the target has just moved",
    "merged": "in the post-merge hook",
    "deleting": "deleting a session's branch",
}

_ANNOUNCE = """
announce() {{
    trap="{traps}/$1"
    [ -z "${bystander}" ] && [ -e "$trap.set" ] && read -r dawdle < "$trap.set" && mv "$trap.set" "$trap.sprung" || return 0
    while [ -e "$trap.sprung" ]; do sleep 0.01; done
    sleep "$dawdle"
}} 2>/dev/null
"""
_HOOKS = {
    "post-checkout": 'case "$PWD" in *-worktrees/*) announce filled;; esac',
    "pre-commit": "announce committing",
    "post-merge": "announce merged",
    "reference-transaction": """
while read -r old new ref; do
    case "$1 $new $ref" in
        prepared*" refs/heads/main") announce locked;;
        committed*" refs/heads/main") announce moved;;
        "prepared 0000000000"*" refs/heads/board/"*) announce deleting;;
    esac
done""",
}
_SMUDGE = 'case "$PWD" in *-worktrees/*) announce filling;; *) announce filtering;; esac; exec cat'

# The check fails on this file, and notes each tree that it has passed. A pass in a session's own worktree
# counts too, so it makes the tree from the files, with an index of its own.
POISON = "poison"
_CHECK = """
case "$PWD" in *-worktrees/landing-*) announce checking;; esac
export GIT_INDEX_FILE={passed}.index-$$
[ ! -e {poison} ] && git add --all && git write-tree >> {passed}
"""


def after(seconds):
    """Returns a trigger that fires once this much time has passed."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


def any_replaced(paths):
    """Returns a trigger that fires once one of these files has appeared, changed or gone."""

    def version(path):
        with suppress(OSError):
            return Path(path).stat().st_ctime_ns

    before = [(path, version(path)) for path in paths]
    return lambda: any(version(path) != old for path, old in before)


class Killer:
    """Installs its hooks, the filter `slow` and a check in the rig's repository."""

    def __init__(self, rig, chance, kills):
        self._rig, self._chance = rig, chance
        self.remaining = kills
        self._traps = rig.home / "traps"
        self._traps.mkdir()
        announce = _ANNOUNCE.format(traps=self._traps, bystander=BYSTANDER)
        (hooks := rig.project / ".git/hooks").mkdir(exist_ok=True)
        for name, body in _HOOKS.items():
            Path(rig.script(name, announce + body)).rename(hooks / name)
        rig.git("config", "filter.slow.smudge", rig.script("smudge", announce + _SMUDGE))
        self.passed_trees = rig.home / "passed-trees"
        self.passed_trees.touch()
        check = _CHECK.format(poison=POISON, passed=self.passed_trees)
        rig.git("config", "agent-board.check", rig.script("check", announce + check))

    def trap(self, name):
        """Returns a trigger that fires once a hook announces `name`, a key of HOOKED."""
        # A git that outlives its supervisor may go on at once, or when the next one is already at work.
        (self._traps / f"{name}.set").write_text(f"{self._chance.choice([0, 0, 1])}\n")
        return (self._traps / f"{name}.sprung").exists

    def kills(self, triggers, is_over):
        """Kills once for each trigger that fires before `is_over()`, and yields its phase and its kind.

        The victims are frozen while the caller has control, so it sees what they will leave behind.
        """
        triggers, supervisor = dict(triggers), None
        may_strike_again = self._chance.random() < 0.25
        killed = False
        try:
            while self.remaining and not is_over():
                time.sleep(0.001 if triggers and supervisor else 0.02)
                if supervisor is None:
                    supervisor = self._find_supervisor()
                    if supervisor and killed and may_strike_again:
                        triggers[RECOVERING], may_strike_again = after(self._chance.uniform(0, 0.5)), False
                elif phase := next((phase for phase, fired in triggers.items() if fired()), None):
                    del triggers[phase]
                    kind = self._chance.choice([SUPERVISOR, TREE])
                    victims = _freeze(supervisor, whole_tree=kind == TREE)
                    try:
                        yield phase, kind
                    finally:
                        _kill(victims)
                    self._release("*.sprung")
                    self.remaining -= 1
                    supervisor, killed = None, True
        finally:
            self._release("*.set")
            self._release("*.sprung")

    def _find_supervisor(self):
        with suppress(Refusal, psutil.Error):
            if pid := self._rig.address.pid():
                return psutil.Process(pid)
        return None

    def _release(self, pattern):
        for trap in self._traps.glob(pattern):
            trap.unlink(missing_ok=True)


def _freeze(supervisor, *, whole_tree):
    """Stops the victims first, so that none starts a child or sees another die, as in a power cut."""
    os.kill(supervisor.pid, signal.SIGSTOP)
    frozen = {supervisor}
    while whole_tree and (running := set(supervisor.children(recursive=True)) - frozen):
        for process in running:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        frozen |= running
    return frozen


def _kill(victims):
    # Children first: the system wakes a stopped process group when its parent dies.
    for process in sorted(victims, key=lambda process: (process.create_time(), process.pid), reverse=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for process in victims:
        with suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.002)
