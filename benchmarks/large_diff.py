"""Measures the memory that it takes to pipe a large diff. DIFF_MEGABYTES sets its size."""

import os
import subprocess
import threading
from collections import Counter
from contextlib import suppress

import psutil
from instruments import now, repository
from support.rig import COMMAND, Rig, rigged

MEGABYTES = int(os.environ.get("DIFF_MEGABYTES", 200))


def diff() -> None:
    # Git itself holds the whole of the file that it is at, so one large file is a case of its own.
    for files in (MEGABYTES, 1):
        with rigged() as rig:
            repository(rig)
            row = rig.finish("true", "--shell", "--worktree")
            for number in range(files):
                with open(f"{row['cwd']}/large{number}.txt", "w") as file:  # noqa: PTH123
                    file.writelines(f"{line:099}\n" for line in range(MEGABYTES * 10_000 // files))
            _pipe(rig, row["id"], files)


def _pipe(rig: Rig, session: str, files: int) -> None:
    supervisor, peaks, done = psutil.Process(rig.address.pid()), Counter[str](), threading.Event()
    before, began, size = supervisor.memory_info().rss, now(), 0

    def watch(verb: psutil.Process) -> None:
        while not done.wait(0.005):
            for name, processes in (
                ("verb", [verb]),
                ("supervisor", [supervisor]),
                ("git", supervisor.children()),
            ):
                with suppress(psutil.Error):
                    peaks[name] = max(peaks[name], sum(each.memory_info().rss for each in processes))

    with subprocess.Popen([COMMAND, "diff", session], env=rig.env, stdout=subprocess.PIPE) as verb:
        watcher = threading.Thread(target=watch, args=(psutil.Process(verb.pid),))
        watcher.start()
        while piece := verb.stdout.read(1 << 20):
            size += len(piece)
    seconds = now() - began
    done.set()
    watcher.join()
    assert verb.returncode == 0 and size > MEGABYTES * 1e6
    print(
        f"Diff of {size / 1e6:.0f} MB in {files} files, piped: {seconds:.1f} s; peak memory of the verb "
        f"{peaks['verb'] / 1e6:.0f} MB, of the supervisor {peaks['supervisor'] / 1e6:.0f} MB "
        f"({before / 1e6:.0f} MB before), of git {peaks['git'] / 1e6:.0f} MB"
    )
