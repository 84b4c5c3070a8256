"""Kills the supervisor, or its whole process tree, while sessions are merged, forked and purged.

The user commits and edits in the checkout meanwhile, and some work fails the repository's check. After each
recovery, support/audit.py looks for lost work and for a tip of the target that had not passed the check.
A long run that finds a fault prints it with the steps that led there, and goes on in a fresh repository.

By hand: .tools/venv/bin/python tests/chaos_repository.py KILLS [SEED]
"""

import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agent_board.demo.model import Turn
from support import busy_user
from support.audit import IGNORED, Audit
from support.killer import BYSTANDER, HOOKED, POISON, TREE, Killer, after, any_replaced
from support.rig import PATIENCE, bash, eventually, rigged

MOST_SESSIONS = 4
# Every piece of work fills a line of its own in each of these, so merges rewrite them all and never conflict.
SHARED = [f"shared/{number:02}.{'slow' if number in (10, 30) else 'txt'}" for number in range(40)]
# These only make a worktree take a while to fill and to remove.
BALLAST = [f"ballast/{folder}/{number}.txt" for folder in range(10) for number in range(30)]
UPDATING, REMOVING = "writing the checkout's files", "removing a worktree"
MOMENTS_OF_A_MERGE = [
    *("committing", "filtering", "locked", "moved", "merged", "deleting", "merge"),
    *("checking", UPDATING, REMOVING) * 2,
]

# What a session's one tool call runs: `work NUMBER PART...`. It can be run again after an interruption.
WORK = f"""
set -e
export {BYSTANDER}=1
number=$1; shift
put() {{ mkdir -p "${{1%/*}}"; echo "work $number" > "$1"; echo "wrote $1 work $number"; }}
for part; do case $part in
    committed)
        # Like a model, it clears the locks that its own killed git left, and no others.
        own=$(git rev-parse --git-dir)
        [ ! -e "$own/committing" ] || rm -f "$own"/*.lock "$(git rev-parse --git-path "$(git symbolic-ref HEAD)").lock"
        put "committed/$number.txt"
        : > "$own/committing"
        git add committed
        git diff --cached --quiet || git commit --quiet -m "Work $number"
        rm "$own/committing";;
    tracked)
        sed -i "s/^slot $number$/work $number/" {" ".join(SHARED)}
        grep -x "work $number" {" ".join(SHARED)} | sed 's/^/wrote /; s/:/ /';;
    untracked) put "added/$number.txt"; put "untracked/$number/a.txt";;
    ignored) put "notes/$number{IGNORED}";;
esac; done
echo "finished $number."
"""
PARTS = [
    *[("tracked", "untracked")] * 2,
    *[("committed", "tracked", "untracked")] * 3,
    *[("committed", "tracked", "untracked", "ignored")] * 3,
    ("ignored",),
    (),
]


class Faults(AssertionError):
    """Raised with the faults that one audit found, as pairs of a kind and the particulars."""


class Figures:
    def __init__(self):
        self.kills, self.phases, self.done, self.turned_back, self.faults = (Counter() for _ in range(5))

    def __str__(self):
        tables = {
            f"{self.kills.total()} kills": self.kills,
            "by phase": self.phases,
            "work": self.done,
            "merges that had to be asked for again": self.turned_back,
            f"{self.faults.total()} losses and other faults": self.faults,
        }
        return "\n".join(
            title + "".join(f"\n{count:8} {name}" for name, count in table.most_common())
            for title, table in tables.items()
            if table or "faults" in title
        )


class Storm:
    """Takes one step after another in one repository. A step is a few verbs at once, kills, and an audit."""

    def __init__(self, rig, kills, seed, figures):
        self.rig, self.figures = rig, figures
        self.chance = random.Random(seed)
        slots = range(1, 4 * kills + 40)
        self.numbers = iter(slots)
        _make_repository(rig, slots)
        self.killer = Killer(rig, random.Random(seed + 1), kills)
        self.user = busy_user.BusyUser(rig, random.Random(seed + 2))
        self.audit = Audit(rig, self.user, self.killer.passed_trees)
        self.journal = []
        self.rows = {}
        # For each session, the lines that it has written or inherited since its last merge.
        self.unmerged = {}
        script = rig.script("work", WORK)
        rig.model.unscripted = lambda request: _next_turn(request, script)

    def run(self):
        while self.killer.remaining:
            self.work()
            ready = self.some(self.mergeable(), 0.8)
            while ready:
                count = self.chance.choice([1, 1, 2])
                self.merge(ready[:count], meddle=self.chance.random() < 0.15)
                ready = ready[count:]
            for session in self.some(self.rows, 0.35):
                self.purge(session)
        for session in self.mergeable():
            self.merge([session])
        for session in list(self.rows):
            self.purge(session)
        self.figures.done["tips that the queue gave the target"] += len(self.audit.trees_landed())
        self.rig.cli("supervisor", "stop")
        eventually(lambda: not self.rig.processes(), lambda: f"{self.rig.processes()} to be gone")

    def some(self, sessions, share):
        chosen = [session for session in sessions if self.chance.random() < share]
        return self.chance.sample(chosen, len(chosen))

    def mergeable(self):
        return [session for session, lines in self.unmerged.items() if lines]

    def prompt(self, parts=None):
        return " ".join(["Do", str(next(self.numbers)), *(parts or self.chance.choice(PARTS))])

    def work(self):
        """Has two sessions work: new ones, forks, or old ones that get a reply."""
        others, verbs = self.some(self.rows, 1), []
        for _ in range(2):
            has_room = len(self.rows) + len(verbs) < MOST_SESSIONS
            verb = self.chance.choice(["run", "fork", "reply"]) if has_room else "reply"
            if verb == "run" or not others:
                verbs.append(["run", "--worktree", self.prompt()])
                continue
            session = others.pop()
            verbs.append([verb, session, self.prompt()])
        moments = self.chance.sample(["filling", "filled", "work"], self.chance.choice([0, 1, 1]))
        self.expect_success(self.step(verbs, moments))
        self.check()

    def merge(self, sessions, *, meddle=False, calm=False):
        """Merges them at once. To `meddle` is to reply to some session, even one of these, at the same time."""
        squash = self.chance.random() < 0.5
        verbs = [["merge", session, *["--squash"] * squash] for session in sessions]
        if meddle:
            verbs.append(["reply", self.chance.choice(list(self.rows)), self.prompt(PARTS[0])])
        culprit = self.make_culprit() if not calm and self.chance.random() < 0.3 else None
        if culprit:
            verbs[0].insert(self.chance.choice([1, 2]), culprit)
        asked = {session: set(self.unmerged[session]) for session in sessions}
        # A verb gives up after a few lost connections, and nobody could then tell whether a reply was taken.
        count = 0 if calm else 1 if meddle else self.chance.choice([2, 3, 3])
        moments = self.chance.sample(MOMENTS_OF_A_MERGE, count)
        results = self.step(verbs, moments, calm=calm)
        self.expect_success(results[len(sessions) :])
        if culprit:
            self.dismiss_culprit(culprit)
        refused = {}
        for session, done in zip(sessions, results, strict=False):
            if done.returncode:
                refused[session] = done.stderr.strip()
            if done.returncode == 0 or self.rows[session]["worktree"]["status"] == "merged":
                self.figures.done["squash merges" if squash else "plain merges"] += 1
                self.audit.landed |= {line for line in asked[session] if not line[0].endswith(IGNORED)}
                self.unmerged[session] -= asked[session]
                refused.pop(session, None)
        self.check(len(sessions), squash)
        self.user.discard_scribble()
        for session, reason in refused.items():
            if calm:
                raise Faults(("a row can't be merged", reason))
            self.figures.turned_back[re.sub(r"/tmp/\S+|\(.*?\)|\b[0-9a-f]{8,}\b|\d+", "…", reason)[:120]] += 1
            self.merge([session], calm=True)

    def make_culprit(self):
        """Returns a session whose work fails the check."""
        return self.rig.finish(f"echo > {POISON}", "--shell", "--worktree")["id"]

    def dismiss_culprit(self, culprit):
        row = self.rows.pop(culprit)
        if row["landing"]["status"] != "failed" or not Path(row["worktree"]["path"], POISON).exists():
            raise Faults(("a culprit was not turned back with its work", str(row["landing"])))
        self.figures.done["culprits turned back"] += 1
        self.rig.cli("rm", "--purge", "--force", culprit)

    def purge(self, session):
        """Asks whether or not it has unmerged work: if it has, the audit shows whether that was kept."""
        file = self.rows[session]["session_file"]
        moments = self.chance.sample([REMOVING, "deleting", "purge"], 2)
        (done,) = self.step([["rm", "--purge", session]], moments)
        if session not in self.rows:
            self.figures.done["purges"] += 1
            self.audit.purged_files.append(file)
            unmerged = self.unmerged.pop(session)
            for line, writer in list(self.audit.written.items()):
                if writer == session and line[0].endswith(IGNORED) and line not in unmerged:
                    del self.audit.written[line]
        elif self.unmerged[session] and done.returncode:
            self.figures.done["purges refused for unmerged work"] += 1
            if self.rows[session]["archived"]:
                self.rig.cli("restore", session)
        else:
            raise Faults(("a row can't be purged", done.stdout + done.stderr))
        self.check()

    def step(self, verbs, moments, *, calm=False):
        """Runs the verbs at once, kills at those of the moments that come, and waits for the recovery."""
        self.journal.append(" & ".join(map(" ".join, verbs)))
        triggers = dict(self.trigger(moment, verbs) for moment in dict.fromkeys(moments))
        for _ in range(0 if calm else self.chance.randrange(3)):
            self.user.act_soon()
        with ThreadPoolExecutor(len(verbs)) as pool:
            running = [pool.submit(self.perform, verb) for verb in verbs]
            kills = self.killer.kills(triggers, lambda: all(each.done() for each in running))
            for count, (phase, kind) in enumerate(kills):
                self.note_kill(phase, kind, is_first=count == 0)
        results = [each.result() for each in running]
        eventually(lambda: not self.unfinished(), lambda: f"the recovery of {self.unfinished()}")
        self.journal += [
            f"  {done.args[1]} exited with 1: {done.stderr.strip()}" for done in results if done.returncode
        ]
        for verb, done in zip(verbs, results, strict=True):
            if session := _worker_of(verb, done):
                self.note_work(verb, session)
        return results

    def trigger(self, moment, verbs):
        """Returns the name of a phase, and a function that says whether it has come."""
        if moment in HOOKED:
            return HOOKED[moment], self.killer.trap(moment)
        if moment == UPDATING:
            return moment, any_replaced([self.rig.project / self.chance.choice(SHARED[:20])])
        if moment == REMOVING:
            leaving = [
                self.rows[word] for verb in verbs if verb[0] != "reply" for word in verb if word in self.rows
            ]
            files = (Path(row["worktree"]["path"], path) for row in leaving for path in BALLAST[::30])
            return moment, any_replaced(files)
        longest = {"work": 2.5, "merge": 1, "purge": 0.4}[moment]
        return f"at any time of a {moment} step", after(self.chance.uniform(0.1, longest))

    def perform(self, verb):
        done = self.rig.cli(*verb, status=None)
        while verb[0] == "rm" and "may or may not" in done.stderr:
            done = self.rig.cli(*verb, status=None)
        if session := _worker_of(verb, done):
            while (row := self.rig.settled(session))["pending"] or row["state"] != "idle":
                # It may have spent its restarts, or have been merged right after its run.
                if row["state"] == "completed" and not row["pending"]:
                    break
                if not re.search("Gave up|kept crashing", row["error"] or ""):
                    raise Faults(("a session can't work", f"{row['state']}: {row['error']}"))
                self.rig.cli("resume", session)
        return done

    def unfinished(self):
        """Reads the rows afresh, and returns the merges and removals that are still under way."""
        self.rows = {row["id"]: row for row in self.rig.rows("--all")}
        landings = {session: row.get("landing") or {} for session, row in self.rows.items()}
        merges = [key for key, landing in landings.items() if landing.get("status") in ("queued", "checking")]
        return merges + [path.name for path in self.rig.trees.glob("*.removing")]

    def note_kill(self, phase, kind, *, is_first):
        self.journal.append(f"  killed the {kind}: {phase}")
        self.figures.kills[kind] += 1
        self.figures.phases[phase] += 1
        if kind == TREE and self.audit.unexplained_changes():
            self.figures.done["half-written checkouts that kills left behind"] += 1
            # After an earlier kill, a git that outlived its supervisor could overwrite the edit.
            path = self.chance.choice(SHARED)
            if is_first and self.chance.random() < 0.4 and (self.rig.project / path).exists():
                self.journal.append(f"  the user edits {path}")
                self.figures.done["edits by the user to a file of a half-written checkout"] += 1
                self.user.scribble_on(path)
        if self.chance.random() < 0.5:
            self.user.act_soon()

    def note_work(self, verb, session):
        self.figures.done[{"run": "new sessions", "fork": "forks", "reply": "replies"}[verb[0]]] += 1
        _, number, *parts = verb[-1].split()
        lines = {line for line in self.audit.recorded(session) if line[1] == f"work {number}"}
        if parts and not lines:
            raise Faults(("a session can't work", f"{session}: {self.rig.said(session, 'toolResult')[-1:]}"))
        self.figures.done["lines written, and checked in every audit since"] += len(lines)
        self.audit.written |= dict.fromkeys(lines, session)
        if verb[0] == "fork":
            lines |= {line for line in self.unmerged[verb[1]] if not line[0].endswith(IGNORED)}
        self.unmerged.setdefault(session, set()).update(lines)

    def expect_success(self, results):
        if refusals := [("a verb was refused", done.stderr.strip()) for done in results if done.returncode]:
            raise Faults(*refusals)

    def check(self, merges=0, squash=False):
        complaints = [("the user's git fails", complaint) for complaint in self.user.finish()[:1]]
        # Tidying up may take a moment longer than the rows show. Lost work stays lost.
        deadline = time.monotonic() + PATIENCE / 20
        while faults := self.audit.faults(self.rows.values(), merges, squash):
            if complaints or time.monotonic() > deadline:
                break
            time.sleep(0.2)
        if faults or complaints:
            raise Faults(*complaints, *faults)
        self.audit.accept()
        self.figures.done["audits"] += 1


def _make_repository(rig, slots):
    rig.git("init", "-b", "main")
    # Git's own housekeeping would run in the background, and take locks of its own.
    rig.git("config", "maintenance.auto", "false")
    rules = {".gitignore": f"*{IGNORED}\n", ".gitattributes": "*.slow filter=slow\n"}
    shared = {path: f"{path}\n" + "".join(f"slot {n}\n# {n}\n" for n in slots) for path in SHARED}
    for path, text in (shared | dict.fromkeys(BALLAST, "ballast\n") | busy_user.FIRST_FILES).items():
        (rig.project / path).parent.mkdir(parents=True, exist_ok=True)
        (rig.project / path).write_text(text)
    rig.commit(rules)


def _next_turn(request, script):
    """Runs the latest piece of work that was asked for, and again if a kill cut it short."""
    order = re.findall(r"(?m)^Do (\d+.*)$", "\n".join(request.user_texts))[-1]
    results = [str(message["content"]) for message in request.body["messages"] if message["role"] == "tool"]
    if any(f"finished {order.split()[0]}." in result for result in results):
        return Turn("Done.")
    if request.body["messages"][-1]["role"] == "tool" and "exited with code" in results[-1]:
        return Turn(f"It failed: {results[-1][-300:]}", status=400)
    return bash(f"{script} {order}")


def _worker_of(verb, done):
    """Returns the session that a verb has set to work, if it has."""
    if done.returncode or verb[0] not in ("run", "fork", "reply"):
        return None
    return verb[1] if verb[0] == "reply" else done.stdout.strip()


def storm(rig, kills, seed, figures):
    """Adds to the figures, and raises an AssertionError at the first audit that finds a fault."""
    weather = Storm(rig, kills, seed, figures)
    try:
        weather.run()
    except AssertionError as error:
        error.add_note("\n".join(["The last steps:", *weather.journal[-12:]]))
        if "Traceback" in (log := rig.log()):
            error.add_note(log[log.rindex("Traceback") :][:4000])
        raise
    finally:
        weather.user.finish()


def main(kills, seed=1):
    figures, began = Figures(), time.monotonic()
    while (left := kills - figures.kills.total()) > 0:
        try:
            with rigged() as rig:
                storm(rig, left, seed, figures)
        except AssertionError as error:
            faults = error.args if isinstance(error, Faults) else [("other", str(error))]
            figures.faults.update(kind for kind, _ in faults)
            lines = [f"{kind}: {particulars}" for kind, particulars in faults]
            print(f"With seed {seed}:", *lines, *getattr(error, "__notes__", ()), "", sep="\n", flush=True)
            # A fault that needs no kill would otherwise be found for ever.
            if figures.faults.total() > 10 * kills:
                break
        seed += 1000
    print(f"{figures}\n{time.monotonic() - began:.0f} s")
    return 1 if figures.faults else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
