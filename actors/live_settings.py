"""The settings in force, which follow config.toml while the supervisor runs."""

import math
from collections.abc import Callable
from pathlib import Path

from attrs import evolve

from ..persistence.settings import load_settings


class LiveSettings:
    def __init__(self, root: Path, on_change: Callable[[], None]) -> None:
        self._root = root
        self._on_change = on_change
        self.current = load_settings(root)
        # The most seconds that this supervisor can give a check, whatever the file says.
        self.longest_check = math.inf

    def reload(self) -> None:
        """Reads the file again. If it is wrong, this refuses and the settings stay as they were."""
        settings = load_settings(self._root)
        if settings.check_limit > self.longest_check:
            settings = evolve(settings, check_seconds=self.longest_check)
        if settings != self.current:
            self.current = settings
            self._on_change()
