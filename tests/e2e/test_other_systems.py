"""What differs on macOS and on NFS, shown on Linux by standing in for the system calls."""

import plistlib
import sys

import psutil
import pytest
from support.rig import alive, bash

# Python runs this at the start of every process of ours.
STAND_INS = """
import errno, fcntl, os, resource
import psutil

# macOS.
del resource.prlimit
resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

def environ(process):
    if process.pid % 2:
        raise SystemError("proc_environ returned a result with an exception set")
    return {}

psutil.Process.environ = environ

# NFS.
def flock(file, operation, real=fcntl.flock):
    if operation & fcntl.LOCK_EX and fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, "Bad file descriptor")
    real(file, operation)

fcntl.flock = flock
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for other systems")
@pytest.mark.no_short_cuts
def test_sessions_run_and_stop_under_the_rules_of_macos_and_nfs(rig, model):
    (rig.home / "sitecustomize.py").write_text(STAND_INS)
    rig.env["PYTHONPATH"] = str(rig.home)
    orphan = "sleep 300 >/dev/null 2>&1 & echo $! > {}"
    model.on("task", bash(orphan.format("of-tool")), "Started")
    session = rig.finish("task")["id"]
    job = rig.finish(orphan.format("of-job"), "--shell")["id"]
    of_tool, of_job = (int((rig.project / name).read_text()) for name in ("of-tool", "of-job"))
    assert psutil.Process(rig.address.pid()).rlimit(psutil.RLIMIT_NOFILE)[0] > 256
    assert alive(of_tool)
    rig.cli("stop", session)
    assert not alive(of_tool)
    assert alive(of_job)
    rig.cli("stop", job)
    assert not alive(of_job)


def test_the_plist_keeps_launchd_from_throttling_it_or_cutting_a_stop_short(rig):
    plist = plistlib.loads(rig.cli("supervisor", "unit", "--format", "launchd").stdout.encode())
    assert (plist["ProcessType"], plist["ExitTimeOut"]) == ("Interactive", 60)
    assert plist["StandardErrorPath"] == f"{rig.home}/Library/Logs/agent-board.log"
