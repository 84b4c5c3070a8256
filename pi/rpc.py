"""The records that we send to a worker. Those named board_* are for our extension, and the rest for Pi."""

from attrs import asdict

from ..domain.images import type_of
from ..domain.session.effects import SetModel, Summarize
from ..domain.session.parts.conversation import Dialog, Reply
from ..domain.session.pi_commands import built_in
from .messages import Record

GET_STATE: Record = {"type": "get_state"}
CLEAR_QUEUE: Record = {"type": "clear_queue"}
ABORT: Record = {"type": "abort"}
LEAVE: Record = {"type": "board_leave"}
ADMIT: Record = {"type": "board_admit"}
PROBE: Record = {"type": "board_probe"}
# Tells a spare that a session has taken it.
TAKEN: Record = {"type": "board_taken"}


def prompt(reply: Reply) -> Record:
    if (typed := built_in(reply.text)) and typed.name == "compact":
        return {"type": "board_compact", "instructions": typed.argument}
    # Unlike `steer`, this also starts an idle Pi.
    record: Record = {"type": "prompt", "message": reply.text, "streamingBehavior": "steer"}
    images = [{"type": "image", "data": each, "mimeType": type_of(each)} for each in reply.images]
    return record | {"images": images} if images else record


def pause(*, eager: bool) -> Record:
    """Has Pi stop once its current step is recorded or, if `eager`, at once if no step has begun."""
    return {"type": "board_pause", "eager": eager}


def show(detach_keys: list[str] | None) -> Record:
    """Has a hosted Pi draw its screen and heed these detach keys. None stops it from drawing."""
    return {"type": "board_show", "keys": detach_keys}


def restore_draft(text: str) -> Record:
    return {"type": "board_restore_draft", "text": text}


def summarize(request: Summarize, model: str) -> Record:
    return {"type": "board_summarize", "model": model, **asdict(request)}


def set_model(request: SetModel) -> Record:
    return {"type": "board_set_model", **asdict(request)}


def set_name(name: str) -> Record:
    return {"type": "set_session_name", "name": name}


def answer(dialog: Dialog) -> Record:
    """Carries a dialog's answer to whoever asked: our `board_ask` tool, or another extension."""
    if dialog.kind == "ask":
        return {"type": "board_result", "id": dialog.id, "text": dialog.answer}
    value = {"confirmed": dialog.answer == "Yes"} if dialog.kind == "confirm" else {"value": dialog.answer}
    return {"type": "extension_ui_response", "id": dialog.id, **value}


def call_result(call: Record, **outcome: str) -> Record:
    """Answers one of our extension's calls, with either `text` or `error`."""
    return {"type": "board_result", "id": call.get("id"), **outcome}


def cancel_dialog(dialog_id: str) -> Record:
    return {"type": "extension_ui_response", "id": dialog_id, "cancelled": True}


def is_for_bridge(record: Record) -> bool:
    return bool(record["type"].startswith("board_"))
