"""Other machines for a rig, each behind real sshd. Neither side can see the other's home.

`machines.add("box")` starts one and adds it to the board. It has real Pi, which reaches the scripted model.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.rig import CHECKOUT, COMMAND, TOOLS, eventually
from support.ssh_machine import SshMachine


def _tool(name, folder, *others):
    places = os.pathsep.join([os.environ["PATH"], *others, str(TOOLS / folder / "bin")])
    return shutil.which(name, path=places) or pytest.skip(f"{name} is not installed")


class Box(SshMachine):
    def __init__(self, rig, name, *, has_board, has_bubblewrap):
        bwrap, sshd = _tool("bwrap", "bubblewrap"), _tool("sshd", "openssh", "/usr/sbin")
        home = f"/home/{name}"
        variables = {
            "PATH": f"{home}/bin:/usr/bin:/bin",
            "PI_OFFLINE": "1",
            "LANG": "C.UTF-8",
            "TEST_MACHINES": str(rig.home),
            "GIT_CONFIG_NOSYSTEM": "1",
            # Pi caches its compiled code there, and the machine's /tmp does not outlast its power.
            "NODE_COMPILE_CACHE": f"{home}/.cache/node",
        }
        real_pi = TOOLS / f"pi-{rig.pi_version}" / "bin" / "pi"
        _exec, node, pi, _arguments = shlex.split(real_pi.read_text(), comments=True)
        shared = {CHECKOUT, TOOLS.resolve(), Path(sys.base_prefix), Path(node).resolve().parent}
        shared = sorted(each for each in shared if not each.is_relative_to("/usr"))
        super().__init__(
            rig.home / name, bwrap=bwrap, sshd=sshd, share=shared, ports=[rig.model.port], env=variables
        )
        self.agent, self.store = self.disk / ".pi/agent", self.disk / ".pi/agent/agent-board"
        rig.model.install(self.agent)
        self.script("pi", f'exec "{node}" --no-opt --single-threaded-gc "{pi}" "$@"')
        self.script("bwrap", f'exec "{bwrap}" "$@"' if has_bubblewrap else "exit 1")
        for tool in filter(None, map(shutil.which, ("git-lfs", "git-crypt"))):
            self.script(Path(tool).name, f'exec "{tool}" "$@"')
        if has_board:
            self.script("agent-board", f'exec "{COMMAND}" "$@"')
        # As people's do, its login scripts print.
        (self.disk / ".profile").write_text('echo "Welcome to $(hostname)"\nPATH="$HOME/bin:$PATH"\n')

    def script(self, name, body):
        path = self.disk / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def path(self, there):
        """A path in the machine's home, as the test sees it."""
        return self.disk / Path(there).relative_to(self.home)

    def inside(self, command):
        """Runs a command there, whatever the state of the link."""
        done = self.run(command, env={**os.environ, "TEST_LINK": "up"})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def rows(self):
        """The sessions that its own store has."""
        return json.loads(self.inside("agent-board list --all --json"))

    def kill_supervisor(self):
        pid = json.loads((self.store / "supervisor.lock").read_text())["pid"]
        self.inside(f"kill -9 {pid} || true")

    def log(self):
        file = self.store / "supervisor.log"
        return file.read_text() if file.exists() else ""

    def text_of_home(self):
        """All that is in its home's files, but for what git has compressed."""
        files = (path for path in self.disk.rglob("*") if path.is_file() and ".cache" not in path.parts)
        return b"\n".join(path.read_bytes() for path in files).decode(errors="replace")


class Machines:
    def __init__(self, rig):
        self._rig = rig
        self.boxes = {}
        ssh = _tool("ssh", "openssh")
        if subprocess.run(
            [_tool("bwrap", "bubblewrap"), "--unshare-all", "--dev-bind", "/", "/", "true"]
        ).returncode:
            pytest.skip("bubblewrap can't make a machine here")
        # The user's own ssh reads no config from $HOME, but from the home that the system gives them.
        (rig.home / "ssh_config").write_text(f"Include {rig.home}/*/ssh_config\n")
        rig.script("ssh", f'exec "{ssh}" -F "{rig.home}/ssh_config" "$@"')
        rig.env["TEST_MACHINES"] = str(rig.home)
        rig.env["PATH"] = f"{rig.home}/bin:{rig.env['PATH']}"

    def start(self, name="box", *, has_board=True, has_bubblewrap=True):
        box = self.boxes[name] = Box(self._rig, name, has_board=has_board, has_bubblewrap=has_bubblewrap)
        box.power_on()
        return box

    def add(self, name="box", *flags, **options):
        box = self.start(name, **options)
        self._rig.cli("machine", "add", name, "--ssh", name, *flags)
        return box

    def listed(self, name="box"):
        machines = json.loads(self._rig.cli("machine", "list", "--json").stdout)
        return next(each for each in machines if each["name"] == name)

    def cut(self, box):
        """Returns once the hub knows."""
        box.link("cut")
        eventually(lambda: not self.listed(box.name)["connected"], "the link to be missed")

    def mend(self, box):
        box.link("up")
        self._rig.cli("machine", "connect", box.name)

    def close(self):
        for box in self.boxes.values():
            box.power_off()
            print(box.log()[-6000:])
        for box in self.boxes.values():
            assert "Traceback" not in box.log(), box.log()
