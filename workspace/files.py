"""Small operations on files, which several parts of the workspace need and git has no command for."""

import os
import shutil
import stat
from pathlib import Path


def changed_ns(file: Path) -> int:
    """Returns a file's change time, or 0 if nothing is there. It follows no link."""
    return file.lstat().st_ctime_ns if os.path.lexists(file) else 0


def delete_folder(folder: Path) -> None:
    """Deletes a folder if it is there, even one with read-only folders in it, such as Go's module cache."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent), *(Path(parent, name) for name in children)):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)
