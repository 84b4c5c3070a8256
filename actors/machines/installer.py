"""Installs the board in a folder of its own on another machine, from an archive on standard input.

Its text is what crosses first, as an argument of that machine's Python, so it imports nothing of ours.
"""

import fcntl
import io
import os
import shlex
import subprocess
import sys
import sysconfig
import tarfile
import venv
from pathlib import Path


def install(folder: Path, archive: bytes, compiled: list[str]) -> None:
    """`compiled` has each library that may not run on this kind of machine, as `module=requirement`."""
    venv.create(folder, clear=True, symlinks=True)
    python, libraries = (
        str(folder / "bin/python"),
        sysconfig.get_path("purelib", "venv", {"base": str(folder)}),
    )
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for entry in files:
            if content := files.extractfile(entry):
                Path(libraries, entry.name).parent.mkdir(parents=True, exist_ok=True)
                Path(libraries, entry.name).write_bytes(content.read())
    for module, _, requirement in (each.partition("=") for each in compiled):
        if _fails(python, "-I", "-c", f"import {module}"):
            pip = ("-m", "pip", "install", "--upgrade", "--no-deps", "--target", libraries, requirement)
            if _fails(sys.executable, *pip) and (_fails(python, "-m", "ensurepip") or _fails(python, *pip)):
                raise OSError(f"pip could not fetch {requirement}, which it needs built for itself")
    os.sync()
    # It comes last, so that one which is there stands for a whole installation.
    (folder / "verbs").mkdir()
    draft = folder / "verbs/agent-board.new"
    draft.write_text(f'#!/bin/sh\nexec {shlex.quote(python)} -I -m agent_board "$@"\n')
    draft.chmod(0o755)
    draft.rename(folder / "verbs/agent-board")


def _fails(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode != 0


def main(marker: str, place: str, *compiled: str) -> None:
    folder = Path(place)
    verb = folder / "verbs/agent-board"
    print(f"\n{marker} install", flush=True)
    size = int(sys.stdin.buffer.readline())
    archive = sys.stdin.buffer.read(size)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # One that is there may have lost its Python, as when a pod's image is changed.
            if len(archive) == size and (not verb.exists() or _fails(str(verb), "--version")):
                install(folder, archive, list(compiled))
        os.execv(verb, ["agent-board", "pipe"])
    except OSError as error:
        print(
            f"\n{marker} agent-board could not be installed in {folder}: {error}. Install it there yourself"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
