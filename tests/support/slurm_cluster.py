"""A real Slurm cluster of two nodes, in a network of its own. The test's own computer is its login node.

Each node has its own processes and runtime folder, and all share the files. Nothing outside that network can
reach the daemons, so they need no authentication. Run as a program, this file is the cluster's first process.
"""

import fcntl
import os
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

NODES = ("n1", "n2")
_CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
# A requeued job is held for this long.
AuthInfo=cred_expire=5
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/%n
SlurmctldPidFile={0}/controller.pid
SlurmdPidFile={0}/%n.pid
SlurmctldLogFile={0}/controller.log
SlurmdLogFile={0}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
PluginDir={1}
PlugStackConfig=/dev/null
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdTimeout=6
KillWait=10
ReturnToService=2
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=4
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=4
PartitionName=main Nodes=n1,n2 Default=YES State=UP
"""
_OWN_PROCESSES = ("--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


class SlurmCluster:
    def __init__(self, rig):
        import pytest

        from support.rig import TOOLS, eventually
        from support.ssh_machine import relay

        self._rig, self.folder = rig, rig.home / "slurm"
        programs = os.pathsep.join([f"{TOOLS}/slurm/bin", f"{TOOLS}/slurm/sbin"])
        if not shutil.which("slurmctld-wlm", path=programs):
            pytest.skip("Slurm is not installed")
        if os.geteuid() or subprocess.run(["unshare", "--net", *_OWN_PROCESSES, "true"]).returncode:
            pytest.skip("Slurm's daemons need root, and namespaces of their own")
        for name in ("state", *NODES):
            (self.folder / name).mkdir(parents=True)
        (plugins,) = TOOLS.glob("slurm/lib/*/slurm-wlm")
        libraries = f"{plugins}:{plugins.parent}"
        (self.folder / "slurm.conf").write_text(_CONFIG.format(self.folder, plugins))
        rig.env["SLURM_CONF"] = str(self.folder / "slurm.conf")
        relay(str(self.folder / "model.sock"), ("127.0.0.1", rig.model.port))
        self._first = subprocess.Popen(
            ["unshare", "--net", "--uts", *_OWN_PROCESSES, sys.executable, "-m", __name__, self.folder, str(rig.model.port)],
            env=rig.env | {"PATH": f"{programs}:{rig.env['PATH']}", "LD_LIBRARY_PATH": libraries},
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
        )  # fmt: skip
        network = self._first.stdout.readline().strip()
        for name in ("sbatch", "squeue", "scancel", "srun", "scontrol", "sinfo"):
            real = shlex.join(["env", f"LD_LIBRARY_PATH={libraries}", shutil.which(name, path=programs)])
            inside = f'[ "$(readlink /proc/self/ns/net)" = "{network}" ] && exec {real} "$@"'
            rig.script(name, f'{inside}\nexec nsenter --target {self._first.pid} --net --uts {real} "$@"')
        rig.env["PATH"] = f"{rig.home}/bin:{rig.env['PATH']}"
        eventually(
            lambda: self.run("sinfo", "-h", "-t", "idle", "-o", "%D", check=False) == "2", "two idle nodes"
        )

    def run(self, *command, check=True):
        done = subprocess.run(command, env=self._rig.env, cwd=self.folder, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def jobs(self):
        """The state and the node of each job that has not ended, by its id."""
        lines = self.run("squeue", "-h", "-t", "pending,running", "-o", "%i %T %B").splitlines()
        return {number: (state, node) for number, state, node in map(str.split, lines)}

    def open_partition(self, is_open=True):
        """While it is not, jobs are taken and stay pending."""
        self.run("scontrol", "update", "partition=main", f"state={'up' if is_open else 'down'}")

    def kill_node(self, name):
        print(name, file=self._first.stdin, flush=True)
        assert self._first.stdout.readline() == "killed\n"

    def close(self):
        self._first.kill()
        self._first.communicate()
        logs = [*self._rig.home.glob("agent-board-on-slurm/*/*.log")]
        for log in logs:
            print(log, log.read_text()[-4000:], sep="\n")
        assert not any("Traceback" in log.read_text() for log in logs)


def _bring_up_loopback():
    """Slurm looks addresses up with AI_ADDRCONFIG, which finds none while 127.0.0.1 is the only one."""
    set_flags, set_address, up = 0x8914, 0x8916, 0x1
    with socket.socket() as sock:
        fcntl.ioctl(sock, set_flags, struct.pack("16sh22x", b"lo", up))
        fcntl.ioctl(
            sock, set_address, struct.pack("16shH4s16x", b"lo:1", socket.AF_INET, 0, bytes([127, 0, 0, 2]))
        )


def _be_the_cluster(folder, port):
    from support.ssh_machine import relay

    socket.sethostname("localhost")
    _bring_up_loopback()
    relay(("127.0.0.1", int(port)), f"{folder}/model.sock")
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.Popen(["slurmctld-wlm", "-D"], **quiet)
    boot = 'mount -t tmpfs -o mode=700 run "$XDG_RUNTIME_DIR" && until scontrol ping; do sleep 0.1; done && slurmd-wlm -D -N $0 -d "$(command -v slurmstepd-wlm)"'
    nodes = {
        name: subprocess.Popen(["unshare", *_OWN_PROCESSES, "sh", "-c", boot, name], **quiet)
        for name in NODES
    }
    print(Path("/proc/self/ns/net").readlink(), flush=True)
    for name in sys.stdin:
        nodes[name.strip()].send_signal(signal.SIGKILL)
        print("killed", flush=True)


if __name__ == "__main__":
    _be_the_cluster(*sys.argv[1:])
