"""Answers the requests that are about the client itself: its environment, and what it wants remembered."""

from collections.abc import Mapping
from contextlib import suppress

from ...domain.errors import Refusal
from ...protocol.messages.connection import Hello, Recall, Remember
from ..live_settings import LiveSettings
from ..persister import Persister
from .request_table import ConnectedClient, RequestTable

# Begins the key of each record that the board has stored, such as a draft.
_PREFIX = "board/"


def add_client_requests(
    table: RequestTable, settings: LiveSettings, persister: Persister, records: Mapping[str, object]
) -> None:
    remembered = {
        key.removeprefix(_PREFIX): value for key, value in records.items() if key.startswith(_PREFIX)
    }

    async def hello(request: Hello, client: ConnectedClient) -> None:
        client.environment = request.environment
        # A wrong file refuses only a dispatch, so that sessions can still be stopped.
        with suppress(Refusal):
            settings.reload()

    async def remember(request: Remember, _: ConnectedClient) -> None:
        await persister.save_records({_PREFIX + request.key: request.value})
        remembered[request.key] = request.value

    async def recall(_: Recall, __: ConnectedClient) -> dict[str, object]:
        return dict(remembered)

    table.add(Hello, hello)
    table.add(Remember, remember)
    table.add(Recall, recall)
