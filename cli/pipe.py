"""The hidden `pipe` verb, by which a hub reaches a machine's supervisor through standard input and output."""

import json
import os
import socket
import sys
import threading
from contextlib import redirect_stdout, suppress
from dataclasses import asdict

import click

from ..domain.errors import Refusal
from ..protocol.links import LINK, MARKER, RESTART_THERE
from ..protocol.request import Json
from ..protocol.transport.address import this_environment
from ..protocol.transport.routes import open_socket
from .connection import address
from .supervisor import restart


@click.command(hidden=True)
@click.option("--speaks", type=int, help="Only exit with 0 if this is the number of its link protocol.")
def pipe(speaks: int | None) -> None:
    if speaks is not None:
        sys.exit(speaks != LINK)
    _write(f"\n{MARKER} ready\n".encode())
    hello = json.loads(sys.stdin.buffer.readline())
    # A supervisor that starts after a reboot resumes its sessions in its own environment.
    os.environ.update(hello.pop("variables"))
    try:
        connection, greeting = _link(hello)
        if json.loads(greeting).get("link", LINK) < LINK:
            # It was started by the installation that an earlier hub sent.
            with redirect_stdout(sys.stderr):
                click.get_current_context().invoke(restart)
            connection, greeting = _link(hello)
    except (Refusal, OSError) as error:
        _write(json.dumps({"error": str(error)}).encode() + b"\n")
        return
    threading.Thread(target=_pass_on_input, args=[connection], daemon=True).start()
    with suppress(OSError):
        _write(greeting)
        while data := connection.recv(1 << 18):
            _write(data)


def _link(hello: Json) -> tuple[socket.socket, bytes]:
    """Returns a connection to the supervisor, and the line that it has answered with."""
    connection = open_socket(address())
    connection.sendall(json.dumps(hello | {"environment": asdict(this_environment())}).encode() + b"\n")
    with connection.makefile("rb", buffering=0) as answers:
        if not (greeting := answers.readline()):
            raise Refusal(f"its supervisor is of an earlier version. {RESTART_THERE}")
    return connection, greeting


def _pass_on_input(connection: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, 1 << 18):
            connection.sendall(data)
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _write(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]
