"""How a verb reaches the supervisor of the store that its environment selects."""

from typing import TYPE_CHECKING

import click

from ..pi.folders import store_folder
from ..protocol.transport.address import Address, this_environment
from ..protocol.transport.routes import LocalRoute
from ..protocol.watching import Show

if TYPE_CHECKING:
    from ..domain.session.commands import Command
    from ..protocol.rows import RowJson
    from ..protocol.transport.blocking_client import Client


def address() -> Address:
    """Returns the address of the store that this process's environment selects."""
    return Address(store_folder(this_environment()))


def client() -> "Client":
    """Returns the one client of this run of the command, which is closed when the verb ends."""
    from ..protocol.transport.blocking_client import Client

    context = click.get_current_context().find_root()
    if context.obj is None:
        context.obj = Client(LocalRoute(address()))
        context.call_on_close(context.obj.close)
    connection: Client = context.obj
    return connection


def act(session: str, command: "Command") -> "RowJson":
    """Gives a session a command, and returns the session as it is afterwards."""
    from ..protocol.sessions import Act

    return client().ask(Act(session, command))


def shown(session: str) -> "RowJson":
    """Returns the session that an id, the start of one or a name refers to."""
    return client().ask(Show(session))
