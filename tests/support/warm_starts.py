"""Runs a verb, and any supervisor that it starts, as a fork of a Python that has imported its code already.

Most of their processor time in a test goes on imports, and the tests run verbs by the thousand. The fork
takes on the arguments, environment, directory and streams that a new process would have had, and then calls
the program's own `main`.

The tests import this module. It also runs as a script, which is the Python that forks.
"""

import atexit
import ctypes
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryFile

# Python reads these as it starts, so each set of values needs a Python of its own.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
# A rig finds its processes by this variable. Others see only the environment that a process was started
# with, so the Python that forks starts with room for the value, and each fork writes its own there.
_RIG, _ROOM = "TEST_RIG", 200


def run_warm(command, *, env, cwd, timeout):
    """Like `subprocess.run` with no input and with the output captured as text."""
    server = _verb_server(frozenset(item for item in env.items() if item[0].startswith(_READ_AT_START)))
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        status = _run_fork(server, command, env, cwd, stdout.fileno(), stderr.fileno(), timeout)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


def _run_fork(server, command, env, cwd, stdout, stderr, timeout=None):
    """Has a server run its program in a fork, and returns the exit status."""
    ours, theirs = socket.socketpair()
    with ours, ours.makefile() as answers:
        with theirs:
            socket.send_fds(server, [b"."], [theirs.fileno(), stdout, stderr])
        ours.settimeout(timeout)
        ours.sendall(json.dumps([command, env, str(cwd)], default=os.fspath).encode() + b"\n")
        pid = int(answers.readline())
        try:
            return int(answers.readline())
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise


@cache
def _verb_server(variables):
    return _start_server(variables, _start_server(variables).fileno())


def _start_server(variables, *supervisor_server):
    """Starts a Python that forks, and returns a socket to it. It ends when that is closed.

    It forks verbs if it is given a socket to one that forks supervisors.
    """
    ours, theirs = socket.socketpair()
    with theirs:
        descriptors = [theirs.fileno(), *supervisor_server]
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, *map(str, descriptors)],
            env=dict(variables) | {_RIG: " " * _ROOM},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=descriptors,
        )
    # These run in the opposite order.
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _fork_for_each_request(requests):
    """Returns only in a fork, which is then ready to run its program."""
    # Or each fork would copy all that was imported, by looking through it for garbage.
    gc.freeze()
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            requests.close()
            return _become_program(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    sys.exit()


def _become_program(channel, stdout, stderr):
    """Forks again. The parent stays behind to tell the caller the program's pid, and then its exit status."""
    with socket.socket(fileno=channel) as caller, caller.makefile() as lines:
        sys.argv, env, cwd = json.loads(lines.readline())
        if pid := os.fork():
            with suppress(OSError):
                caller.sendall(b"%d\n" % pid)
                caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    for descriptor, standard in ((stdout, 1), (stderr, 2)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.POINTER(ctypes.c_char * _ROOM)
    getenv(_RIG.encode()).contents.value = os.fsencode(env[_RIG])
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)


def _run_or_fork_supervisor(run, server, command, **options):
    """Stands in for `subprocess.run` in a verb."""
    if "agent_board.actors" not in command:
        return run(command, **options)
    reading, writing = os.pipe()
    with Path(os.devnull).open("w") as nothing, os.fdopen(reading) as complaint:
        status = _run_fork(server, command[-2:], options["env"], Path.cwd(), nothing.fileno(), writing)
        os.close(writing)
        return subprocess.CompletedProcess(command, status, None, complaint.read())


def _serve_verbs(requests, supervisor_server):
    from agent_board.cli.main import agent_board, main

    for verb in agent_board.list_commands(None):
        agent_board.get_command(None, verb)
    for module in ("agent_board.protocol.transport.blocking_client", "encodings.idna", "wcwidth"):
        importlib.import_module(module)
    subprocess.run = partial(_run_or_fork_supervisor, subprocess.run, supervisor_server)
    _fork_for_each_request(requests)
    main()


def _serve_supervisors(requests):
    from agent_board.actors.__main__ import main

    importlib.import_module("agent_board.actors.process")
    _fork_for_each_request(requests)
    os.setsid()
    main()


if __name__ == "__main__":
    sockets = [socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:]]
    (_serve_verbs if len(sockets) == 2 else _serve_supervisors)(*sockets)
