"""Has the worktrees mended if the machine has gone down since the last supervisor began.

That comes before anything runs in one or lands from it. The runtime folder has a mark that outlasts no boot.
"""

from contextlib import suppress
from pathlib import Path

import psutil
import trio
from attrs import frozen

from ..domain.errors import Refusal
from ..domain.session.landing import SentBack
from ..domain.session.parts.notes import Topic
from ..domain.session.progress import Noted
from ..domain.session.record import Session
from ..domain.text import one_line
from ..domain.worktree import landing_folder_name
from ..protocol.request import new_id
from ..workspace.files import delete_folder, read_text, replace_file
from ..workspace.making.after_power_cut import empty_files, mend_worktree
from ..workspace.making.stale_locks import unlock_record
from ..workspace.own_git.folder import OwnGit
from ..workspace.runner import Git
from .hub import Hub
from .kernel.git_threads import open_records, run_git, run_in_records

_AT_ONCE = 4
# Events, each with the id of the session that is to get it.
News = list[tuple[str, Noted | SentBack]]


@frozen
class PowerCutRecovery:
    _hub: Hub

    async def mend(self) -> News:
        """Returns what the sessions whose files were harmed must be told."""
        foundation, sessions = self._hub.foundation, self._hub.directory.sessions.values()
        mark = foundation.runtime / f"{foundation.address.digest}.boot"
        boot = read_text(Path("/proc/sys/kernel/random/boot_id")) or str(int(psutil.boot_time()))
        notes: News = []
        # A store on Slurm changes nodes in good order too, so this node's mark says nothing of that.
        if not (foundation.post.follows_crash if foundation.post else read_text(mark) != boot):
            return notes
        # Of the rows that share a worktree, the last to have changed has its latest record.
        in_order = sorted(
            sessions, key=lambda each: each.history.runs[-1].ended_at if each.history.runs else 0
        )
        by_path = {each.work.worktree.path: each for each in in_order if each.work.worktree}
        turns = trio.CapacityLimiter(_AT_ONCE)
        async with trio.open_nursery() as nursery:
            for session in by_path.values():
                nursery.start_soon(self._mend_one, session, turns, notes)
        for project in {each.work.project for each in by_path.values()}:
            await run_git(self._forget_landing_worktrees, Git(project, foundation.environment.variables))
        with suppress(OSError):
            replace_file(mark, boot, 0o600)
        return notes

    async def _mend_one(self, session: Session, turns: trio.CapacityLimiter, notes: News) -> None:
        worktree, history = session.work.worktree, session.history
        if not (worktree and worktree.status != "planned" and OwnGit.beside(worktree.path).exists):
            return
        git = Git(session.work.project, self._hub.environments.of(session.id).variables)
        recording = history.open_run.recording
        recorded = (recording.after if recording else None) or history.open_run.before or history.latest_files
        keep = self._hub.folders.kept(session.id) / f"power-cut-{new_id()}"
        try:
            async with turns:
                records = await open_records(git, self._hub.folders, session)
                restored = await run_in_records(mend_worktree, records, worktree, recorded, keep)
                # `begun` is stored a moment late, but the flight is stored before the prompt is sent.
                may_have_begun = session.run and (session.run.begun or session.conversation.flight)
                is_cut_short = may_have_begun and Path(worktree.path).exists()
                empty = await run_git(empty_files, git, worktree) if is_cut_short else []
        except (Refusal, OSError) as error:
            if Path(worktree.path).exists():
                text = f"After a reboot, its worktree could not be examined: {str(error).rstrip('.')}."
                notes.append((session.id, Noted(Topic.NOT_EXAMINED, f"{text} Look for empty files.")))
            return
        sentences = []
        if restored:
            sentences.append(
                f"After a power cut, these were empty or cut short, and were restored: {_listed(restored)}. "
                f"{keep} has them as they were found."
            )
        if empty:
            sentences.append(f"A power cut ended its run, and left these empty: {_listed(empty)}.")
        if sentences:
            notes.append((session.id, Noted(Topic.POWER_CUT, " ".join(sentences))))
        # The conversation may be ahead of the files, and say that work is done which is not.
        if sentences and is_cut_short and not session.launch.shell:
            text = (
                "[agent-board] The machine lost power during your run, and what you wrote last may be lost, "
                f"as in {_listed([*restored, *empty])}. Check your files, and write again what is missing."
            )
            notes.append((session.id, SentBack(keep.name, "The machine lost power during its run.", text)))

    def _forget_landing_worktrees(self, git: Git) -> None:
        """Has them made afresh, as nothing records what their caches held."""
        for is_confined in (False, True):
            name = landing_folder_name(str(git.folder), self._hub.folders.root, is_confined=is_confined)
            with suppress(Refusal, OSError):
                delete_folder(OwnGit.beside(self._hub.trees.current / name).home)
                unlock_record(git, self._hub.trees.current / name)


def _listed(paths: list[str]) -> str:
    return one_line(", ".join(paths), 300)
