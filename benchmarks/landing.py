"""Measures the landing queue on twenty sessions, each of which has changed a file of its own."""

from pathlib import Path
from statistics import median

from instruments import now, repository
from support.rig import Rig, eventually, rigged

SESSIONS = 20
CHECK_SECONDS = 3
ROUNDS = 3


def landing() -> None:
    for files in (100, 2000):
        _with_a_check(files)
        _without_a_check(files)
    for culprit in (0, 10, SESSIONS - 1):
        _with_a_culprit(culprit)


def _with_a_check(files: int) -> None:
    with rigged() as rig:
        repository(rig, files)
        sessions = _finished_sessions(rig, "work")
        rig.git("config", "agent-board.check", f"sleep {CHECK_SECONDS}")
        seconds = _time_to_land(rig, sessions)
        share = seconds / (SESSIONS * CHECK_SECONDS)
        print(f"Landing with a check, {files} files: {seconds:.2f} s, {share:.2f} of a check for each")


def _with_a_culprit(culprit: int) -> None:
    with rigged() as rig:
        repository(rig, 100)
        sessions, runs = _finished_sessions(rig, "work"), rig.home / "runs"
        rig.git("config", "agent-board.check", f"echo >> {runs}; [ ! -e work-{culprit} ]")
        rig.cli("merge", *sessions, status=1)
        assert len(list(rig.project.glob("work-*"))) == SESSIONS - 1
        print(f"Landing with a culprit in place {culprit + 1}: {len(runs.read_text())} runs of the check")


def _without_a_check(files: int) -> None:
    with rigged() as rig:
        repository(rig, files)
        ours, plain = [], []
        for round_ in range(ROUNDS):
            ours.append(_time_to_land(rig, _finished_sessions(rig, f"ours{round_}")))
            plain.append(_time_by_hand(rig, f"plain{round_}"))
        print(
            f"Landing with no check, {files} files: {median(ours):.2f} s, "
            f"{median(ours) / median(plain):.2f} times git by hand ({median(plain):.2f} s)"
        )


def _finished_sessions(rig: Rig, name: str) -> list[str]:
    sessions = [rig.run(f"echo work > {name}-{n}", "--shell", "--worktree") for n in range(SESSIONS)]
    rig.cli("wait", *sessions)
    return sessions


def _time_to_land(rig: Rig, sessions: list[str]) -> float:
    """Returns the seconds that `merge` takes."""
    worktrees = [Path(rig.show(session)["worktree"]["path"]) for session in sessions]
    began = now()
    rig.cli("merge", *sessions)
    seconds = now() - began
    eventually(lambda: not any(list(each.parent.glob(f"{each.name}*")) for each in worktrees), "the deleting")
    return seconds


def _time_by_hand(rig: Rig, name: str) -> float:
    worktrees = [rig.home / f"{name}-{n}" for n in range(SESSIONS)]
    for worktree in worktrees:
        rig.git("worktree", "add", worktree)
        (worktree / worktree.name).write_text("work\n")
    # As the sessions' worktrees have had, or git would read every file of the newest ones again.
    for worktree in worktrees:
        rig.git("status", cwd=worktree)
    began = now()
    for worktree in worktrees:
        rig.git("add", "--all", cwd=worktree)
        rig.git("commit", "--message=Work", cwd=worktree)
        rig.git("merge", "--no-edit", worktree.name)
        rig.git("worktree", "remove", worktree)
    return now() - began
