"""Decides what counts as an answer to a session's question."""

from .. import limits
from ..errors import Code, Refusal
from ..text import one_line
from .parts.conversation import Dialog

_YES_NO = {"yes": "Yes", "y": "Yes", "true": "Yes", "no": "No", "n": "No", "false": "No"}


def picked(value: str, options: tuple[str, ...]) -> str | None:
    """Returns the option that a value names, or None. Text wins over number, as options can be numbers."""
    wanted = value.strip()
    if wanted in options:
        return wanted
    by_number = {str(number): option for number, option in enumerate(options, 1)}
    by_text = {option.casefold(): option for option in options}
    return by_text.get(wanted.casefold()) or by_number.get(wanted)


def checked_answer(dialog: Dialog, value: str) -> str:
    """Returns the answer to give Pi, or refuses a value that the dialog does not allow.

    Pi passes on any answer unchecked, so the options are enforced here.
    """
    if dialog.kind == "confirm":
        value = _YES_NO.get(value.strip().casefold(), value)
    if option := picked(value, dialog.options):
        return option
    if dialog.kind in ("select", "confirm"):
        listed = ", ".join(f"{n} {one_line(option, 40)}" for n, option in enumerate(dialog.options, 1))
        raise Refusal(
            f"“{one_line(value, 40)}” is not one of the options. Choose from: {listed}.", Code.INVALID
        )
    # Leaving a field of another extension empty is an answer.
    if dialog.kind != "ask" and not value.strip():
        return value
    return limits.checked_text(value, "answer")
