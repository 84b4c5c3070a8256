"""Runs a verb in a process of its own, forked from a Python that has imported the verbs already.

Most of a verb's processor time goes on imports, and the tests run verbs by the thousand. The fork takes on
the test's arguments, environment, directory and streams, and then calls the command's own `main`.

The tests import this module. It also runs as a script, which is the Python that forks.
"""

import atexit
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from tempfile import TemporaryFile

# Python reads these as it starts, so each set of values needs a Python of its own.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")


def run_warm(command, *, env, cwd, timeout):
    """Like `subprocess.run` with no input and with the output captured as text."""
    server = _server(frozenset(item for item in env.items() if item[0].startswith(_READ_AT_START)))
    ours, theirs = socket.socketpair()
    with ours, ours.makefile() as answers, TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        with theirs:
            socket.send_fds(server, [b"."], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        ours.settimeout(timeout)
        ours.sendall(json.dumps([command, env, str(cwd)], default=os.fspath).encode() + b"\n")
        pid = int(answers.readline())
        try:
            status = int(answers.readline())
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


@cache
def _server(variables):
    """Starts the Python that forks, and returns a socket to it. It ends when that is closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            env=dict(variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    # These run in the opposite order.
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _fork_for_each_request(requests):
    """Returns only in a fork, which is then ready to run its verb."""
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            requests.close()
            return _become_verb(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    sys.exit()


def _become_verb(channel, stdout, stderr):
    """Forks again. The parent stays behind to tell the test the verb's pid, and then its exit status."""
    with socket.socket(fileno=channel) as test, test.makefile() as lines:
        sys.argv, env, cwd = json.loads(lines.readline())
        if pid := os.fork():
            with suppress(OSError):
                test.sendall(b"%d\n" % pid)
                test.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    for descriptor, standard in ((stdout, 1), (stderr, 2)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)


if __name__ == "__main__":
    from agent_board.cli.main import agent_board, main

    for verb in agent_board.list_commands(None):
        agent_board.get_command(None, verb)
    for module in ("agent_board.protocol.blocking_client", "encodings.idna", "wcwidth"):
        importlib.import_module(module)
    # Or each fork would copy all of this, by looking through it for garbage.
    gc.freeze()
    _fork_for_each_request(socket.socket(fileno=int(sys.argv[1])))
    main()
