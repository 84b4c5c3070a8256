"""Knows the folders that hold the board's worktrees."""

from collections.abc import Iterable
from pathlib import Path

from ..domain.environment import Environment
from ..domain.session.record import Session
from ..persistence.folders import StoreFolders
from ..pi.folders import worktrees_folder
from .live_settings import LiveSettings


class WorktreeFolders:
    def __init__(
        self,
        store: StoreFolders,
        settings: LiveSettings,
        environment: Environment,
        sessions: Iterable[Session],
    ) -> None:
        """`environment` is the supervisor's own."""
        self._store = store
        self._settings = settings
        self._environment = environment
        self._by_setting: dict[str | None, Path] = {}
        # An imported worktree has another kind of name, and may be in a folder that is not ours.
        paths = ((each.id, Path(each.work.worktree.path)) for each in sessions if each.work.worktree)
        self._earlier = {store.trees, *(path.parent for id_, path in paths if path.name.endswith(id_))}

    @property
    def current(self) -> Path:
        """The folder for new worktrees."""
        setting = self._settings.current.worktrees
        if setting not in self._by_setting:
            self._by_setting[setting] = worktrees_folder(self._environment, self._store.root, setting)
        return self._by_setting[setting]

    @property
    def all(self) -> list[Path]:
        """That folder, and those that worktrees were put in before the setting changed."""
        return sorted({self.current, *self._by_setting.values(), *self._earlier})
