"""The hidden `pipe` verb, by which a hub reaches a machine's supervisor through standard input and output."""

import json
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict

import click

from ..domain.errors import Refusal
from ..protocol.links import LINK, MARKER, RESTART_THERE
from ..protocol.request import Json
from ..protocol.transport.address import this_environment
from .pipe_ends import OrdinaryEnd, PodEnd, SlurmEnd, await_supervisor


@click.command(hidden=True)
@click.option("--speaks", type=int, help="Only exit with 0 if this is the number of its link protocol.")
@click.option("--in-job", is_flag=True, help="Only pass bytes on, for the pipe on a login node.")
def pipe(speaks: int | None, in_job: bool) -> None:
    if speaks is not None:
        sys.exit(speaks != LINK)
    try:
        connection = await_supervisor() if in_job else _answer_hub()
    except (Refusal, OSError) as error:
        _write(json.dumps({"error": str(error)}).encode() + b"\n")
        return
    threading.Thread(target=_pass_on_input, args=[connection], daemon=True).start()
    with suppress(OSError):
        while data := connection.recv(1 << 18):
            _write(data)


def _answer_hub() -> socket.socket:
    """Returns a connection to the supervisor, once that has greeted the hub."""
    _write(f"\n{MARKER} ready\n".encode())
    hello = json.loads(sys.stdin.buffer.readline())
    # A supervisor that starts after a reboot resumes its sessions in its own environment.
    os.environ.update(hello["variables"])
    end = SlurmEnd(hello["slurm"]) if hello["slurm"] else PodEnd() if hello["is_pod"] else OrdinaryEnd()
    connection, greeting = _link(end, hello)
    if json.loads(greeting).get("link", LINK) < LINK:
        # It was started by the installation that an earlier hub sent.
        end.replace_supervisor()
        connection, greeting = _link(end, hello)
    _write(greeting)
    return connection


def _link(end: OrdinaryEnd, hello: Json) -> tuple[socket.socket, bytes]:
    """Returns a connection to the supervisor, and the line that it has answered with."""
    line = json.dumps(hello | {"environment": asdict(this_environment())}).encode() + b"\n"
    # One that is just leaving hangs up, as a clerk does for its job.
    for pause in (0.2, 0.5, 2):
        connection = end.connect()
        with suppress(ConnectionError), connection.makefile("rb", buffering=0) as answers:
            connection.sendall(line)
            if greeting := answers.readline():
                return connection, greeting
        connection.close()
        time.sleep(pause)
    if hello["slurm"]:
        # The hub shows what srun has said.
        sys.exit()
    raise Refusal(f"its supervisor is of an earlier version. {RESTART_THERE}")


def _pass_on_input(connection: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, 1 << 18):
            connection.sendall(data)
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _write(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]
