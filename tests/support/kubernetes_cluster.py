"""A real Kubernetes cluster of one node, in namespaces of its own, with one volume and one image.

There is no registry, so the image is put together from this computer's Python, git, Node and Pi.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from support.rig import TOOLS, eventually
from support.ssh_machine import relay

IMAGE = "localhost/agents:1"
# The user namespace's root, as the host numbers it, and a pod's user within that.
_ROOT, _AGENT = 200_000, 1000
# A pod's way to its node.
_GATEWAY = "10.79.0.1"
_PROGRAMS = os.pathsep.join(
    str(TOOLS / each) for each in ("kubernetes/bin", "containers/bin", "containers/sbin")
)


class KubernetesCluster:
    def __init__(self, rig):
        if not all(shutil.which(each, path=_PROGRAMS) for each in ("kubelet", "containerd")):
            pytest.skip("Kubernetes is not installed. scripts/kubernetes does that")
        if os.geteuid():
            pytest.skip("Only root can give a cluster the user ids that it needs")
        self._rig, self._first = rig, None
        self.folder = Path(tempfile.mkdtemp(prefix="ab-cluster-", dir="/tmp"))
        self.volume = self.folder / "volume"

    def start(self):
        rig, folder, here = self._rig, self.folder, Path(__file__).parent
        _write_image(folder, rig)
        rig.model.install(agent := self.volume / ".pi/agent")
        (agent / "models.json").write_text((agent / "models.json").read_text().replace("127.0.0.1", _GATEWAY))
        relay(str(folder / "model.sock"), ("127.0.0.1", rig.model.port))
        for name in ("kubernetes.sh", "ssh_machine.py"):
            shutil.copy(here / name, folder)
        for path, owner in ((folder, _ROOT), (self.volume, _ROOT + _AGENT)):
            subprocess.run(["chown", "-R", f"{owner}:{owner}", path], check=True)
        inside = f"read _ && exec unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc bash kubernetes.sh {rig.model.port}"
        with (folder / "start.log").open("w") as log:
            self._first = first = subprocess.Popen(
                ["unshare", "--user", "sh", "-c", f"echo && read _ && exec sh -c {shlex.quote(inside + ' >&2')}"],
                user=_ROOT, group=_ROOT, extra_groups=[], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=log, env={"PATH": f"{_PROGRAMS}:/usr/sbin:/usr/bin", "HOME": str(folder)}, bufsize=0,
            )  # fmt: skip
        first.stdout.readline()
        for name in ("gid_map", "uid_map"):
            Path(f"/proc/{first.pid}/{name}").write_text(f"0 {_ROOT} 65536")
        first.stdin.write(b"\n\n")
        kubectl = shutil.which("kubectl", path=_PROGRAMS)
        rig.script("kubectl", f'exec nsenter --target {first.pid} --net "{kubectl}" "$@"')
        rig.env |= {"PATH": f"{rig.home}/bin:{rig.env['PATH']}", "KUBECONFIG": str(folder / "kubeconfig")}
        eventually(
            lambda: (folder / "kubelet.log").exists(), lambda: (folder / "start.log").read_text()[-2000:]
        )
        eventually(lambda: " Ready" in self.kubectl("get", "nodes"), "the node")
        place = {
            "hostPath": {"path": str(self.volume)},
            "capacity": {"storage": "20Gi"},
            "accessModes": ["ReadWriteOnce"],
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": place}
        self.kubectl("apply", "--filename=-", input=json.dumps(volume))

    def kubectl(self, *arguments, **options):
        done = subprocess.run(
            ["kubectl", *arguments], env=self._rig.env, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def names(self, kind):
        return self.kubectl("get", kind, "--output=name").split()

    def close(self):
        if self._first:
            self._first.kill()
            self._first.communicate()
        logs = [each.read_text() for each in self.volume.glob(".pi/agent/agent-board/supervisor.log")]
        print(*logs)
        eventually(lambda: not subprocess.run(["rm", "-rf", self.folder]).returncode)
        assert not any("Traceback" in each for each in logs)


def _write_image(folder, rig):
    _exec, node, *_ = shlex.split((TOOLS / f"pi-{rig.pi_version}/bin/pi").read_text(), comments=True)
    python = Path("/usr/bin/python3").resolve()
    programs = [python, *map(Path, ("/usr/bin/git", "/usr/bin/bash", "/usr/bin/dash", node))]
    standard_library = Path("/usr/lib", python.name)
    linked = subprocess.run(
        ["ldd", *programs, *standard_library.rglob("*.so")], capture_output=True, text=True
    ).stdout
    libraries = {Path(os.path.normpath(each)) for each in re.findall(r"(/\S+) \(0x", linked)}
    with tarfile.open(folder / "layer.tar", "w") as layer:

        def add(name, kind, **fields):
            entry = tarfile.TarInfo(name)
            for field, value in {"type": kind, "mode": 0o1777, **fields}.items():
                setattr(entry, field, value)
            layer.addfile(entry)

        for file in {*programs, *libraries}:
            layer.add(file.resolve(), str(file))
        for whole in (standard_library, "/usr/lib/git-core", TOOLS / f"pi-{rig.pi_version}"):
            layer.add(whole)
        layer.add(busybox := shutil.which("busybox", path=_PROGRAMS), "usr/bin/busybox")
        applets = subprocess.run([busybox, "--list"], capture_output=True, text=True).stdout.split()
        links = {f"usr/bin/{each}": "busybox" for each in applets if each not in ("busybox", "sh")}
        links |= {"bin": "usr/bin", "usr/bin/sh": "dash", "usr/bin/python3": python.name}
        for name, target in (links | {"usr/bin/pi": str(TOOLS / f"pi-{rig.pi_version}/bin/pi")}).items():
            add(name, tarfile.SYMTYPE, linkname=target)
        add("tmp", tarfile.DIRTYPE)
    with (folder / "layer.tar").open("rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    variables = ["PATH=/usr/bin", "PI_OFFLINE=1", "LANG=C.UTF-8"]
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "os": "linux",
        "config": {"Cmd": ["sleep", "inf"], "Env": variables, "User": str(_AGENT)},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "manifest.json").write_text(
        json.dumps([{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}])
    )
    subprocess.run(
        ["tar", "--remove-files", "-cf", "image.tar", "config.json", "manifest.json", "layer.tar"],
        cwd=folder,
        check=True,
    )
