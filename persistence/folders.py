"""The folders inside the store that hold sessions' files."""

from pathlib import Path

from attrs import frozen

from ..domain.worktree import repository_folder_name


@frozen
class StoreFolders:
    root: Path

    @property
    def trees(self) -> Path:
        """Has the worktrees of a store that the user has chosen, and those from earlier releases."""
        return self.root / "trees"

    @property
    def all_records(self) -> Path:
        return self.root / "records"

    def sign_of_sessions(self) -> Path | None:
        """Returns a folder that would be empty in a store with no sessions, if there is one that is not."""
        if any(self.all_records.glob("*/history")):
            return self.all_records
        has_worktree = any(not each.parent.name.startswith("landing-") for each in self.trees.glob("*/.git"))
        return self.trees if has_worktree else None

    def records(self, project: str) -> Path:
        """Returns the git repository that has the recorded runs and discards of a repository's sessions."""
        return self.all_records / repository_folder_name(project)

    def loose_copies(self, session_id: str) -> Path:
        """Returns the folder with copies of those files in the user's checkout that git can't record."""
        return self.root / "copies" / session_id

    def copy_of(self, session_id: str) -> Path:
        """Returns the folder with the hub's copy of a session that is on another machine."""
        return self.root / "elsewhere" / session_id

    def left_behind(self, worktree: str) -> Path:
        """Returns the folder with the files of the worktree at this path that could not go to a machine."""
        return self.kept(worktree.rpartition("-")[2]) / "left-behind"

    @property
    def parcels(self) -> Path:
        """The folder in which whatever crosses a link is put together, or taken apart."""
        return self.root / "parcels"

    def job_output(self, session_id: str) -> Path:
        return self.root / "jobs" / f"{session_id}.log"

    def temporary(self, session_id: str) -> Path:
        """Returns the folder that a confined session sees as /tmp."""
        return self.root / "tmp" / session_id

    @property
    def all_kept(self) -> Path:
        """The folder that holds each session's `kept` folder."""
        return self.root / "kept"

    def kept(self, session_id: str) -> Path:
        """Returns the folder with the files that were moved out of a session's worktree, as by a merge."""
        return self.all_kept / session_id

    def replaced(self, session_id: str) -> Path:
        """Returns the folder with the files that a set-up has run over, which may be the user's edits."""
        return self.kept(session_id) / "replaced"
