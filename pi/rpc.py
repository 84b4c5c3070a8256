"""The records that we send to Pi and to the bridge."""

from ..domain.session import Dialog
from .messages import Record

GET_STATE: Record = {"type": "get_state"}
CLEAR_QUEUE: Record = {"type": "clear_queue"}
ABORT: Record = {"type": "abort"}
PAUSE: Record = {"type": "board_pause"}


def prompt(text: str) -> Record:
    # Unlike `steer`, this also starts an idle Pi.
    return {"type": "prompt", "message": text, "streamingBehavior": "steer"}


def set_name(name: str) -> Record:
    return {"type": "set_session_name", "name": name}


def answer(dialog: Dialog) -> Record:
    if dialog.kind == "ask":
        return {"type": "board_result", "id": dialog.id, "text": dialog.answer}
    value = {"confirmed": dialog.answer == "Yes"} if dialog.kind == "confirm" else {"value": dialog.answer}
    return {"type": "extension_ui_response", "id": dialog.id, **value}


def call_result(call: Record, **outcome: str) -> Record:
    return {"type": "board_result", "id": call.get("id"), **outcome}


def cancel_dialog(dialog_id: str) -> Record:
    return {"type": "extension_ui_response", "id": dialog_id, "cancelled": True}


def is_for_bridge(record: Record) -> bool:
    return bool(record["type"].startswith("board_"))
