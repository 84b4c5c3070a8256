"""Chooses the message of a session's commits, where the request has none."""

from ...domain.rows.commit_message import key_of_edited_message, suggested_message
from ..hub import Hub

# Begins the key of each record that the board keeps for itself.
BOARDS_PREFIX = "board/"


def message_for(hub: Hub, session_id: str) -> str:
    row = hub.feed.rows[session_id]
    edited = hub.foundation.records.get(BOARDS_PREFIX + key_of_edited_message(row))
    return edited if isinstance(edited, str) and edited.strip() else suggested_message(row)
