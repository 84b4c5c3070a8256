"""The folders inside the store that hold sessions' files."""

from pathlib import Path

from attrs import frozen


@frozen
class StoreFolders:
    root: Path

    @property
    def trees(self) -> Path:
        """The folder of all worktrees."""
        return self.root / "trees"

    @property
    def patches(self) -> Path:
        """The folder of the patches that clients are reading."""
        return self.root / "patches"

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
        """Returns where a merge puts the files of a session that git would not take."""
        return self.all_kept / session_id
