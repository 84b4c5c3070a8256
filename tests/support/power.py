"""A rig whose whole home is on a disk image, to which the power can be cut."""

import fcntl
import os
import shutil
import struct
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from agent_board.demo.model import serving

from support.rig import NEWEST_PI, Rig, eventually

# EXT4_IOC_SHUTDOWN, with the flag that has it write nothing more, not even its journal.
_SHUTDOWN, _AT_ONCE = 0x8004587D, struct.pack("I", 2)


class CannotMount(Exception):
    pass


class Disk:
    def __init__(self, folder):
        self.image, self.home = folder / "image", folder / "h"
        self.home.mkdir()
        with self.image.open("wb") as file:
            file.truncate(1 << 29)

    def format(self):
        try:
            subprocess.run(["mkfs.ext4", "-q", self.image], check=True, capture_output=True, text=True)
            self.mount()
        except (OSError, subprocess.CalledProcessError) as error:
            raise CannotMount(
                f"No ext4 image can be mounted here: {getattr(error, 'stderr', error)}"
            ) from None

    def mount(self):
        subprocess.run(
            ["mount", "-o", "loop", self.image, self.home], check=True, capture_output=True, text=True
        )

    def unmount(self):
        eventually(
            lambda: not subprocess.run(["umount", self.home], capture_output=True).returncode, "umount"
        )

    def cut(self, rig, *, commits_journal):
        """Another program's fsync `commits_journal`, which puts new names on disk without their contents."""
        rig.freeze()
        with (self.home / "other").open("ab", buffering=0) as file:
            if commits_journal:
                file.write(b"x")
                os.fsync(file.fileno())
            fcntl.ioctl(file, _SHUTDOWN, _AT_ONCE)
        rig.close()
        self.unmount()
        # Some other fence's namespace may still have the dead file system, which a mount would get again.
        subprocess.run(["cp", "--sparse=always", self.image, f"{self.image}.copy"], check=True)
        Path(f"{self.image}.copy").replace(self.image)
        self.mount()
        for folder in (self.home / "run").iterdir():
            shutil.rmtree(folder)


@contextmanager
def rig_on_disk():
    """Yields a rig and its disk. What the rig is given at first is on disk only after `os.sync()`."""
    with tempfile.TemporaryDirectory(prefix="ab-", dir="/tmp") as folder, serving() as model:
        disk = Disk(Path(folder).resolve())
        disk.format()
        try:
            rig = Rig(disk.home, model, NEWEST_PI)
            try:
                yield rig, disk
            finally:
                rig.close()
        finally:
            disk.unmount()
