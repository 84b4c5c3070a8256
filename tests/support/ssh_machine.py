"""A machine of its own behind real sshd: a bubblewrap sandbox with its own users, files, pids and network.

It opens no TCP port. Its first process runs `sshd -i` for each connection to a Unix socket, which ssh reaches
through a ProxyCommand that can also delay, freeze or cut the link. This file runs inside too, so it imports
only the standard library.
"""

import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

PYTHON = "/usr/bin/python3"  # It runs inside too, where only /usr is certain to be.
HERE = Path(__file__).resolve()


class SshMachine:
    def __init__(self, folder, *, bwrap, sshd, share=(), ports=(), env=None):
        """`share` is seen read-only, at the same paths. `ports` of this host's loopback appear on its own."""
        self.dir = Path(folder).resolve()  # Keep it short: it holds Unix sockets.
        self.name, self.config, self.disk = self.dir.name, self.dir / "ssh_config", self.dir / "home"
        self.bwrap, self.sshd = str(bwrap), Path(sshd)
        self.home = f"/home/{self.name}"  # `disk` as the machine sees it
        self.share, self.ports, self.env = list(map(str, share)), list(ports), dict(env or {})

    def ssh(self, *options):
        return [self._beside_sshd("ssh"), "-F", str(self.config), *options, self.name]

    def _beside_sshd(self, name):
        return shutil.which(name) or str(self.sshd.with_name(name))

    def run(self, command, **options):
        options = {"capture_output": True, "text": True, "timeout": 120, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run([*self.ssh(), command], **options)

    def link(self, state):
        """The state "cut" closes connections. "frozen" passes nothing and says nothing, like a sleeping laptop."""
        (self.dir / "link.new").write_text(str(state))
        (self.dir / "link.new").replace(self.dir / "link")

    def power_on(self):
        self._write_files()
        ready, told = os.pipe()
        keeper = subprocess.Popen(
            [PYTHON, "-IS", HERE, "_keep", self.dir, json.dumps(self.ports), *self._bwrap()],
            stdin=subprocess.DEVNULL,
            stdout=told,
            stderr=(self.dir / "log").open("a"),
            start_new_session=True,
        )
        os.close(told)
        (self.dir / "pid").write_text(str(keeper.pid))
        threading.Thread(target=keeper.wait, daemon=True).start()
        with os.fdopen(ready) as answer:
            assert answer.readline() == "up\n", (self.dir / "log").read_text()

    def power_off(self):
        """Kills the keeper. That ends the pid namespace, and so every process on the machine."""
        with suppress(OSError):
            pid = int((self.dir / "pid").read_text())
            (self.dir / "pid").unlink()
            if bytes(self.dir) in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, signal.SIGKILL)
                for _ in range(500):  # until the machine's socket refuses
                    _connect(str(self.dir / "rig/ssh.sock")).close()
                    time.sleep(0.01)

    def _write_files(self):
        rig = self.dir / "rig"
        for folder in (self.disk, rig):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        for key in (rig / "host_key", self.dir / "key"):
            if not key.exists():
                subprocess.run(
                    [self._beside_sshd("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True
                )
        shutil.copy(self.dir / "key.pub", rig / "authorized_keys")
        (self.dir / "known_hosts").write_text(f"{self.name} {(rig / 'host_key.pub').read_text()}")
        (rig / "passwd").write_text(f"dev:x:1000:1000::{self.home}:/bin/bash\n")
        (rig / "group").write_text("dev:x:1000:\n")  # With a `tty` group, sshd dies in chown of a terminal.
        env = " ".join(f'"{k}={v}"' for k, v in {"XDG_RUNTIME_DIR": "/run/user", **self.env}.items())
        (rig / "sshd_config").write_text(
            "HostKey /rig/host_key\nAuthorizedKeysFile /rig/authorized_keys\nStrictModes no\nUsePAM no\n"
            "UseDNS no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nLogLevel ERROR\n"
            f"Subsystem sftp internal-sftp\nSetEnv {env}\n"
        )
        proxy = shlex.join([PYTHON, "-IS", str(HERE), "_link", str(self.dir)])
        self.config.write_text(
            f"Host {self.name}\n User dev\n IdentityFile {self.dir}/key\n IdentitiesOnly yes\n"
            f" IdentityAgent none\n UserKnownHostsFile {self.dir}/known_hosts\n BatchMode yes\n"
            f" KexAlgorithms curve25519-sha256\n ProxyCommand {proxy}\n"
        )
        self.link("up")

    def _bwrap(self):
        rig = self.dir / "rig"
        argv = [self.bwrap, "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--die-with-parent",
                "--hostname", self.name, "--clearenv", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
                "--dir", "/var/tmp", "--perms", "0700", "--dir", "/run/user"]  # fmt: skip
        for top in ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"):
            argv += (
                ["--symlink", Path(top).readlink(), top]
                if Path(top).is_symlink()
                else ["--ro-bind-try", top, top]
            )
        for path in self.share:
            argv += ["--ro-bind", path, path]
        return [*argv, "--bind", self.disk, self.home, "--bind", rig, "/rig", "--ro-bind", HERE, "/run/rig.py",
                "--ro-bind", rig / "passwd", "/etc/passwd", "--ro-bind", rig / "group", "/etc/group",
                "--chdir", "/", PYTHON, "-IS", "/run/rig.py", "_boot", json.dumps(self.ports), self.sshd]  # fmt: skip


def _connect(address):
    sock = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
    sock.connect(address)
    return sock


def _serve(address, handle):
    if isinstance(address, str):
        Path(address).unlink(missing_ok=True)
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
    listener = socket.create_server(address, family=family)

    def accept():
        while True:
            threading.Thread(target=handle, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def relay(address, to):
    """Passes each connection on. An address is a Unix socket's path, or a host and a port."""

    def handle(near):
        with suppress(OSError), near, _connect(to) as far:
            _copy({near.fileno(): far.fileno(), far.fileno(): near.fileno()}, lambda: "up")

    _serve(address, handle)


def _copy(routes, state):
    due = []
    while (now := state()) != "cut":
        if now == "frozen":
            time.sleep(0.05)
            continue
        wait = max(due[0][0] - time.monotonic(), 0) if due else 0.05
        for source in select.select(list(routes), [], [], wait)[0]:
            data = os.read(source, 1 << 16)
            due.append((time.monotonic() + (float(now) if now[0].isdigit() else 0), routes[source], data))
            if not data:
                del routes[source]
        while due and due[0][0] <= time.monotonic() and state() != "frozen":
            _, target, data = due.pop(0)
            if not data:
                return
            while data:
                data = data[os.write(target, data) :]


def _main(verb, *args):
    if verb == "_keep":  # outside: the machine lives as long as this does
        for port in json.loads(args[1]):
            relay(f"{args[0]}/rig/{port}.sock", ("127.0.0.1", port))
        machine = subprocess.Popen(args[2:])
        os.close(1)
        machine.wait()
    elif verb == "_boot":  # inside: an inetd

        def sshd(peer):
            with peer:
                child = subprocess.Popen([args[1], "-ief", "/rig/sshd_config"], stdin=peer, stdout=peer)
            child.wait()

        for port in json.loads(args[0]):
            relay(("127.0.0.1", port), f"/rig/{port}.sock")
        _serve("/rig/ssh.sock", sshd)
        print("up", flush=True)
        threading.Event().wait()
    elif verb == "_link":  # ssh's ProxyCommand
        with suppress(OSError), _connect(f"{args[0]}/rig/ssh.sock") as far:
            state = (lambda: "up") if os.environ.get("TEST_LINK") else Path(args[0], "link").read_text
            _copy({0: far.fileno(), far.fileno(): 1}, state)


if __name__ == "__main__":
    _main(*sys.argv[1:])
