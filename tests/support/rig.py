"""A scratch home with real Pi, the scripted model and a store of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from agent_board.demo.model import call, serving
from agent_board.domain.environment import Environment
from agent_board.pi.messages import parse, text_of
from agent_board.protocol.transport.address import Address
from agent_board.protocol.transport.blocking_client import Connection
from agent_board.protocol.transport.frames import Lost
from agent_board.protocol.watching import Show

from support.pi_launcher import write_launcher
from support.warm_starts import run_warm

CHECKOUT = Path(__file__).parents[2]
ASK = call("board_ask", question="Which colour?", options=["red", "blue"])
TOOLS = CHECKOUT / ".tools"
NEWEST_PI, OLDEST_PI = "1.11.0", "1.0.3"
COMMAND = str(Path(sys.executable).with_name("agent-board"))
# Generous, as it only bounds a failure. Lower it while debugging one.
PATIENCE = float(os.environ.get("TEST_PATIENCE", 90))


def eventually(condition, what="a condition"):
    deadline, pause = time.monotonic() + PATIENCE, 0.02
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what() if callable(what) else what}"
        time.sleep(pause)
        # Looking takes processor time from the Pi that is being waited for.
        pause = min(pause * 1.5, 0.15)
    return result


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def bash(command):
    return call("bash", command=command)


class Rig:
    def __init__(self, home, model, pi_version, quick=False):
        """A `quick` rig takes the short cuts of pi_launcher.py and warm_starts.py. A benchmark must not."""
        self.home, self.model, self.pi_version, self._quick = home, model, pi_version, quick
        self.agent, self._settings = home / "agent", ""
        self.store = self.agent / "agent-board"
        self.project, self.trees = home / "project", home / "agent-board-worktrees"
        self.pi = TOOLS / f"pi-{pi_version}" / "bin" / "pi"
        assert self.pi.exists(), "Run the tests through scripts/test, which installs Pi."
        if quick:
            real, self.pi = self.pi, home / "launcher" / "pi"
            write_launcher(self.pi, real=real, agent=self.agent, kept=TOOLS / "cache" / f"pi-{pi_version}")
        for folder in (self.project, home / "run", self.store):
            folder.mkdir(parents=True)
        model.install(self.agent)
        self.address = Address(self.store)
        self.env = {
            "PATH": f"{self.pi.parent}:{os.environ['PATH']}",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "XDG_RUNTIME_DIR": str(home / "run"),
            # Pi caches compiled code in the temporary folder; sharing it halves each start.
            "TMPDIR": str(TOOLS / "cache"),
            "PI_CODING_AGENT_DIR": str(self.agent),
            "PI_OFFLINE": "1",
            "AGENT_BOARD_SUMMARY_MODEL": "off",
            "GIT_CONFIG_NOSYSTEM": "1",
            # Keeps a real systemd-inhibit from reaching the system.
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={home}/no-bus",
            "TEST_RIG": str(home),
        }
        (TOOLS / "cache").mkdir(exist_ok=True)
        (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")

    def cli(self, *arguments, status=0, env=None, cwd=None, **options):
        command = [COMMAND, *map(str, arguments)]
        common = {"env": self.env | (env or {}), "cwd": cwd or self.project, "timeout": PATIENCE * 2}
        if self._quick and not options:
            done = run_warm(command, **common)
        else:
            options = options or {"stdin": subprocess.DEVNULL}
            done = subprocess.run(command, capture_output=True, text=True, **common, **options)
        assert status is None or done.returncode == status, (
            f"{arguments}: {done.returncode}\n{done.stdout}{done.stderr}"
        )
        return done

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(
            [COMMAND, *arguments], env=self.env, cwd=self.project, text=True, **pipes | options
        )

    def refused(self, *arguments, **options):
        """The one line that a refusal prints."""
        done = self.cli(*arguments, status=1, **options)
        assert len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr

    def run(self, prompt, *flags, **options):
        return self.cli("run", *flags, "--", prompt, **options).stdout.strip()

    def finish(self, prompt, *flags, **options):
        return self.settled(self.run(prompt, *flags, **options))

    def ask(self, request):
        with socket.socket(socket.AF_UNIX) as sock:
            sock.connect(str(self.address.socket))
            connection = Connection(sock)
            connection.greet(Environment(self.env))
            return connection.ask(request)

    def show(self, session):
        # Straight from the socket, as polling through the verb would starve Pi of the two cores.
        with suppress(OSError, Lost):
            return self.ask(Show(session))
        return json.loads(self.cli("show", session, "--json").stdout)

    def rows(self, *arguments):
        return json.loads(self.cli("list", "--json", *arguments).stdout)

    def until(self, session, condition=lambda row: True, **fields):
        def matching():
            row = self.show(session)
            return row if fields.items() <= row.items() and condition(row) else None

        return eventually(matching, lambda: f"{fields} in {self.show(session)}")

    def settled(self, session):
        return self.until(session, lambda row: row["state"] not in ("queued", "working"))

    def entries(self, session):
        path = Path(self.show(session)["session_file"])
        return list(filter(None, map(parse, path.read_bytes().split(b"\n")))) if path.exists() else []

    def said(self, session, role="user"):
        messages = [entry["message"] for entry in self.entries(session) if "message" in entry]
        return [text_of(message["content"]) for message in messages if message["role"] == role]

    def configure(self, text):
        (file := self.store / "config.toml").touch(0o600)
        file.write_text(self._settings + text)

    def configured(self):
        """The test's own settings, with what the board has added to them."""
        return (self.store / "config.toml").read_text().removeprefix(self._settings)

    def left_in_trees(self):
        """What is in the folder of worktrees, once the deleting that goes on behind a verb is over."""
        eventually(lambda: not list(self.trees.glob("*.removing")), "the deleting to end")
        return list(self.trees.glob("*"))

    def always_configure(self, text):
        self._settings = text
        self.configure("")

    def pi_settings(self, **values):
        path = self.agent / "settings.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | values))

    def extension(self, body, folder=None):
        folder = (folder or self.agent) / "extensions"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"e{len(list(folder.iterdir()))}.ts").write_text(
            f"export default function (pi) {{ {body} }}"
        )

    def script(self, name, body):
        path = self.home / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def fake_pi(self, body):
        """A Pi that passes the checks and does `body` as a worker. $PI is the real one."""
        return {
            "AGENT_BOARD_PI": self.script(
                "fake-pi", f'PI="{self.pi}"\n[ "$1" = --mode ] || exec "$PI" "$@"\n{body}'
            )
        }

    def git(self, *arguments, cwd=None):
        options = {"cwd": cwd or self.project, "env": self.env, "capture_output": True, "text": True}
        done = subprocess.run(["git", *map(str, arguments)], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files, cwd=None, message=None):
        for name, text in files.items():
            path = Path(cwd or self.project, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.git("add", "-A", cwd=cwd)
        self.git("commit", "-m", message or "Add " + ", ".join(files), cwd=cwd)

    def trust(self, decisions):
        (self.agent / "trust.json").write_text(
            json.dumps({str(path): value for path, value in decisions.items()})
        )

    def gate(self, name="gate"):
        return Gate(self.home / name)

    def kill_supervisor(self, number=signal.SIGKILL):
        pid = self.address.pid()
        os.kill(pid, number)
        eventually(lambda: not alive(pid), "the supervisor to exit")

    def processes(self, where=lambda _: True):
        """Look into a process in `where` only: it may end at any moment, and is then left out."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = process.environ().get("TEST_RIG") == str(self.home)
                if ours and alive(process.pid) and where(process):
                    found.append(process)
        return found

    def freeze(self):
        """Suspends every process, so that all can be ended as at one moment."""
        frozen = set()
        while running := set(self.processes()) - frozen:
            for process in running:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            frozen |= running

    def log(self):
        return self.address.log_file.read_text() if self.address.log_file.exists() else ""

    def close(self):
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()


class Gate:
    """A tool call that runs until the test lets it finish."""

    def __init__(self, path):
        self._open, self._entered = path.with_suffix(".open"), path.with_suffix(".entered")
        self.command = (
            f"echo $$ >> {self._entered}; until [ -e {self._open} ]; do sleep 0.05; done; echo through"
        )
        self.turn = bash(self.command)

    def pids(self):
        return list(map(int, self._entered.read_text().split())) if self._entered.exists() else []

    def reached(self, times=1):
        eventually(lambda: len(self.pids()) >= times, "the tool to start")
        return self.pids()[-1]

    def open(self):
        self._open.touch()


@contextmanager
def rigged(pi_version=NEWEST_PI, quick=False):
    # Short, as socket paths must be.
    home = Path(tempfile.mkdtemp(prefix="ab-", dir="/tmp")).resolve()
    with serving() as model:
        rig = Rig(home, model, pi_version, quick)
        try:
            yield rig
            assert "Traceback" not in rig.log(), rig.log()
        finally:
            rig.close()
            shutil.rmtree(home, ignore_errors=True)
